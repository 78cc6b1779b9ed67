// Finds out whether a thread that is not blocked in MPI might still make a call that ends a stall.
#pragma once

#include <cstdint>
#include <span>

namespace hpcdiag::probe::mpi {

// Threads that appear between these two calls are the MPI library's own.
void before_library_starts_threads();
void after_library_started_threads();

// False if each thread but `waiting` is the library's or the probe's, or sleeps until another
// thread of this process wakes it.
bool another_thread_may_act(std::span<const uint32_t> waiting);

// Whether the thread is blocked on a file, or has read or written since `moved_bytes` was last set.
bool works_on_files(uint32_t tid, uint64_t& moved_bytes);

// How often the thread has gone to sleep.
uint64_t sleeps_of(uint32_t tid);

}  // namespace hpcdiag::probe::mpi
