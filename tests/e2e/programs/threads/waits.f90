! Thread 1 keeps the others at a barrier in the middle of the region.
program waits
  use omp_lib
  use iso_c_binding
  interface
    subroutine usleep(microseconds) bind(c)
      import c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  call omp_set_num_threads(2)
  call omp_set_num_threads(3_8)
  !$omp parallel
  if (omp_get_thread_num() == 1) call usleep(300000)
  !$omp barrier
  call usleep(1000)
  !$omp end parallel
end program
