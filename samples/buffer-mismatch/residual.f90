! The code moved to double precision, but one reduction still says MPI_REAL.
program residual
  use mpi
  implicit none
  real(8) :: local, largest
  integer :: e

  call MPI_Init(e)
  local = 1d-3
  ! expect-next: buffer-mismatch error ranks=0-1 evidence.datatype=MPI_REAL
  call MPI_Allreduce(local, largest, 1, MPI_REAL, MPI_MAX, MPI_COMM_WORLD, e)
  call MPI_Finalize(e)
end program
