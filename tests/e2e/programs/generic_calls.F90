! gfortran records another statement's line for most of these calls. Each marked line leaks.
module handles
  use BINDING
  implicit none
contains
  subroutine make(parent, n)
    integer :: n, i, ierr
    COMM :: parent, a, b

    call MPI_Comm_dup(parent, a, ierr)
    call MPI_Comm_free(a, ierr)
    call MPI_Comm_dup(parent, a, ierr) ! leaks
    do i = 1, n
      call MPI_Comm_dup(parent, a, ierr) ! leaks
      call MPI_Comm_dup(parent, b, ierr)
      call MPI_Comm_free(b, ierr)
    end do
    if (n > 100) then
      call MPI_Barrier(parent, ierr)
    else
      call MPI_Comm_dup(parent, & ! leaks
                        b, ierr)
    end if
    if (n > 100) then
      call MPI_Barrier(parent, ierr)
    else if (n > 1) then
      call MPI_Comm_dup(parent, b, ierr) ! leaks
    end if
    if (n > 1) call MPI_Comm_dup(parent, b, ierr) ! leaks
    select case (n)
    case (1)
      call MPI_Barrier(parent, ierr)
    case default
      call MPI_Comm_dup(parent, b, ierr) ! leaks
      i = 1
    end select
    do i = 1, n
      call MPI_Comm_dup(parent, a, ierr) ! leaks
      call MPI_Comm_dup(parent, b, ierr) ! leaks
    end do
    call MPI_Comm_dup(MPI_COMM_SELF, b, ierr) ! leaks
    i = 0
    again: do while (i < n)
      i = i + 1
      call MPI_Comm_dup(parent, b, ierr) ! leaks
    end do again
    call MPI_Comm_split(parent, mod(n, 2), 0, b, ierr) ! leaks
    call MPI_Comm_dup(parent, b, ierr) ! leaks
  end subroutine
end module

program generic_calls
  use handles
  implicit none
  integer :: ierr
  COMM :: parent, comm

  call MPI_Init(ierr)
  parent = MPI_COMM_SELF
  call make(parent, 3 + command_argument_count())
  call MPI_Comm_dup(parent, comm, ierr) ! leaks
  call MPI_Finalize(ierr)
end program
