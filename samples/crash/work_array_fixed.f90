! The work array is allocatable, so its private copies are on the heap.
!
! mpi: none
! flags: -fopenmp -fstack-clash-protection
! env: OMP_NUM_THREADS=2
! env: OMP_STACKSIZE=1M
program work_array
  implicit none
  real(8), allocatable :: work(:)
  real(8) :: total
  integer :: column

  allocate (work(500000))
  total = 0
  !$omp parallel do private(work) reduction(+:total)
  do column = 1, 4
    call random_number(work)
    total = total + sum(work)
  end do
  print *, total > 0
end program
