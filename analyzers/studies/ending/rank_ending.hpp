// How one process ended, by its own record.
#pragma once

#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::ending {

// The failure that the process recorded, if any. `record` is its own.
std::optional<Failure> recorded_failure(const Process& process, Symbols& symbols,
                                        const format::EndingRecord& record);

// What is known of a process that left no last word. If it was last seen in its handler of a fault,
// that is the cause.
Failure silent_failure(const Process& process, Symbols& symbols,
                       const format::EndingRecord& record);

// Set if the process is in an MPI_Finalize that followed sys.exit.
std::optional<Failure> script_exit(const Process& process, Symbols& symbols);

bool is_in_mpi(const Process& process);
uint64_t last_seen_ns(const Process& process);

// Whether a process that was last seen in this capture is still there.
struct Pulse {
  ProcessPlace place;
  std::string host;
  uint32_t pid = 0;
  uint64_t last_ns = 0;
  uint64_t last_unix_ns = 0;

  static Pulse of(const Process& process);
  bool is_alive() const;
};

}  // namespace hpcdiag::ending
