! Each rank allocates only its own slab.
! wrapper: prlimit --data=1500000000
program grid
  use mpi
  implicit none
  integer, parameter :: n = 640
  real(8), allocatable :: field(:, :, :)
  integer :: ranks, ierr
  call MPI_Init(ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  allocate (field(n, n, n / ranks))
  field(:, :, 1) = 0
  call MPI_Allreduce(MPI_IN_PLACE, field(1, 1, 1), 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
