! Each step allocates a work array through a pointer, which nothing deallocates.
!
! hpcdiag: --heap
program work_array
  use mpi
  use iso_c_binding, only: c_int
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      import :: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  real(8) :: energy
  integer :: step, ierr

  call MPI_Init(ierr)
  energy = 0
  do step = 1, 100
    call advance(energy)
    call usleep(10000)  ! Stands in for the solver.
  end do
  print *, energy
  call MPI_Finalize(ierr)

contains

  subroutine advance(energy)
    real(8), intent(inout) :: energy
    real(8), pointer :: work(:)
    ! expect-next: memory-growth warning ranks=0-1 cost.bytes=8000000 evidence.owner=application
    allocate(work(5000))
    call random_number(work)
    energy = energy + sum(work)
  end subroutine
end program
