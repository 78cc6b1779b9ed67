// The life of the process that the probe is in.
#pragma once

#include <atomic>
#include <string_view>

#include "libprobe/format/process.hpp"

namespace hpcdiag::probe {

// False outside hpcdiag, before the probe has started, in shells and launchers, in forked children
// and after exit: wrappers then only pass calls on.
[[gnu::visibility("hidden")]] extern std::atomic<bool> is_recording;
inline bool recording() {
  return is_recording.load(std::memory_order_relaxed);
}

// Starts the probe if its constructor has not run yet. Cheap once it has.
void start_probe();

// The process uses MPI, OpenMP or CUDA, so it gets a file and a sampler. Returns recording().
bool keep_process(format::Use use);

// The capture folder or, once a process is kept, the one on this node that stands in for it. Null
// outside hpcdiag.
const char* output_folder();

format::ProcessRecord& process_record();

// Counts events that were not recorded.
void lose(format::Evidence evidence, uint64_t count = 1);

// Tells the user, in the report, why evidence is missing.
void note(format::Evidence evidence, std::string_view text);

}  // namespace hpcdiag::probe
