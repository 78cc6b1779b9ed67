! Each OpenMP thread gets a private copy of a work array that is larger than its stack.
!
! mpi: none
! flags: -fopenmp -fstack-clash-protection
! env: OMP_NUM_THREADS=2
! env: OMP_STACKSIZE=1M
! status: nonzero
! expect-run: crash error evidence.cause=stack-overflow
program work_array
  implicit none
  real(8) :: work(500000), total
  integer :: column
  save work

  total = 0
  !$omp parallel do private(work) reduction(+:total)
  do column = 1, 4
    call random_number(work)
    total = total + sum(work)
  end do
  print *, total > 0
end program
