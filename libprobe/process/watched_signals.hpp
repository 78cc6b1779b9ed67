// Lets collectors act on the signals that end a process, before those take their course. The job
// reads back the actions that it set, and its handlers run as it asked.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace hpcdiag::probe {

struct CaughtSignal {
  int number;
  const siginfo_t* info;      // null if it is not known
  const ucontext_t* context;  // of the interrupted code; null after sigwait
  bool fatal;                 // the process dies when the hooks return; else the job handles it
  // The job's handler will run below this context, which is a copy if it changes stacks.
  const ucontext_t* handlers_context = nullptr;
  // The process sent it to itself, other than to pass on one that came from outside.
  bool is_own = false;
};

namespace watched_signals {

// From now on the `fault_signal` hooks run, and with kAll the `stop_signal` hooks too. kCrashes
// leaves out faults such as SIGPIPE, by which a script's commands end as a matter of course.
enum class Which { kCrashes, kFaults, kAll };
void watch(Which which);

// The job has taken this signal from the pending ones. Returns `number`.
int received(int number, const siginfo_t* info = nullptr);

// For the wrappers of sigaction and signal: these call `next`, and keep our handlers in front.
int set_action(int (*next)(int, const struct sigaction*, struct sigaction*), int number,
               const struct sigaction* action, struct sigaction* previous);
sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number, sighandler_t handler);

}  // namespace watched_signals
}  // namespace hpcdiag::probe
