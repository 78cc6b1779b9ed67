#include "libprobe/process/watched_signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "libprobe/base/probe_stack.hpp"
#include "libprobe/base/signals.hpp"
#include "libprobe/base/statics.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/signal_frame.hpp"
#include "libprobe/process/staging.hpp"

namespace hpcdiag::probe {
namespace {

enum class Kind {
  kStop,
  kFault,
  kRareStop,  // this and the next are watched only while the job has no handler for them
  kRareFault,
};

struct Watched {
  bool is_fault() const { return kind == Kind::kFault || kind == Kind::kRareFault; }

  int number;
  Kind kind;
  std::atomic<SignalHandler> handler{nullptr};  // the job's, which hpcdiag_before_handler enters
  std::atomic<int> flags{0};                    // the job's sa_flags
  std::atomic<int> added_flags{0};
  std::atomic<bool> delivered{false};
  std::atomic<bool> given_up{false};
};

// Slurm and PBS end a job with TERM, and LSF with INT. Warnings are USR1, USR2 or XCPU by custom.
HPCDIAG_INHERITED std::array<Watched, 17> watched{{{SIGSEGV, Kind::kFault},
                                                   {SIGBUS, Kind::kFault},
                                                   {SIGFPE, Kind::kFault},
                                                   {SIGILL, Kind::kFault},
                                                   {SIGABRT, Kind::kFault},
                                                   {SIGHUP, Kind::kStop},
                                                   {SIGINT, Kind::kStop},
                                                   {SIGQUIT, Kind::kStop},
                                                   {SIGTERM, Kind::kStop},
                                                   {SIGUSR1, Kind::kStop},
                                                   {SIGUSR2, Kind::kStop},
                                                   {SIGXCPU, Kind::kStop},
                                                   {SIGALRM, Kind::kRareStop},
                                                   {SIGPIPE, Kind::kRareFault},
                                                   {SIGXFSZ, Kind::kRareFault},
                                                   {SIGTRAP, Kind::kRareFault},
                                                   {SIGSYS, Kind::kRareFault}}};
// A child inherits the handlers, and only passes signals on.
HPCDIAG_INHERITED std::atomic<pid_t> watching{0};
using watched_signals::Which;
std::atomic<Which> extent{Which::kCrashes};

bool is_wanted(const Watched& signal) {
  return extent == Which::kAll ||
         (extent == Which::kFaults ? signal.is_fault() : signal.kind == Kind::kFault);
}

Watched* find(int number) {
  auto* found = std::find_if(watched.begin(), watched.end(),
                             [&](const Watched& each) { return each.number == number; });
  return found == watched.end() ? nullptr : found;
}

// Of a stop signal that the job handles only the first counts, since it may carry its messages.
void tell_collectors(Watched& signal, CaughtSignal caught) {
  const KeepsErrno keeps_errno;
  if (getpid() != watching) return;
  const bool came_before = signal.delivered.exchange(true) && !signal.is_fault();
  if (came_before && !caught.fatal) return;
  caught.is_own = caught.info != nullptr && caught.info->si_code <= 0 &&
                  caught.info->si_code != SI_TIMER && caught.info->si_pid == watching &&
                  !came_before;
  run_hooks(signal.is_fault() ? &Collector::fault_signal : &Collector::stop_signal, caught);
  staging::after_signal(caught, signal.is_fault());
}

// A fault comes again, with its own details, once the handler has returned: the core file then
// shows the faulting instruction.
void die(Watched& signal, siginfo_t* info, ucontext_t* context) {
  const KeepsErrno keeps_errno;
  const int number = signal.number;
  block_signals();
  tell_collectors(signal, {number, info, context, true});
  const struct sigaction by_default {};
  __sigaction(number, &by_default, nullptr);
  if (info == nullptr || syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id(), number, info) != 0)
    syscall(SYS_tgkill, getpid(), thread_id(), number);
  if (signal.is_fault() && context != nullptr && sigismember(&context->uc_sigmask, number) == 0)
    return;
  const uint64_t only = uint64_t{1} << (number - 1);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, nullptr, sizeof only);
}

// A fault that nobody mends comes again at once, and for ever.
bool keeps_coming(const Watched& signal, const siginfo_t* info) {
  constexpr int kMostRepeats = 1000;
  HPCDIAG_THREAD_LOCAL static const void* address = nullptr;
  HPCDIAG_THREAD_LOCAL static int repeats = 0;
  if (signal.kind != Kind::kFault || info == nullptr || info->si_code <= 0) return false;
  repeats = std::exchange(address, info->si_addr) == info->si_addr ? repeats + 1 : 0;
  return repeats > kMostRepeats;
}

void before_death(int number, siginfo_t* info, void* context) {
  Watched& signal = *find(number);
  struct sigaction action {};
  __sigaction(number, nullptr, &action);
  // A handler that was set past the wrappers took this for another handler, and chains to it.
  const bool is_chained = action.sa_sigaction != before_death && action.sa_handler != SIG_DFL;
  if (is_chained && !keeps_coming(signal, info)) return;
  die(signal, info, static_cast<ucontext_t*>(context));
}

void without_room_for_handler(int number, siginfo_t* info, void* context) {
  die(*find(number), info, static_cast<ucontext_t*>(context));
}

bool is_ours(const struct sigaction& action) {
  return action.sa_sigaction == hpcdiag_before_handler || action.sa_sigaction == before_death;
}

// Puts one of our handlers in front of the action that the kernel now has.
void step_in(Watched& signal) {
  struct sigaction theirs {};
  if (!is_wanted(signal)) return;
  if (signal.given_up || __sigaction(signal.number, nullptr, &theirs) != 0) return;
  if (theirs.sa_handler == SIG_IGN || is_ours(theirs)) return;
  struct sigaction ours = theirs;
  if (theirs.sa_handler == SIG_DFL) {
    ours.sa_sigaction = before_death;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  } else if (signal.kind == Kind::kStop || signal.kind == Kind::kFault) {
    // Only an alternate stack can take the signal of a stack overflow.
    const bool may_overflow = kCanMoveSignalFrame && signal.number == SIGSEGV;
    signal.handler = theirs.sa_sigaction;
    ours.sa_sigaction = hpcdiag_before_handler;
    ours.sa_flags |= SA_SIGINFO | (may_overflow ? SA_ONSTACK : 0);
  } else {
    return;
  }
  signal.flags = theirs.sa_flags;
  signal.added_flags = ours.sa_flags & ~theirs.sa_flags;
  struct sigaction replaced {};
  __sigaction(signal.number, &ours, &replaced);
  // Another thread, or a handler, set an action in between: that one holds.
  if (replaced.sa_handler != theirs.sa_handler && !is_ours(replaced)) {
    __sigaction(signal.number, &replaced, nullptr);
  }
}

// Makes an action of ours what the job had set. False for any other.
bool restore(const Watched& signal, struct sigaction& action) {
  if (action.sa_sigaction == hpcdiag_before_handler) {
    action.sa_sigaction = signal.handler;
    action.sa_flags &= ~signal.added_flags;
  } else if (action.sa_sigaction == before_death) {
    action.sa_handler = SIG_DFL;
    action.sa_flags = signal.flags;
  } else {
    return false;
  }
  return true;
}

// `previous` is what the job's call gave, and becomes what it would have given without the probe.
void after_call(Watched& signal, struct sigaction& previous, bool changed) {
  const bool steps_in = changed && getpid() == watching;
  if (!restore(signal, previous) && steps_in && previous.sa_handler != SIG_DFL &&
      previous.sa_handler != SIG_IGN && signal.handler != nullptr) {
    // It was set past the wrappers and may chain to our handler, which must keep its meaning.
    signal.given_up = true;
  }
  if (steps_in) step_in(signal);
}

// SA_RESETHAND has brought the default action back, with the flags that we added.
void step_in_after_reset(Watched& signal) {
  const KeepsErrno keeps_errno;
  struct sigaction action {};
  if (__sigaction(signal.number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_flags &= ~signal.added_flags;
  __sigaction(signal.number, &action, nullptr);
  if (getpid() == watching) step_in(signal);
}

void leave_faults_alone() {
  if (getpid() != watching) return;
  for (Watched& signal : watched) {
    struct sigaction action {};
    if (!signal.is_fault() || signal.given_up.exchange(true)) continue;
    if (__sigaction(signal.number, nullptr, &action) == 0 && restore(signal, action))
      __sigaction(signal.number, &action, nullptr);
  }
}

HPCDIAG_COLLECTOR kWatchedSignals{.job_enters_sandbox = leave_faults_alone};

}  // namespace

HandOver hpcdiag_choose_handler(int number, siginfo_t* info, ucontext_t* context) {
  Watched& signal = *find(number);
  HandOver next{signal.handler, 0};
  if (context == nullptr) {
    if (!signal.is_fault()) watched_signals::received(number);
    return next;
  }
  if ((signal.added_flags & SA_ONSTACK) != 0) {
    const std::optional<ptrdiff_t> shift = move_to_interrupted_stack(*context);
    if (!shift) return {without_room_for_handler, 0};
    next.shift = *shift;
  }
  if ((signal.flags & SA_RESETHAND) != 0) step_in_after_reset(signal);
  const uintptr_t moved = reinterpret_cast<uintptr_t>(context) + next.shift;
  tell_collectors(signal, {number, info, context, false, reinterpret_cast<ucontext_t*>(moved)});
  return next;
}

namespace watched_signals {

void watch(Which which) {
  // The first process of a container is immune to signals for which it has no handler.
  if (getpid() == 1) return;
  run_hooks(&Collector::signals_watched);
  watching = getpid();
  extent = which;
  for (Watched& signal : watched) {
    // Valgrind makes signal frames of its own, and reports a fault only if no handler takes it.
    if (signal.is_fault() && runs_under_valgrind()) signal.given_up = true;
    signal.delivered = false;
    step_in(signal);
  }
}

int received(int number, const siginfo_t* info) {
  Watched* signal = watching == 0 ? nullptr : find(number);
  if (signal != nullptr && signal->kind == Kind::kStop && is_wanted(*signal))
    tell_collectors(*signal, {number, info, nullptr, false});
  return number;
}

int set_action(int (*next)(int, const struct sigaction*, struct sigaction*), int number,
               const struct sigaction* action, struct sigaction* previous) {
  Watched* signal = watching == 0 ? nullptr : find(number);
  if (signal == nullptr) return next(number, action, previous);
  struct sigaction unasked {};
  if (previous == nullptr) previous = &unasked;
  const int result = next(number, action, previous);
  if (result == 0) after_call(*signal, *previous, action != nullptr);
  return result;
}

sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                         sighandler_t handler) {
  Watched* signal = watching == 0 ? nullptr : find(number);
  struct sigaction previous {};
  previous.sa_handler = next(number, handler);
  if (signal != nullptr && previous.sa_handler != SIG_ERR) after_call(*signal, previous, true);
  return previous.sa_handler;
}

}  // namespace watched_signals
}  // namespace hpcdiag::probe
