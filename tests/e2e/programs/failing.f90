! usage: failing HOW
! As failing.c, for Fortran.
program failing
  use mpi
  implicit none
  character(20) :: how
  integer :: rank, ierr, cells(3)
  real, pointer :: field(:) => null()

  call get_command_argument(1, how)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  if (rank == 1) then
    if (how == "error-stop") error stop "negative density"  ! at: error-stop
    if (how == "error-code") error stop 7  ! at: error-code
    if (how == "stop") stop "no input"  ! at: stop
    if (how == "bounds") cells(rank + 3) = 1  ! at: bounds
    if (how == "open") open (10, file="missing.nml", status="old")  ! at: open
    if (how == "mpi-abort") call MPI_Abort(MPI_COMM_WORLD, 6, ierr)  ! at: mpi-abort
    if (how == "null") call clear(field)
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)

contains

  subroutine clear(values)
    real :: values(1)
    values(1) = 0  ! at: null
  end subroutine
end program
