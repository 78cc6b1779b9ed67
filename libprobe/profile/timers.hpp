// A timer on each thread's CPU time, whose signal takes a sample.
#pragma once

#include "libprobe/profile/sample_queue.hpp"

namespace hpcdiag::probe::profile {

// Takes a real-time signal that the job does not use. False if there is none.
bool claim_signal();

// Does nothing if no signal is claimed, or if the thread has its timer. One that can have none
// shows as CPU time that no sample accounts for.
void sample_this_thread();

// Ends sampling for good if `signal` is the claimed one, and leaves it as it was found.
void give_up_signal(int signal);
bool has_signal();

void for_each_queue(void (*visit)(SampleQueue&));

// The CPU time of all handlers so far.
uint64_t handler_ns();

}  // namespace hpcdiag::probe::profile
