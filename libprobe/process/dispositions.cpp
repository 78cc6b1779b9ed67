// A job may set a handler for every signal, reset them all or wait for any. It then gets no signal
// of ours, and it never sees our handler.
#undef _FORTIFY_SOURCE  // libc's headers would define ppoll

#include "libprobe/process/dispositions.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "libprobe/loader/next.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/watched_signals.hpp"

namespace hpcdiag::probe {
namespace {

HPCDIAG_NEXT(int(int, const struct sigaction*, struct sigaction*)) next_sigaction{{"sigaction"}};
HPCDIAG_NEXT(int(const sigset_t*, int*)) next_sigwait{{"sigwait"}};
HPCDIAG_NEXT(int(const sigset_t*, siginfo_t*)) next_sigwaitinfo{{"sigwaitinfo"}};
HPCDIAG_NEXT(int(const sigset_t*, siginfo_t*, const timespec*)) next_sigtimedwait{{"sigtimedwait"}};
HPCDIAG_NEXT(int(int, const sigset_t*, int)) next_signalfd{{"signalfd"}};
HPCDIAG_NEXT(int(sigset_t*)) next_sigpending{{"sigpending"}};

using Handler = void (*)(int, siginfo_t*, void*);

Handler sampling_handler = nullptr;
// What the job takes the signal's action to be. PETSc, for one, sets a handler for nearly every
// signal, so it is installed only when a signal comes that is not ours.
HPCDIAG_INHERITED struct sigaction job_action {};
void (*stop_sending_signal)() = nullptr;
std::atomic<bool> claimed{false};
std::atomic<bool> claimed_stacks{false};
// A bit for each signal whose handler blocks ours without the job's having asked for that.
HPCDIAG_INHERITED std::atomic<uint64_t> widened_masks{0};
// Likewise for each whose SA_ONSTACK is left out: while the only alternate stacks are ours, the
// handler must run on its thread's stack, which is larger.
HPCDIAG_INHERITED std::atomic<uint64_t> withheld_stacks{0};
HPCDIAG_INHERITED std::atomic<bool> job_has_signal_stack{false};

uint64_t bit_of(int number) {
  return uint64_t{1} << (number - 1);
}

// A handler of these may rely on an alternate stack that was set by a bare system call.
bool is_fault(int number) {
  return number == SIGSEGV || number == SIGBUS;
}

void restore_stack_flags() {
  const KeepsErrno keeps_errno;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if ((withheld_stacks & bit_of(number)) == 0 || __sigaction(number, nullptr, &action) != 0)
      continue;
    action.sa_flags |= SA_ONSTACK;
    __sigaction(number, &action, nullptr);
  }
}

void own_handler(int number, siginfo_t* info, void* context) {
  if (info == nullptr) return;
  if (info->si_code == SI_TIMER && info->si_value.sival_int == kSamplingValue) {
    if (sampling_handler != nullptr) sampling_handler(number, info, context);
  } else if (job_action.sa_handler != SIG_DFL) {
    const KeepsErrno keeps_errno;
    give_up_sampling_signal();
    __sigaction(number, &job_action, nullptr);  // also in a child that is not recorded
    syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id(), number, info);
  }
}

bool is_own_handler(sighandler_t handler) {
  return reinterpret_cast<uintptr_t>(handler) == reinterpret_cast<uintptr_t>(own_handler);
}

// Runtimes that really use the signal, as Go's does, take it on a stack of their own. SIG_IGN must
// outlast an exec.
bool can_wait(const struct sigaction& action) {
  return action.sa_handler != SIG_IGN && action.sa_handler != SIG_ERR &&
         (action.sa_flags & SA_ONSTACK) == 0 && claimed && is_recorded_process();
}

sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), bool restarts, int number,
                         sighandler_t handler) {
  if (number == kSamplingSignal) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    if ((restarts || handler == SIG_DFL) && can_wait(action)) {
      return std::exchange(job_action, action).sa_handler;
    }
    give_up_sampling_signal();
  }
  const sighandler_t previous = watched_signals::set_handler(next, number, handler);
  if (previous != SIG_ERR && ((widened_masks | withheld_stacks) & bit_of(number)) != 0 &&
      is_recorded_process()) {
    widened_masks &= ~bit_of(number);
    withheld_stacks &= ~bit_of(number);
  }
  return is_own_handler(previous) ? job_action.sa_handler : previous;
}

const sigset_t* awaited(const sigset_t* signals) {
  if (claimed && sigismember(signals, kSamplingSignal) == 1) give_up_sampling_signal();
  return signals;
}

// A thread that had the signal blocked may have one pending, which would end a wait that unblocks
// it with EINTR.
const sigset_t* blocking_ours(const sigset_t* mask, sigset_t& copy) {
  if (mask == nullptr || !claimed) return mask;
  copy = *mask;
  sigaddset(&copy, kSamplingSignal);
  return &copy;
}

// A handler on the job's alternate stack may leave no room there for our signal's frame.
int set_action_blocking_ours(int number, const struct sigaction* action,
                             struct sigaction* previous) {
  const bool on_stack = (claimed || claimed_stacks) && action != nullptr &&
                        (action->sa_flags & SA_ONSTACK) != 0 && is_recorded_process();
  const bool widens = on_stack && claimed && sigismember(&action->sa_mask, kSamplingSignal) == 0;
  const bool withholds = on_stack && !job_has_signal_stack && !is_fault(number);
  struct sigaction changed {};
  if (on_stack) {
    changed = *action;
    if (widens) sigaddset(&changed.sa_mask, kSamplingSignal);
    if (withholds) changed.sa_flags &= ~SA_ONSTACK;
  }
  const int result = watched_signals::set_action(next_sigaction.get(), number,
                                                 on_stack ? &changed : action, previous);
  if (result != 0) return result;
  const uint64_t bit = bit_of(number);
  if (previous != nullptr) {
    if ((widened_masks & bit) != 0) sigdelset(&previous->sa_mask, kSamplingSignal);
    if ((withheld_stacks & bit) != 0) previous->sa_flags |= SA_ONSTACK;
  }
  const auto update = [&](std::atomic<uint64_t>& bits, bool is_set) {
    if (is_set) {
      bits |= bit;
    } else if (action != nullptr && (bits & bit) != 0 && is_recorded_process()) {
      bits &= ~bit;
    }
  };
  update(widened_masks, widens);
  update(withheld_stacks, withholds);
  if (withholds && job_has_signal_stack) restore_stack_flags();  // another thread has just set one
  return result;
}

}  // namespace

bool claim_sampling_signal(Handler handler, void (*stop_sending)()) {
  sampling_handler = handler;
  stop_sending_signal = stop_sending;
  struct sigaction action {};
  // A forked child has the handler already.
  if (__sigaction(kSamplingSignal, nullptr, &action) != 0 ||
      (action.sa_handler != SIG_DFL && !is_own_handler(action.sa_handler))) {
    return false;
  }
  if (action.sa_handler == SIG_DFL) job_action = {};
  action.sa_sigaction = own_handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // Not by sigfillset, which leaves out the signal that cancels a thread.
  std::memcpy(&action.sa_mask, &kAllSignals, sizeof kAllSignals);
  claimed = __sigaction(kSamplingSignal, &action, nullptr) == 0;
  return claimed;
}

void give_up_sampling_signal() {
  // A child of vfork shares this memory, but has handlers of its own and no timers.
  if (!claimed || !is_recorded_process()) return;
  const SignalsBlocked blocked;
  const InsideProbe inside;
  claimed = false;
  stop_sending_signal();
  job_sets_signal_stack();  // as Go does, by a bare system call
  // The default is to ignore it, so this also discards those that are pending.
  const struct sigaction initial {};
  __sigaction(kSamplingSignal, &initial, nullptr);
  __sigaction(kSamplingSignal, &job_action, nullptr);
}

void claim_signal_stacks() {
  claimed_stacks = true;
}

bool has_claimed_signal_stacks() {
  return claimed_stacks;
}

void job_sets_signal_stack() {
  if (job_has_signal_stack) return;
  if (is_recorded_process()) job_has_signal_stack = true;
  restore_stack_flags();
}

bool has_sampling_signal() {
  return claimed;
}

bool still_has_sampling_signal() {
  struct sigaction action {};
  if (claimed && __sigaction(kSamplingSignal, nullptr, &action) == 0 &&
      !is_own_handler(action.sa_handler) && claimed.exchange(false)) {
    stop_sending_signal();
  }
  return claimed;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
HPCDIAG_EXPORT int sigaction(int number, const struct sigaction* action,
                             struct sigaction* previous) noexcept {
  if (action != nullptr && number == kSamplingSignal) {
    if (can_wait(*action)) {
      const struct sigaction before = std::exchange(job_action, *action);
      if (previous != nullptr) *previous = before;
      return 0;
    }
    give_up_sampling_signal();
  }
  const int result = set_action_blocking_ours(number, action, previous);
  if (result == 0 && previous != nullptr && is_own_handler(previous->sa_handler))
    *previous = job_action;
  return result;
}

#define HPCDIAG_SIGNAL(name, restarts)                                          \
  HPCDIAG_NEXT(sighandler_t(int, sighandler_t)) next_##name{{#name}};           \
  HPCDIAG_EXPORT sighandler_t name(int number, sighandler_t handler) noexcept { \
    return set_handler(next_##name.get(), restarts, number, handler);           \
  }
HPCDIAG_SIGNAL(signal, true)
HPCDIAG_SIGNAL(__sysv_signal, false)  // what `signal` becomes under -std=c99
HPCDIAG_SIGNAL(sysv_signal, false)
HPCDIAG_SIGNAL(bsd_signal, true)
HPCDIAG_SIGNAL(ssignal, true)
HPCDIAG_SIGNAL(sigset, false)

HPCDIAG_EXPORT int sigwait(const sigset_t* signals, int* number) {
  const int error = next_sigwait.get()(awaited(signals), number);
  if (error == 0) watched_signals::received(*number);
  return error;
}

HPCDIAG_EXPORT int sigwaitinfo(const sigset_t* signals, siginfo_t* info) {
  return watched_signals::received(next_sigwaitinfo.get()(awaited(signals), info), info);
}

HPCDIAG_EXPORT int sigtimedwait(const sigset_t* signals, siginfo_t* info, const timespec* timeout) {
  return watched_signals::received(next_sigtimedwait.get()(awaited(signals), info, timeout), info);
}

HPCDIAG_EXPORT int signalfd(int descriptor, const sigset_t* signals, int flags) noexcept {
  return next_signalfd.get()(descriptor, awaited(signals), flags);
}

HPCDIAG_EXPORT int sigpending(sigset_t* signals) noexcept {
  const int result = next_sigpending.get()(signals);
  if (result == 0 && claimed) sigdelset(signals, kSamplingSignal);
  return result;
}

#define HPCDIAG_MASKED_WAIT(name, parameters, ...)                \
  HPCDIAG_NEXT(int parameters) next_##name{{#name}};              \
  HPCDIAG_EXPORT int name parameters {                            \
    sigset_t copy;                                                \
    mask = blocking_ours(mask, copy);                             \
    if (auto* next = next_##name.get()) return next(__VA_ARGS__); \
    errno = ENOSYS;                                               \
    return -1;                                                    \
  }
// clang-format off
HPCDIAG_MASKED_WAIT(sigsuspend, (const sigset_t* mask), mask)
HPCDIAG_MASKED_WAIT(ppoll, (pollfd* files, nfds_t n, const timespec* limit, const sigset_t* mask),
                    files, n, limit, mask)
HPCDIAG_MASKED_WAIT(__ppoll_chk, (pollfd* files, nfds_t n, const timespec* limit,
                                  const sigset_t* mask, size_t room), files, n, limit, mask, room)
HPCDIAG_MASKED_WAIT(pselect, (int n, fd_set* in, fd_set* out, fd_set* other, const timespec* limit,
                              const sigset_t* mask), n, in, out, other, limit, mask)
HPCDIAG_MASKED_WAIT(epoll_pwait, (int set, epoll_event* events, int n, int limit,
                                  const sigset_t* mask), set, events, n, limit, mask)
HPCDIAG_MASKED_WAIT(epoll_pwait2, (int set, epoll_event* events, int n, const timespec* limit,
                                   const sigset_t* mask), set, events, n, limit, mask)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hpcdiag::probe
