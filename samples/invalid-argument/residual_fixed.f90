! The main thread sums the residual.
! flags: -fopenmp
program residual
  use mpi_f08
  use omp_lib
  implicit none
  integer :: provided
  real(8) :: norm

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  norm = 1
  !$omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) then
    call MPI_Allreduce(MPI_IN_PLACE, norm, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
  end if
  !$omp end parallel
  call MPI_Finalize()
end program
