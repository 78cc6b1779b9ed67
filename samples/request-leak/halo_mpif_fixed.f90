! The halo exchange waits for its sends, and so needs no barrier.
program halo
  implicit none
  include 'mpif.h'
  integer, parameter :: n = 64
  real(8) :: edge(n), ghost(n)
  integer :: rank, ranks, step, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  edge = rank
  do step = 1, 50
    call exchange_halo(edge, ghost, n, modulo(rank - 1, ranks), modulo(rank + 1, ranks))
    edge = (edge + ghost) / 2
  end do
  call MPI_Finalize(ierr)
end program

subroutine exchange_halo(edge, ghost, n, left, right)
  implicit none
  include 'mpif.h'
  integer :: n, left, right, sent, received, ierr
  real(8) :: edge(n), ghost(n)
  call MPI_Irecv(ghost, n, MPI_REAL8, right, 7, MPI_COMM_WORLD, received, ierr)
  call MPI_Isend(edge, n, MPI_REAL8, left, 7, MPI_COMM_WORLD, sent, ierr)
  call MPI_Wait(received, MPI_STATUS_IGNORE, ierr)
  call MPI_Wait(sent, MPI_STATUS_IGNORE, ierr)
end subroutine
