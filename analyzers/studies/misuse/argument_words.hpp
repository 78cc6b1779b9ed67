// Words the faults of format::MpiCheck::kArgument.
#pragma once

#include "analyzers/studies/misuse/faults.hpp"
#include "libprobe/format/mpi_arguments.hpp"

namespace hpcdiag::misuse {

struct ArgumentWords {
  std::string topic;  // evidence.fault
  std::string summary;
  std::string fix;
  std::string other = {};  // the label of Fault::other
  Severity severity = Severity::kError;
};

// The C name of the call at fault.
const std::string& function_of(const Fault& fault);

ArgumentWords words_for_argument(const Fault& fault);
// Its part for MPI_Init, MPI_Finalize and the thread level.
ArgumentWords words_for_order(const Fault& fault);

}  // namespace hpcdiag::misuse
