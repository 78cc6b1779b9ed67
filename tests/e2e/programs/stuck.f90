! Rank 0's solver never converges, in one thread of an OpenMP team.
program stuck
  use mpi_f08
  use omp_lib
  implicit none
  integer :: rank, step, provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 1, 10
    !$omp parallel num_threads(2)
    if (rank == 0 .and. step == 5 .and. omp_get_thread_num() == 1) call relax()
    !$omp end parallel
    call MPI_Barrier(MPI_COMM_WORLD)
  end do
  call MPI_Finalize()
contains
  subroutine relax()
    real(8), volatile :: residual
    residual = 1
    do while (residual > 0); residual = residual + 1; end do  ! the loop
  end subroutine relax
end program stuck
