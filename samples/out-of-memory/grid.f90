! Each rank allocates the whole grid, and not its own slab.
! wrapper: prlimit --data=1500000000
! status: nonzero
! expect-run: aborted explained_by=out-of-memory
! expect-run: missing-finalize
program grid
  use mpi
  implicit none
  integer, parameter :: n = 640
  real(8), allocatable :: field(:, :, :)
  integer :: ranks, ierr
  call MPI_Init(ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  ! expect-next: out-of-memory error evidence.limit=ulimit-d evidence.requested_bytes=2097152000
  allocate (field(n, n, n))
  field(:, :, 1) = 0
  call MPI_Allreduce(MPI_IN_PLACE, field(1, 1, 1), 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
