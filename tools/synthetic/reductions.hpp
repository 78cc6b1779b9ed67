// What the probe would keep of the stencil job's collectives: see format/mpi_collectives.hpp.
#pragma once

#include "analyzers/capture/process_writer.hpp"
#include "stencil_job.hpp"

namespace hpcdiag::synthetic {

// In each step, each of the `sites` makes one MPI_Allreduce on communicator 0, which is the world.
void add_reductions(const Plan& plan, int rank, std::span<const uint32_t> sites,
                    ProcessWriter& writer);

}  // namespace hpcdiag::synthetic
