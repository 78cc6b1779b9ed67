! The send and the receive proceed together, at any size.
!
! mpi: openmpi
! ranks: 3
! hpcdiag: --unbuffered --hang-timeout 0.3
program ring
  use mpi
  implicit none
  integer :: rank, ranks, left, right, ierr
  real(8) :: edge(4), ghost(4)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  edge = rank
  call MPI_Sendrecv(edge, 4, MPI_REAL8, right, 0, ghost, 4, MPI_REAL8, left, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  call MPI_Finalize(ierr)
end program ring
