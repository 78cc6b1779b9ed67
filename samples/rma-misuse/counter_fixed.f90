! Every rank adds its count to the same element, which MPI does atomically.
!
! hpcdiag: --verify
program counter
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  type(MPI_Win) :: win
  type(c_ptr) :: memory
  integer, pointer :: total
  integer :: hits
  integer(kind=MPI_ADDRESS_KIND), parameter :: bytes = 4, first = 0

  call MPI_Init()
  call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win)
  call c_f_pointer(memory, total)
  total = 0
  hits = 7
  call MPI_Win_fence(0, win)
  call MPI_Accumulate(hits, 1, MPI_INTEGER, 0, first, 1, MPI_INTEGER, MPI_SUM, win)
  call MPI_Win_fence(0, win)
  call MPI_Win_free(win)
  call MPI_Finalize()
end program
