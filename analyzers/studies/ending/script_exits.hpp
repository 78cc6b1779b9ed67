// The ranks whose Python script has called sys.exit, and which mpi4py now holds in MPI_Finalize.
// That is how many scripts end well, so it is a failure only where others wait for such a rank.
#pragma once

#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::ending {

struct ScriptExits {
  RankSet ranks;
  std::optional<Failure> lowest;
};

}  // namespace hpcdiag::ending
