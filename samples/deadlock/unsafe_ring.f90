! Every rank sends before it receives. It works, until the messages outgrow the eager limit.
!
! mpi: openmpi
! ranks: 3
! hpcdiag: --unbuffered --hang-timeout 0.3
! status: 124
program ring
  use mpi
  implicit none
  integer :: rank, ranks, left, right, ierr
  real(8) :: edge(4), ghost(4)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  edge = rank
  ! expect-next: deadlock error ranks=0-2 evidence.cause=send-send evidence.cycle_length=3
  call MPI_Send(edge, 4, MPI_REAL8, right, 0, MPI_COMM_WORLD, ierr)
  call MPI_Recv(ghost, 4, MPI_REAL8, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  call MPI_Finalize(ierr)
end program ring
