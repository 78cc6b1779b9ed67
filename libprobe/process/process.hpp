// Starts and ends the recording of this process.
#pragma once

#include "libprobe/base/statics.hpp"
#include "libprobe/writer/process_record.hpp"

namespace hpcdiag::probe {

// False outside hpcdiag, before the probe has started, in shells and launchers, in a forked child
// that cannot be recorded, and after exit: wrappers then only pass calls on.
inline bool recording() {
  return wiped_on_fork.recording.load(std::memory_order_relaxed);
}

// Starts the probe if its constructor has not run yet. Cheap once it has.
void start_probe();

// The process uses MPI, OpenMP or CUDA, so it gets a file and a sampler. Returns recording().
// Not for a signal handler, nor under a lock.
bool record_use(format::Use use);

// The capture folder or, once the process has a file, the one on this node that stands in for it.
// Null outside hpcdiag.
const char* output_folder();

// The rest is async-signal-safe.

bool has_file();

// It has proved to be one, and has used no MPI, OpenMP or CUDA since.
bool is_serial_step();

// In a forked child whose statics are fresh.
void start_as_worker(uint32_t parent_pid);

// Gives a worker a file in `folder`, but no sampler thread.
void give_worker_file(const char* folder);

// The same for a serial step or its worker, in the capture folder.
void give_serial_file();

// The process has failed. If that is a rank on its way to MPI_Init, it gets a file as one.
void record_as_failed_rank();

// Takes the last sample and seals the file.
void finish_process(int exit_status);

}  // namespace hpcdiag::probe
