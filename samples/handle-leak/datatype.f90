! Each step describes a matrix row with a new datatype, and never frees it.
program datatype
  use mpi
  implicit none
  integer, parameter :: n = 16
  real(8) :: matrix(n, n)
  integer :: row, step, ierr

  call MPI_Init(ierr)
  matrix = 1
  do step = 1, 100
    call MPI_Type_vector(n, 1, n, MPI_REAL8, row, ierr)  ! expect: handle-leak error count=200
    call MPI_Type_commit(row, ierr)
    call MPI_Bcast(matrix, 1, row, 0, MPI_COMM_WORLD, ierr)
  end do
  call MPI_Finalize(ierr)
end program
