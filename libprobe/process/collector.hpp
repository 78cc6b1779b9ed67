// The hooks through which a collector, a source of data, is started, sampled and ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

struct iovec;

namespace hpcdiag::probe {

struct CaughtSignal;

// Every hook is optional. `start`, `file_created`, `sample` and `exits_at_once` call only what is
// async-signal-safe, since a forked worker may run them from a fork handler or from `write`.
struct Collector {
  // Once for a program, even outside hpcdiag. It may call the loader. A forked child keeps what it
  // finds only in variables that are HPCDIAG_INHERITED.
  void (*load)() = nullptr;
  // Recording begins, in a program and again in each forked child; the process may never get a
  // file.
  void (*start)() = nullptr;
  void (*file_created)() = nullptr;
  void (*sample)() = nullptr;         // one at a time, and on the sampler thread where there is one
  void (*finish)() = nullptr;         // in exit, after the last sample and before the seal
  void (*exits_at_once)() = nullptr;  // in _exit, where no exit handler has run
  // On the sampler thread, for slow work that would spoil a sample's time.
  void (*between_samples)() = nullptr;
  // The sampler thread ends before the process does, and its descriptors with it.
  void (*sampler_ends)() = nullptr;
  void (*thread_starts)() = nullptr;  // on a new thread of the job, before its own routine
  void (*region_changes)(uint32_t next) = nullptr;  // before ThreadContext::region does
  // The job is calling dlsym on a library's handle, and so will pass the wrappers by.
  void (*job_looks_up)(const char* symbol, const void* caller) = nullptr;
  void (*job_unloads)(const void* address_in_library) = nullptr;  // before a dlclose
  // Under --verify, for every block of the job's allocator: after it is made, and before it is
  // freed or moved. These run inside malloc and free, on any thread.
  void (*job_allocates)(uintptr_t address, size_t bytes) = nullptr;
  void (*job_frees)(uintptr_t address) = nullptr;
  // The job may be about to set a seccomp filter, under which a system call of ours could kill it.
  void (*job_enters_sandbox)() = nullptr;
  // Before a fork. True if the calling thread will return into this collector, which then needs its
  // variables as they are: the child is not recorded.
  bool (*is_in_call)() = nullptr;

  void (*use_begins)() = nullptr;  // of MPI, OpenMP or CUDA: on the job's thread, with no lock held
  // The rest call only what is async-signal-safe.
  void (*signals_watched)() = nullptr;  // before the next two can run
  // In a signal handler, on any thread and perhaps a small stack. If InsideProbe is active, the
  // thread may hold a lock. A stop signal that the job handles is reported only the first time.
  void (*stop_signal)(const CaughtSignal& caught) = nullptr;
  void (*fault_signal)(const CaughtSignal& caught) = nullptr;
  void (*exits)(int status, bool at_once) = nullptr;  // in exit or _exit, before all else of ours
  void (*mpi_aborts)(int code, bool by_error) = nullptr;  // by MPI_Abort, or a fatal error handler
  void (*job_writes_error)(const iovec* parts, int count) = nullptr;  // after a writev to stderr
};

std::span<const Collector> collectors();

template <class Hook, class... Arguments>
void run_hooks(Hook Collector::*hook, Arguments... arguments) {
  for (const Collector& collector : collectors()) {
    if (collector.*hook != nullptr) (collector.*hook)(arguments...);
  }
}

}  // namespace hpcdiag::probe

// Registers a Collector through the linker, so that it is there before any constructor has run:
//   HPCDIAG_COLLECTOR kMemory{.sample = sample_memory};
#define HPCDIAG_COLLECTOR                          \
  [[gnu::used, gnu::section("hpcdiag_collectors"), \
    gnu::aligned(8)]] const ::hpcdiag::probe::Collector
