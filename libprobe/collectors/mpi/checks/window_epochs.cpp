// Follows the epochs of a window (MPI 4.1, 12.5). They change before a call, so that a fault is
// recorded even if MPI ends the job over it.
#include <numeric>

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/window_checks.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

uint64_t groups_freed = 0;

// The first fault leaves MPI's own idea of the epochs unknown, and later ones would follow from it.
void fail(const CheckedCall& call, Window& window, WindowFault kind, uint32_t other = kNoSite) {
  record_fault(fault_of(call, kind, other));
  forget_epochs(window);
}

void count_locks(Window& window, int change) {
  Window::Epochs& epochs = window.epochs;
  if (window.threads_may_race) {
    __atomic_fetch_add(&epochs.locks, change, __ATOMIC_RELAXED);
  } else {
    epochs.locks += change;
  }
}

uint32_t any_lock(const Window& window) {
  if (observe(window.epochs.locks) == 0) return window.epochs.lock_all;
  for (const Window::Target& target : std::span(window.targets, window.size)) {
    if (target.lock_site != kNoSite) return target.lock_site;
  }
  return kNoSite;
}

// True, after a fault, if one of these epochs is open.
bool collides(const CheckedCall& call, Window& window, std::initializer_list<uint32_t> epochs) {
  const uint32_t open = std::min(epochs);
  if (open != kNoSite) fail(call, window, WindowFault::kEpochInEpoch, open);
  return open != kNoSite;
}

void check_target(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  Window::Epochs& epochs = window.epochs;
  const uint8_t epoch = window.epoch_of(call.arguments.integer(spec.target));
  if ((epoch & epochs_for(spec)) != 0) return;
  const uint32_t other = std::min(any_lock(window), epochs.start);
  if (spec.makes && (epochs.start != kNoSite || epochs.fence != kNoSite)) {
    fail(call, window, WindowFault::kRequestNotPassive, std::min(epochs.start, epochs.fence));
  } else if (other != kNoSite) {
    fail(call, window, WindowFault::kTargetNotInEpoch, other);
  } else if (epochs.fence == kNoSite) {
    fail(call, window, WindowFault::kNoEpoch, epochs.latest_end);
  } else {
    epochs.first_access = call.site;
    epochs.of_all = Window::kFenced;
  }
}

void record_assertions(const CheckedCall& call, MpiWindowRecord& record) {
  const uint64_t number = record.fences;
  if (number < record.fence_sites.size()) record.fence_sites[number] = call.site;
  for (const Assertion assertion : {Assertion::kNoPrecede, Assertion::kNoSucceed}) {
    if (!asserts(call.arguments, assertion)) continue;
    const auto which = static_cast<size_t>(assertion);
    MpiWindowRecord::Assertion& given = record.assertions[which];
    if (number < 64) given.early |= uint64_t{1} << number;
    given.hash = combine(given.hash, (number + 1) << 1);
    record.asserting_sites[which] = call.site;
  }
  publish(record.fences, number + 1);
}

void fence(const CheckedCall& call, Window& window) {
  Window::Epochs& epochs = window.epochs;
  if (collides(call, window, {any_lock(window), epochs.start, epochs.post})) return;
  if (epochs.first_access != kNoSite && asserts(call.arguments, Assertion::kNoPrecede))
    return fail(call, window, WindowFault::kFalseNoPrecede, epochs.first_access);
  epochs.of_all = 0;
  epochs.first_access = kNoSite;
  epochs.fence = asserts(call.arguments, Assertion::kNoSucceed) ? kNoSite : call.site;
  epochs.latest_end = call.site;
}

// A fence that no access has followed opens no epoch, so any other kind may follow it.
void lock(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  Window::Epochs& epochs = window.epochs;
  if (collides(call, window, {epochs.first_access, epochs.start, epochs.lock_all})) return;
  if (spec.target == kAbsent) {
    if (collides(call, window, {any_lock(window), epochs.post})) return;
    epochs.lock_all = call.site;
    epochs.of_all = Window::kLocked;
  } else {
    const int rank = call.arguments.integer(spec.target);
    Window::Target& target = window.targets[rank];
    const uint32_t exposure = rank == window.record->rank ? epochs.post : kNoSite;
    if (collides(call, window, {target.lock_site, exposure})) return;
    target.lock_site = call.site;
    target.epoch = Window::kLocked;
    count_locks(window, 1);
  }
  epochs.fence = kNoSite;
}

void unlock(const CheckedCall& call, Window& window) {
  const Position rank = call.arguments.spec.target;
  Window::Epochs& epochs = window.epochs;
  Window::Target* target =
      rank == kAbsent ? nullptr : &window.targets[call.arguments.integer(rank)];
  uint32_t& opened = target == nullptr ? epochs.lock_all : target->lock_site;
  if (opened == kNoSite) return fail(call, window, WindowFault::kNothingToEnd, open_epoch(window));
  opened = kNoSite;
  (target == nullptr ? epochs.of_all : target->epoch) = 0;
  if (target != nullptr) count_locks(window, -1);
  epochs.latest_end = call.site;
}

void flush(const CheckedCall& call, Window& window) {
  const Position target = call.arguments.spec.target;
  if (window.epochs.lock_all != kNoSite) return;
  if (observe(window.epochs.locks) == 0) {
    record_fault(fault_of(call, WindowFault::kFlushWithoutLock));
  } else if (target != kAbsent && window.epoch_of(call.arguments.integer(target)) == 0) {
    record_fault(fault_of(call, WindowFault::kFlushOfOtherTarget, any_lock(window)));
  }
}

void complete(const CheckedCall& call, Window& window) {
  if (window.epochs.start == kNoSite)
    return fail(call, window, WindowFault::kNothingToEnd, open_epoch(window));
  for (const int rank : window.started.members()) window.targets[rank].epoch = 0;
  window.epochs.start = kNoSite;
  window.epochs.latest_end = call.site;
}

void post(const CheckedCall& call, Window& window) {
  Window::Epochs& epochs = window.epochs;
  const uint32_t own_lock = window.targets[window.record->rank].lock_site;
  if (collides(call, window, {epochs.post, epochs.lock_all, own_lock})) return;
  epochs.post = call.site;
  ++epochs.posts;
}

void free_window(const CheckedCall& call, const Window& window) {
  const uint32_t open = open_epoch(window);
  if (open == kNoSite) return;
  Fault fault = fault_of(call, WindowFault::kLeftOpen, call.site);
  fault.site = open;
  fault.now = Fault::Now::kInOther;
  record_fault(fault);
}

// MPI must have accepted the call's group.
bool translate(const CheckedCall& call, const Window& window, Window::Group& group) {
  const MpiFunction& spec = call.arguments.spec;
  const Handle handle = call.arguments.handle(ObjectKind::kGroup, spec.group);
  const uint64_t freed = observe(groups_freed);
  if (handle == group.handle && freed == group.groups_freed) return true;
  group.handle = 0;
  if (handle == 0 || handle == abi[ObjectKind::kGroup].null) return false;
  const InsideProbe inside;
  group.size = query::group_size(handle);
  if (!group.ranks.grow_to(2 * static_cast<size_t>(group.size))) return false;
  const std::span own_ranks(group.ranks.begin() + group.size, group.size);
  std::iota(own_ranks.begin(), own_ranks.end(), 0);
  if (!query::window_ranks(handle, own_ranks, call.arguments.handle(ObjectKind::kWindow, spec.win),
                           group.members()) ||
      !std::ranges::all_of(group.members(), [&](int rank) { return window.has_rank(rank); })) {
    return false;
  }
  group.handle = handle;
  group.groups_freed = freed;
  return true;
}

}  // namespace

bool asserts(Arguments arguments, Assertion assertion) {
  const std::array bits{constants().no_precede, constants().no_succeed, constants().no_put};
  return (arguments.integer(arguments.spec.mode) & bits[static_cast<size_t>(assertion)]) != 0;
}

uint32_t open_epoch(const Window& window) {
  const Window::Epochs& epochs = window.epochs;
  if (!epochs.is_known) return kNoSite;
  return std::min({any_lock(window), epochs.start, epochs.post, epochs.first_access});
}

void forget_epochs(Window& window) {
  window.epochs.is_known = false;
  window.epochs.of_all = Window::kAnyEpoch;
}

void forget_groups() {
  __atomic_fetch_add(&groups_freed, 1, __ATOMIC_RELAXED);
}

void follow_epochs(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  Window::Epochs& epochs = window.epochs;
  if (spec.action == Action::kFence) record_assertions(call, *window.record);
  if (!epochs.is_known) return;
  if (spec.target_disp != kAbsent) return check_target(call, window);
  if (spec.frees) return free_window(call, window);
  switch (spec.action) {
    case Action::kFence:
      return fence(call, window);
    case Action::kLock:
      return lock(call, window);
    case Action::kUnlock:
      return unlock(call, window);
    case Action::kFlush:
    case Action::kFlushLocal:
      return flush(call, window);
    case Action::kBeginAccess:
      collides(call, window, {any_lock(window), epochs.start, epochs.first_access});
      return;
    case Action::kEndAccess:
      return complete(call, window);
    case Action::kExpose:
      return post(call, window);
    case Action::kAwaitOrigins:
      if (epochs.post == kNoSite) fail(call, window, WindowFault::kNothingToEnd);
      return;
    default:
      return;
  }
}

void follow_epochs_after(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  Window::Epochs& epochs = window.epochs;
  if (!epochs.is_known) return;
  if (spec.action == Action::kBeginAccess) {
    if (!translate(call, window, window.started)) return forget_epochs(window);
    for (const int rank : window.started.members()) {
      window.targets[rank].epoch = Window::kStarted;
      ++window.targets[rank].starts;
    }
    epochs.start = call.site;
    epochs.fence = kNoSite;
  } else if (spec.action == Action::kExpose && verifies()) {
    if (!translate(call, window, window.posted)) forget_epochs(window);
  } else if (spec.action == Action::kAwaitOrigins) {
    if (spec.flag == kAbsent || *call.arguments.address<int>(spec.flag) != 0) epochs.post = kNoSite;
  }
}

}  // namespace hpcdiag::probe::mpi::windows
