! A row of a matrix has gaps, so MPI_Isend gets a copy of it that is freed at once.
!
! hpcdiag: --verify
program section
  use mpi
  implicit none
  real(8), allocatable :: u(:, :), halo(:)
  integer :: rank, ranks, n, requests(2), e

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  n = 8 * ranks
  allocate (u(n, n), halo(n))
  u = rank
  call MPI_Irecv(halo, n, MPI_REAL8, 1 - rank, 0, MPI_COMM_WORLD, requests(1), e)
  ! expect-next: buffer-in-use error evidence.cause=temporary-copy
  call MPI_Isend(u(1, :), n, MPI_REAL8, 1 - rank, 0, MPI_COMM_WORLD, requests(2), e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  call MPI_Finalize(e)
end program
