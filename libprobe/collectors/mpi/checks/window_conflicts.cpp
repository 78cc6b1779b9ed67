// Under --verify, looks for conflicting accesses (MPI 4.1, 12.7). Those of one origin are compared
// here, and the rest are logged for the analyzers.
#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/collectors/mpi/checks/layout.hpp"
#include "libprobe/collectors/mpi/checks/window_checks.hpp"
#include "libprobe/collectors/mpi/checks/window_contents.hpp"
#include "libprobe/collectors/mpi/checks/window_log.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

using format::MpiAccessRecord;
using format::WindowUse;
using Epoch = MpiAccessRecord::Epoch;
using Kind = WindowUse::Kind;

constexpr size_t kMostPending = 128;

// An access that is not yet complete at its target.
struct Pending {
  const Window* window = nullptr;
  int target = 0;
  uint32_t site = kNoSite;
  WindowUse use{};
  bool has_result = false;  // once that has arrived, it is complete at the target too
  int64_t displacement = 0;
  Layout layout;  // if the target's displacement unit is this rank's
};

SpinLock watch_lock{LockLevel::kTable};
Array<Pending> pending;
size_t pending_count = 0;
uint64_t contacts = 0;  // the calls by which this process may have told another something
uint32_t exclusive_locks = 0;
bool shares_memory = false;  // so that it can tell others by a store

WindowUse use_of(Arguments arguments, const Datatype& type) {
  const MpiFunction& spec = arguments.spec;
  if (spec.op == kAbsent && spec.comparebuf == kAbsent)
    return plain(spec.receive ? Kind::kGet : Kind::kPut);
  WindowUse use = plain(Kind::kAtomic);
  if (spec.op != kAbsent)
    use.op = datatypes::reduction_op(arguments.handle(ObjectKind::kOp, spec.op));
  if (type.signature != nullptr && type.signature->run_count == 1) {
    use.type = type.signature->runs[0].type;
    use.element_bytes = type.signature->runs[0].element_bytes;
  }
  return use;
}

// Returns an earlier access that it conflicts with; one without a window if there is none.
Pending add_pending(const Pending& access, bool is_kept) {
  const std::span earlier(pending.begin(), pending_count);
  for (const Pending& other : earlier) {
    if (other.window == access.window && other.target == access.target &&
        conflict(access.use, other.use, true) &&
        overlap(access.layout, other.layout) == Overlap::kYes) {
      return other;
    }
  }
  if (!is_kept) return {};
  if (Pending* last = earlier.empty() ? nullptr : &earlier.back();
      last != nullptr && last->window == access.window && last->target == access.target &&
      last->site == access.site && last->use == access.use && last->layout.is_contiguous() &&
      access.layout.is_contiguous() && last->layout.high() == access.layout.low()) {
    last->layout =
        Layout::contiguous(last->layout.low(), access.layout.high() - last->layout.low());
    last->displacement = -1;
  } else if (pending.grow_to(kMostPending)) {
    if (pending_count == kMostPending)
      access.window->record->flags |= MpiWindowRecord::kLostAccesses;
    pending_count = std::min(pending_count + 1, kMostPending);
    pending[pending_count - 1] = access;
  }
  return {};
}

void complete_pending(const Window& window, int target, bool only_locally) {
  const auto is_completed = [&](const Pending& access) {
    return access.window == &window && (target == kAllTargets || access.target == target) &&
           (access.has_result || !only_locally);
  };
  pending_count = std::remove_if(pending.begin(), pending.begin() + pending_count, is_completed) -
                  pending.begin();
  complete_locked_accesses(window.record->identity, target);
}

void record_conflict(const CheckedCall& call, const Pending& access, const Pending& earlier) {
  const Window& window = *access.window;
  const bool is_certain = access.displacement == earlier.displacement || window.is_dynamic() ||
                          access.target == window.record->rank;
  Fault fault = fault_of(call, WindowFault::kConflict, earlier.site);
  fault.parameter = is_certain ? kAbsent : call.arguments.spec.target_disp;
  fault.values = {fault.values[0],
                  static_cast<int64_t>(window.record->identity),
                  access.target,
                  is_certain ? 0 : window.displacement_unit,
                  access.displacement,
                  std::bit_cast<int64_t>(access.use),
                  std::bit_cast<int64_t>(earlier.use)};
  record_fault(fault);
}

// A put may send less than the target's datatype holds.
int64_t bytes_accessed(Arguments arguments, const Datatype& type) {
  const MpiFunction& spec = arguments.spec;
  __int128_t bytes = __int128_t{type.bytes} * count_or_1(arguments, spec.target_count);
  if (!spec.receive) {
    const Datatype sent = datatypes::find(arguments.handle(ObjectKind::kDatatype, spec.send.type));
    bytes = std::min(bytes, __int128_t{sent.bytes} * arguments.count(spec.send.count));
  }
  return static_cast<int64_t>(std::clamp<__int128_t>(bytes, 0, INT64_MAX));
}

// By this the analyzers tell what a write did to the target's memory from what the target did.
void add_first_element(MpiAccessRecord& logged, Arguments arguments, const Datatype& type) {
  const BufferParameters& sent = arguments.spec.send;
  const Datatype own = datatypes::find(arguments.handle(ObjectKind::kDatatype, sent.type));
  if (type.state == Datatype::State::kPredefined && own.state == type.state &&
      own.named == type.named && type.bytes == type.true_extent) {
    logged.data_bytes = read_word(arguments.buffer(sent.buffer), type.bytes, logged.data);
  }
}

void watch_access(const CheckedCall& call, Window& window) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  const Handle handle = arguments.handle(
      ObjectKind::kDatatype, spec.target_type != kAbsent ? spec.target_type : spec.send.type);
  const Datatype type = datatypes::find(handle);
  const int64_t bytes = bytes_accessed(arguments, type);
  const int64_t displacement = address_sized(arguments, spec.target_disp);
  const uint64_t start = static_cast<uint64_t>(displacement) * window.displacement_unit;
  const Pending access{&window,
                       arguments.integer(spec.target),
                       call.site,
                       use_of(arguments, type),
                       static_cast<bool>(spec.receive),
                       displacement,
                       bytes == 0 ? Layout() : layout_of(handle, bytes / type.bytes, start)};
  const uint8_t epoch = window.epoch_of(access.target);
  const bool is_fenced = (epoch & ~Window::kFenced) == 0 && window.epochs.fence != kNoSite;
  const bool sends = is_fenced && access.use.writes();
  const Layout sent = sends ? buffer_in(window, arguments, spec.send) : Layout();
  const Layout result = is_fenced ? buffer_in(window, arguments, spec.receive) : Layout();

  MpiAccessRecord logged = own_use(window, Kind::kNone, call.site);
  logged.target = access.target;
  logged.displacement = displacement;
  logged.use = access.use;
  if (sends && !access.layout.empty()) add_first_element(logged, arguments, type);
  if (!is_fenced) {
    logged.epoch = epoch == Window::kStarted ? Epoch::kStart : Epoch::kLock;
    logged.number = window.targets[access.target].starts;
  }
  Pending earlier;
  {
    const LockedInCall locked(watch_lock);
    ++contacts;
    ++window.watch.contacts;
    drop_complete_accesses();
    if (!window.epochs.is_known || (epoch == 0 && !is_fenced) || displacement < 0 ||
        !type.exists()) {
      window.record->flags |= MpiWindowRecord::kLostAccesses;
      return;
    }
    // A wait on its request completes an access with a result.
    earlier = add_pending(access, !(spec.makes && spec.receive));
    if (bytes != 0 && (logged.epoch != Epoch::kLock || (exclusive_locks == 0 && !shares_memory)) &&
        (!log_access(logged, access.layout, static_cast<int64_t>(start)) ||
         bytes % type.bytes != 0)) {
      window.record->flags |= MpiWindowRecord::kLostAccesses;
    }
    log_access(own_use(window, Kind::kLocalRead, call.site), sent, 0);
    log_access(own_use(window, Kind::kLocalWrite, call.site), result, 0);
  }
  if (earlier.window != nullptr) record_conflict(call, access, earlier);
}

// A receive may get less than it has room for, so only its first byte is certain.
void watch_message(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;

  if (!spec.is_blocking() || !spec.receive || call.arguments.is_proc_null(spec.source)) return;
  for (Window* window : all()) {
    if (window->members == nullptr || window->epochs.fence == kNoSite) continue;
    const Layout layout = buffer_in(*window, call.arguments, spec.receive);
    if (!layout.is_contiguous() || layout.empty()) continue;
    const LockedInCall locked(watch_lock);
    window->watch.message = own_use(*window, Kind::kLocalWrite, call.site);
    window->watch.message.offset = layout.low();
    window->watch.message.bytes = 1;
    window->watch.contacts_at_message = contacts - window->watch.contacts;
  }
}

// Whatever the rank has told another since may have put its own use before that rank's access.
void log_own_uses(const CheckedCall& call, Window& window) {
  const Window::Watch& watch = window.watch;
  const uint64_t other_contacts = contacts - watch.contacts;
  if (watch.message.window != 0 && other_contacts == watch.contacts_at_message)
    log_access(watch.message);
  if (other_contacts == 0 && !window.memory.is_gone) log_changes(window, call.site);
}

void watch_lock_call(const CheckedCall& call, Window& window, int rank) {
  const MpiFunction& spec = call.arguments.spec;
  bool& is_exclusive = window.targets[rank].is_exclusive;
  const bool was_exclusive = is_exclusive;
  is_exclusive = spec.lock_type != kAbsent &&
                 call.arguments.integer(spec.lock_type) == constants().lock_exclusive;
  exclusive_locks += (is_exclusive ? 1 : 0) - (was_exclusive ? 1 : 0);
  if (is_exclusive || was_exclusive) drop_accesses_until_collective();
}

uint64_t identity_of_collective(const Communicator* members) {
  if (members == nullptr || members->record().identity == 0) return 0;
  return combine(members->record().identity, members->collectives() << 1);
}

// No rank leaves it before all have entered, at least in any MPI that there is.
bool synchronizes(const CheckedCall& call, const Window* window) {
  const MpiFunction& spec = call.arguments.spec;
  if (call.communicator == nullptr || call.communicator->record().size == 1) return false;
  if (spec.action == Action::kFence) return !asserts(call.arguments, Assertion::kNoPrecede);
  return (window != nullptr && spec.frees) ||
         (spec.is_blocking_collective() && spec.synchronizes(true));
}

void watch_synchronization(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  const int target = spec.target == kAbsent ? kAllTargets : call.arguments.integer(spec.target);
  const Action action = spec.action;
  if (action == Action::kFence && window.epochs.is_known && window.epochs.fence != kNoSite)
    log_own_uses(call, window);
  if ((action == Action::kLock || action == Action::kUnlock) && target != kAllTargets)
    watch_lock_call(call, window, target);
  if (action == Action::kFence || action == Action::kEndAccess || action == Action::kUnlock ||
      action == Action::kFlush || action == Action::kFlushLocal || spec.frees) {
    complete_pending(window, target, action == Action::kFlushLocal);
  }
}

}  // namespace

void watch_before(const CheckedCall& call, Window* window) {
  const MpiFunction& spec = call.arguments.spec;
  if (window != nullptr && spec.target_disp != kAbsent) return watch_access(call, *window);
  const bool is_local = spec.category == CallCategory::kHandle &&
                        spec.shape == format::Shape::kNone && !spec.nonlocal;
  if (is_local || spec.action == Action::kSyncWindow) return;
  {
    const LockedInCall locked(watch_lock);
    if (window != nullptr) watch_synchronization(call, *window);
    ++contacts;
    const bool is_passive = spec.action == Action::kLock || spec.action == Action::kUnlock ||
                            spec.action == Action::kFlush || spec.action == Action::kFlushLocal;
    if (synchronizes(call, window)) {
      enter_synchronizing_collective(identity_of_collective(call.communicator));
    } else if (!is_passive || window == nullptr) {
      drop_complete_accesses();
    }
  }
  if (spec.category == CallCategory::kPointToPoint) watch_message(call);
}

void watch_after(const CheckedCall& call, Window& window) {
  const Action action = call.arguments.spec.action;
  if (!window.epochs.is_known || (action != Action::kFence && action != Action::kExpose)) return;
  const LockedInCall locked(watch_lock);
  if (action == Action::kExpose) {
    MpiAccessRecord exposure = own_use(window, Kind::kExposure, call.site);
    exposure.epoch = Epoch::kStart;
    exposure.offset = window.epochs.posts;
    for (const int origin : window.posted.members()) {
      exposure.displacement = origin;
      exposure.number = ++window.targets[origin].posts;
      log_access(exposure);
    }
    return;
  }
  window.watch = {.contacts = contacts};
  if (window.epochs.fence == kNoSite) return;
  if (!shares_memory) copy_memory(window);
  if (asserts(call.arguments, Assertion::kNoPut)) {
    MpiAccessRecord promise = own_use(window, Kind::kNoPut, call.site);
    promise.bytes = window.record->bytes;
    log_access(promise);
  }
}

void watch_new(const Window& window) {
  const LockedInCall locked(watch_lock);
  shares_memory = shares_memory || window.memory.is_shared;
  drop_complete_accesses();
  enter_synchronizing_collective(window.record->identity);
}

}  // namespace hpcdiag::probe::mpi::windows
