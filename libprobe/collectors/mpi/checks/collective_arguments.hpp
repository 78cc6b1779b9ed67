// Reads the arguments of a collective that its members must agree on. MPI has not checked them yet,
// and those that are significant only at the root are read only there.
#pragma once

#include "libprobe/collectors/mpi/checks/collective_pairs.hpp"

namespace hpcdiag::probe::mpi::collectives {

struct Described {
  format::CollectiveArguments arguments;
  PairTotals pairs;  // with kPairwise
  // In a gather, scatter or all-to-all of equal blocks: the rank's block for itself, if it is not
  // what the rank expects.
  bool own_block_differs = false;
  Block sent;
  Block expected;
};

Described describe(Arguments arguments, Peers& peers);

}  // namespace hpcdiag::probe::mpi::collectives
