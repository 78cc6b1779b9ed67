// The signal with which the probe interrupts a thread to sample its stack.
#pragma once

#include <csignal>

namespace hpcdiag::probe {

// Debuggers pass it on in silence, and a program that exec starts ignores one that is still
// pending.
inline constexpr int kSamplingSignal = SIGURG;
// The sigev_value that tells our timers' signals from the job's.
inline constexpr int kSamplingValue = 0x68706364;

// False if the job uses the signal. Once the job gets one of its own or waits for it,
// `stop_sending` is called and the signal is the job's again.
bool claim_sampling_signal(void (*handler)(int, siginfo_t*, void*), void (*stop_sending)());
void give_up_sampling_signal();
bool has_sampling_signal();
// The same, but it asks the kernel: a runtime such as Go's may set its handler by system call.
bool still_has_sampling_signal();

// Threads get alternate stacks of the probe's, although they are not sampled.
void claim_signal_stacks();
bool has_claimed_signal_stacks();

// From now on the job's handlers get the alternate stack that they ask for.
void job_sets_signal_stack();

}  // namespace hpcdiag::probe
