// The probe's one thread, which calls each collector's `sample` hook at intervals.
#pragma once

#include <sys/types.h>

namespace hpcdiag::probe {

void start_sampler();

// Takes a last sample and ends the thread.
void stop_sampler();

// In a forked child, which has no such thread.
void forget_sampler();

// 0 while there is none.
pid_t sampler_thread_id();

}  // namespace hpcdiag::probe
