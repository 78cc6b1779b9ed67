! With MPI_IN_PLACE, the send count and datatype are ignored. Only rank 1 passes it to the reduction.
program in_place
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if !defined(F08) && !defined(MODULE)
  include 'mpif.h'
#endif
  integer :: rank, ierr, blocks(2)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  blocks = rank
  call MPI_Allgather(MPI_IN_PLACE, 7 * rank, MPI_REAL8, blocks, 1, MPI_INTEGER, MPI_COMM_WORLD, ierr)
  if (rank == 0) then
    call MPI_Allreduce(rank, blocks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  else
    call MPI_Allreduce(MPI_IN_PLACE, blocks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  end if
  call MPI_Finalize(ierr)
end program
