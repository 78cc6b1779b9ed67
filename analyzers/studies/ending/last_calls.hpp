// A rank's last few MPI calls, in words.
#pragma once

#include "analyzers/symbols/symbols.hpp"
#include "libprobe/format/ending.hpp"

namespace hpcdiag::ending {

// kScript leaves out the calls with which mpi4py cleans up after a script.
enum class Callers { kAny, kScript };

// Oldest first. They are those before `failure`, of its thread if that used MPI; otherwise those of
// the thread that last called MPI.
std::vector<RecentCall> last_calls(const Process& process, Symbols& symbols,
                                   const format::EndingRecord* failure,
                                   Callers callers = Callers::kAny);

}  // namespace hpcdiag::ending
