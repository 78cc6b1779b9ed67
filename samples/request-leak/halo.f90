! A halo exchange that never waits for its sends, and hopes that the barrier does instead.
! Open MPI keeps each request for good, so the job grows until the node kills it.
!
! expect-run: request-pileup warning explained_by=request-leak
! expect-run[openmpi]: memory-growth warning explained_by=request-leak
! allow[mpich]: memory-growth
program halo
  use mpi
  implicit none
  integer, parameter :: n = 128, fields = 400, steps = 100
  real(8) :: edges(n, fields), ghosts(n, fields)
  integer :: comm, rank, ranks, left, right, step, ierr

  call MPI_Init(ierr)
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, ierr)
  call MPI_Comm_size(comm, ranks, ierr)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  edges = rank
  do step = 1, steps
    call exchange_halo()
    call relax()
  end do
  if (rank == 0) print '(a, f6.3)', 'mean value: ', sum(edges) / size(edges)
  call MPI_Finalize(ierr)

contains

  subroutine exchange_halo()
    integer :: f, req
    do f = 1, fields
      ! expect-next: request-leak error count=80000 ranks=0-1 function=exchange_halo
      call MPI_Isend(edges(1, f), n, MPI_REAL8, left, f, comm, req, ierr)
    end do
    do f = 1, fields
      call MPI_Recv(ghosts(1, f), n, MPI_REAL8, right, f, comm, MPI_STATUS_IGNORE, ierr)
    end do
    call MPI_Barrier(comm, ierr)
  end subroutine

  ! Stands in for the solver: 20 ms of work.
  subroutine relax()
    integer(8) :: start, now, rate
    call system_clock(start, rate)
    ghosts = (edges + ghosts) / 2
    now = start
    do while (now - start < rate / 50)
      edges = (edges + ghosts) / 2
      call system_clock(now)
    end do
  end subroutine

end program
