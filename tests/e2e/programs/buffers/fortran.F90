! Buffers in Fortran's kinds of storage. A marked line must get that finding, and no other line any.
module state
#ifdef F08
  use mpi_f08
#define REQUEST type(MPI_Request)
#define DATATYPE type(MPI_Datatype)
#else
  use mpi
#define REQUEST integer
#define DATATYPE integer
#endif
  implicit none
  type grid
    integer :: size
    real(8), allocatable :: u(:, :)
  end type
  real(8) :: energies(4) = 0
  integer, allocatable :: owners(:)
  integer :: e
end module

subroutine share_integers(values)
  use state
  integer :: values(*)
  call MPI_Bcast(values, 2, MPI_INTEGER, 0, MPI_COMM_SELF, e)
end subroutine

subroutine share_any(values, datatype)
  use state
  integer :: values(*)
  DATATYPE :: datatype
  call MPI_Bcast(values, 2, datatype, 0, MPI_COMM_SELF, e)
end subroutine

subroutine share_reals(values)
  use state
  real(8) :: values(1)
  call MPI_Bcast(values, 4, MPI_REAL8, 0, MPI_COMM_SELF, e)
end subroutine

program buffers
  use state
  implicit none
  type(grid) :: mesh
  REQUEST :: requests(2)
  real(8) :: first, second, third
  common /settings/ first, second, third
  complex(8) :: wave
  real(8), allocatable :: row(:)
  external share_integers, share_any, share_reals

  call MPI_Init(e)
  allocate (owners(4), mesh%u(e + 6, 6), row(6))
  owners = 0
  mesh%u = 0
  wave = 0
  first = 0
  call MPI_Bcast(energies, 4, MPI_REAL, 0, MPI_COMM_SELF, e)  ! error type
  call MPI_Bcast(energies(2), 4, MPI_REAL8, 0, MPI_COMM_SELF, e)  ! error past-end
  call MPI_Bcast(owners, 4, &  ! error type
                 MPI_REAL, 0, MPI_COMM_SELF, e)
  call MPI_Bcast(owners, 5, MPI_INTEGER, 0, MPI_COMM_SELF, e)  ! error past-end
  call MPI_Bcast(mesh%u(1, 2), 6, MPI_REAL, 0, MPI_COMM_SELF, e)  ! error type
  call MPI_Bcast(mesh%u(1, 2), 12, MPI_DOUBLE_PRECISION, 0, MPI_COMM_SELF, e)
  call MPI_Bcast(first, 3, MPI_REAL8, 0, MPI_COMM_SELF, e)
  call MPI_Bcast(first, 1, MPI_INTEGER, 0, MPI_COMM_SELF, e)  ! error type
  call MPI_Bcast(wave, 2, MPI_REAL8, 0, MPI_COMM_SELF, e)
  call MPI_Allreduce(MPI_IN_PLACE, energies, 4, MPI_REAL8, MPI_SUM, MPI_COMM_SELF, e)
  call share_integers(energies)
  call share_any(row, MPI_REAL8)
  call share_reals(energies)

  call MPI_Irecv(row, 6, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(1), e)
  call MPI_Isend(mesh%u(2, :), 6, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(2), e)  ! error temporary-copy
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  call MPI_Irecv(row, 6, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(1), e)
  call MPI_Isend(mesh%u(:, 2), 6, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(2), e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  call MPI_Finalize(e)
end program
