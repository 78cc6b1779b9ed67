// Names the calls, communicators and datatypes of a finding about misuse.
#pragma once

#include "analyzers/symbols/symbols.hpp"
#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::misuse {

struct Call {
  std::string function;  // empty if there is no such call
  Blame blame;
  // A library made it, on the user's behalf: PETSc or ScaLAPACK, but not a binding such as mpi4py.
  bool in_library = false;

  const format::MpiFunction& traits() const { return format::mpi_function(function); }
  auto operator<=>(const Call&) const = default;
};

// `stack` takes the place of the site's, which is that of its first call.
Call call_at(const Process& process, Symbols& symbols, uint32_t site,
             uint32_t stack = format::kNoIndex);

// "MPI_COMM_WORLD", "the communicator from MPI_Comm_split at grid.c:12"; empty for kNoIndex.
std::string communicator_text(const Process& process, Symbols& symbols, uint32_t communicator);
// The same for one that is not predefined, by its MpiCommunicatorRecord::creation_site.
std::string communicator_made_at(const Process& process, Symbols& symbols, uint32_t site);

// "110 MPI_DOUBLE", "3 of {MPI_INT, 2 MPI_DOUBLE}"; "880 bytes" without a signature.
std::string data_text(const format::MpiSignatureRecord* signature, uint64_t bytes);

// Blames `call`. An error in a library becomes a warning, since the user cannot mend it.
void place(Finding& finding, const Call& call);

RelatedPlace related(std::string label, const Call& call);

}  // namespace hpcdiag::misuse
