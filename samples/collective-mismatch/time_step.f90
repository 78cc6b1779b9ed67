! Only the ranks that have particles take part in choosing the time step, so the job hangs.
! mpi: mpich
! hpcdiag: --hang-timeout 0.3
! status: 124
! expect-run: deadlock error explained_by=collective-mismatch
program time_step
  use mpi_f08
  implicit none
  integer :: rank, step, particles
  real(8) :: dt
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 1, 20
    particles = 15 - rank * step
    dt = 1d0 / max(particles, 1)
    if (particles > 0) then
      ! expect-next: collective-mismatch error ranks=1 evidence.number=15
      call MPI_Allreduce(MPI_IN_PLACE, dt, 1, MPI_REAL8, MPI_MIN, MPI_COMM_WORLD)
    end if
  end do
  call MPI_Finalize()
end program
