! The datatype is that of the variables.
!
! hpcdiag: --verify
program residual
  use mpi
  implicit none
  real(8) :: local, largest
  integer :: e

  call MPI_Init(e)
  local = 1d-3
  call MPI_Allreduce(local, largest, 1, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD, e)
  call MPI_Finalize(e)
end program
