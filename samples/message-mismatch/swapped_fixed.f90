! Each kind of message has its own tag, so the order does not matter.
program swapped
  use mpi
  implicit none
  integer :: rank, ierr, ids(8), requests(2)
  real(8) :: masses(4)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 0) then
    ids = 1
    masses = 2
    call MPI_Isend(ids, 8, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, requests(1), ierr)
    call MPI_Isend(masses, 4, MPI_REAL8, 1, 1, MPI_COMM_WORLD, requests(2), ierr)
  else
    call MPI_Irecv(masses, 4, MPI_REAL8, 0, 1, MPI_COMM_WORLD, requests(1), ierr)
    call MPI_Irecv(ids, 8, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, requests(2), ierr)
  end if
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
  call MPI_Finalize(ierr)
end program swapped
