! Every rank takes part in choosing the time step, with particles or without.
! mpi: mpich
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
    call MPI_Allreduce(MPI_IN_PLACE, dt, 1, MPI_REAL8, MPI_MIN, MPI_COMM_WORLD)
  end do
  call MPI_Finalize()
end program
