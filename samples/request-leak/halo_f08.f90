! The leaking halo exchange, through the mpi_f08 module and without the optional error argument.
program halo
  use mpi_f08
  implicit none
  integer, parameter :: n = 64
  real(8) :: edge(n), ghost(n)
  type(MPI_Comm) :: comm
  integer :: rank, ranks, step

  call MPI_Init()
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank)
  call MPI_Comm_size(comm, ranks)
  edge = rank
  do step = 1, 50
    call exchange_halo(modulo(rank - 1, ranks), modulo(rank + 1, ranks))
    edge = (edge + ghost) / 2
  end do
  call MPI_Finalize()

contains

  subroutine exchange_halo(left, right)
    integer, intent(in) :: left, right
    type(MPI_Request) :: sent, received
    call MPI_Irecv(ghost, n, MPI_REAL8, right, 7, comm, received)
    call MPI_Isend(edge, n, MPI_REAL8, left, 7, comm, sent)  ! expect: request-leak error count=100
    call MPI_Wait(received, MPI_STATUS_IGNORE)
    call MPI_Barrier(comm)
  end subroutine

end program
