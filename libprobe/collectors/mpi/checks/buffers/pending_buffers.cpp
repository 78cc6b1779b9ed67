#include "libprobe/collectors/mpi/checks/buffers/pending_buffers.hpp"

#include <utility>

#include "libprobe/collectors/mpi/checks/buffers/places.hpp"
#include "libprobe/collectors/mpi/objects/request.hpp"

namespace hpcdiag::probe::mpi::pending_buffers {
namespace {

constexpr size_t kMostBuffers = 1024;
constexpr size_t kMostWithoutRequest = 256;  // one epoch may have millions of puts
constexpr Handle kNoRequest = 0;

// What searches read, apart from the rest so that they stay in the cache.
struct Key {
  bool is_active() const { return high != 0; }

  Handle request;
  int64_t low;
  int64_t high;  // 0 until its call has returned, and while a persistent request is inactive
  bool is_watched;
  bool is_on_stack;
};

SpinLock lock;
Array<Key> keys;
Array<PendingBuffer> buffers;
size_t count = 0;
size_t owned_count = 0;  // of the buffers that have an owner
size_t evictions = 0;
bool has_uninformed_sends = false;
std::array<uint16_t, 1024> by_block_hash{};  // spares most frees the lock

// Stands for the request of the thread's call, until MPI has made it.
HPCDIAG_THREAD_LOCAL Handle provisional = kNoRequest;

uint16_t& with_block_like(uintptr_t address) {
  return by_block_hash[(spread(address) >> 16) % by_block_hash.size()];
}

void erase(size_t at) {
  PendingBuffer& buffer = buffers[at];
  buffer.stop();
  publish(with_block_like(buffer.block), with_block_like(buffer.block) - 1);
  if (buffer.owner != nullptr) --owned_count;
  publish(count, count - 1);
  keys[at] = keys[count];
  buffer = buffers[count];
}

// From the end, so that `visit` may erase the entry that it is given.
void for_each(auto visit) {
  for (size_t at = count; at-- > 0;) visit(at);
}

void for_request(Handle request, auto visit) {
  for_each([&](size_t at) {
    if (keys[at].request == request) visit(at);
  });
}

void activate(size_t at) {
  const PendingBuffer& buffer = buffers[at];
  keys[at] = {keys[at].request, buffer.layout.low(), buffer.layout.high(), buffer.watch != nullptr,
              buffer.thread != nullptr};
  has_uninformed_sends = has_uninformed_sends || !buffer.is_written;
}

void deactivate(size_t at) {
  PendingBuffer& buffer = buffers[at];
  if (!buffer.function->is_persistent()) return erase(at);
  buffer.stop();
  buffer.is_reported = false;
  buffer.doubt = BufferDoubt::kNone;
  buffer.if_longer = {};
  keys[at] = {keys[at].request, 0, 0, false, false};
}

void check_overlaps(PendingBuffer& buffer, std::optional<Handle> request, FoundFaults& faults) {
  constexpr int kMostComparedSends = 4;  // one buffer may go to every rank
  const int64_t low = buffer.layout.low();
  const int64_t high = buffer.layout.high();
  int sends = 0;
  for_each([&](size_t at) {
    if (keys[at].high <= low || keys[at].low >= high) return;
    if (keys[at].request == request) return;  // its buffers were compared when it was made
    if (buffer.is_written || buffers[at].is_written || ++sends <= kMostComparedSends)
      buffer.check_overlap(buffers[at], faults, BufferFault::kOverlap);
  });
}

// The job has heard from another rank, which may have told it that its sends have arrived. So a
// change until now is a fault for certain, and a later one is not.
void inform_sends(FoundFaults& faults) {
  if (!std::exchange(has_uninformed_sends, false)) return;
  for_each([&](size_t at) {
    PendingBuffer& buffer = buffers[at];
    if (!keys[at].is_active() || buffer.is_written || buffer.owner != nullptr) return;
    if (buffer.doubt != BufferDoubt::kNone && buffer.doubt != BufferDoubt::kRequestFreed) return;
    buffer.check_contents(faults);
    if (buffer.doubt == BufferDoubt::kRequestFreed) return erase(at);
    buffer.doubt = BufferDoubt::kAfterMessage;
  });
}

bool hears_from_others(const MpiFunction& spec) {
  if (spec.category == CallCategory::kOneSided) return spec.action != Action::kNone;
  return spec.is_blocking() &&
         (spec.receives_message() || spec.is_probe() || spec.shape != format::Shape::kNone);
}

// Whether the call completes the buffers of its window or file. MPI_File_read_all_end and its like
// have a buffer without a datatype.
bool ends_owned(const MpiFunction& spec) {
  if (spec.frees) return true;
  if (spec.category == CallCategory::kIo)
    return (spec.send && !spec.send.has_type()) || (spec.receive && !spec.receive.has_type());
  return spec.action == Action::kFence || spec.action == Action::kEndAccess ||
         spec.action == Action::kUnlock || spec.action == Action::kFlush ||
         spec.action == Action::kFlushLocal;
}

// Before the call, since a peer that has left a fence may already write to the window.
void end_owned(const CheckedCall& call, FoundFaults& faults) {
  const Position target = call.arguments.spec.target;
  for_each([&](size_t at) {
    PendingBuffer& buffer = buffers[at];
    if (buffer.owner != call.communicator) return;
    if (target != kAbsent && buffer.target != call.arguments.integer(target)) return;
    buffer.check_contents(faults);
    erase(at);
  });
}

void for_started(const CheckedCall& call, auto visit) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (arguments.address(spec.request) == nullptr) return;
  const int requests = spec.n == kAbsent ? 1 : arguments.integer(spec.n);
  for (int element = 0; element < requests; ++element) {
    const Handle request = arguments.handle_at(
        ObjectKind::kRequest, arguments.variable(ObjectKind::kRequest, spec.request, element));
    const LockedInCall locked(lock);
    for_request(request, [&](size_t at) {
      if (buffers[at].function->is_persistent()) visit(at);
    });
  }
}

void start_persistent(size_t at, uintptr_t frame, FoundFaults& faults) {
  PendingBuffer& buffer = buffers[at];
  if (keys[at].is_active()) return;
  buffer.check_scope(frame, faults);
  if (buffer.was_freed && !heap_block_holding(buffer.layout.low()))
    buffer.report(BufferFault::kFreed, faults);
  if (!buffer.is_reported) check_overlaps(buffer, keys[at].request, faults);
  buffer.start();
  activate(at);
}

// Gives the buffers of the thread's call their request.
void keep_provisional(const CheckedCall& call, int error) {
  const MpiFunction& spec = call.arguments.spec;
  const bool has_request = spec.makes && error == 0;
  const void* variable = has_request ? call.arguments.address(spec.makes.position) : nullptr;
  const Handle request =
      has_request ? call.arguments.handle_at(ObjectKind::kRequest, variable) : kNoRequest;
  const Handle own = std::exchange(provisional, kNoRequest);
  const bool is_shared = has_request && is_shared_request(request);
  const LockedInCall locked(lock);
  for_each([&](size_t at) {
    if (has_request && keys[at].request == request) {
      // The earlier operation has ended unseen, or can no longer be told from this one.
      if (!is_shared ||
          (buffers[at].variable == variable && buffers[at].doubt == BufferDoubt::kSharedHandle)) {
        erase(at);
      }
    } else if (keys[at].request == own) {
      if (error != 0) return erase(at);
      keys[at].request = request;
      buffers[at].variable = variable;
      if (!spec.is_persistent()) activate(at);
    }
  });
}

void finish(size_t at, const Ending& ending, FoundFaults& faults) {
  PendingBuffer& buffer = buffers[at];
  if (keys[at].is_active()) {
    buffer.check_scope(ending.frame, faults);
    buffer.check_contents(faults);
    buffer.check_watch(&Watch::after_call, faults);
    // MPICH 4.0 leaves the status of an MPI_Isendrecv unset.
    if (buffer.is_written && ending.status && !buffer.function->sends_message()) {
      buffer.if_longer.confirm(ending.status.bytes(), faults);
      if (buffer.place != nullptr) record_arrival(*buffer.place, ending.status.bytes());
    }
  }
  if (ending.action != Action::kFreeRequest) return deactivate(at);
  if (!keys[at].is_active() || buffer.is_written || buffer.doubt != BufferDoubt::kNone)
    return erase(at);
  keys[at].request = kNoRequest;
  buffer.doubt = BufferDoubt::kRequestFreed;
}

// Operations that were complete at once share a handle, and only their variables tell them apart.
// The job may have moved those, so the others are in doubt from now on.
void end_shared(const Ending& ending, FoundFaults& faults) {
  bool is_known = false;
  for_request(ending.request,
              [&](size_t at) { is_known = is_known || buffers[at].variable == ending.variable; });
  for_request(ending.request, [&](size_t at) {
    PendingBuffer& buffer = buffers[at];
    if (buffer.variable == ending.variable) return finish(at, ending, faults);
    if (buffer.doubt != BufferDoubt::kSharedHandle) buffer.check_contents(faults);
    if (!is_known || buffer.is_written) return erase(at);
    buffer.doubt = BufferDoubt::kSharedHandle;
    keys[at].is_on_stack = false;
  });
}

}  // namespace

void enter_call(const CheckedCall& call) {
  if (observe(count) == 0) return;
  const MpiFunction& spec = call.arguments.spec;
  FoundFaults faults(call.site);
  {
    const LockedInCall locked(lock);
    // An error handler has jumped out of the previous call, or this one is nested in it.
    if (provisional != kNoRequest) for_request(std::exchange(provisional, kNoRequest), erase);
    for_each([&](size_t at) {
      if (keys[at].is_on_stack) buffers[at].check_scope(call.frame, faults);
      if (keys[at].is_watched) buffers[at].check_watch(&Watch::before_call, faults);
    });
    if (owned_count != 0 && call.communicator != nullptr && ends_owned(spec))
      end_owned(call, faults);
  }
  if (spec.action == Action::kStart)
    for_started(call, [&](size_t at) { start_persistent(at, call.frame, faults); });
}

void add(const CheckedCall& call, PendingBuffer& buffer) {
  const MpiFunction& spec = call.arguments.spec;
  const bool is_split = spec.category == CallCategory::kIo && !spec.makes &&
                        spec.file_status == kAbsent;  // such as MPI_File_read_all_begin
  if (is_split || spec.category == CallCategory::kOneSided) buffer.owner = call.communicator;
  // Open MPI changes the handle of a persistent buffered send.
  const bool is_kept = (spec.makes || buffer.owner != nullptr) &&
                       !(spec.is_persistent() && spec.send_mode == format::SendMode::kBuffered);
  if (!is_kept && observe(count) == 0) return;
  FoundFaults faults(call.site);
  const LockedInCall locked(lock);
  if (!spec.is_persistent()) check_overlaps(buffer, std::nullopt, faults);
  if (!is_kept || (!spec.makes && owned_count >= kMostWithoutRequest)) return;
  if (count == kMostBuffers) erase(spread(++evictions) % count);
  if (!keys.grow_to(count + 1) || !buffers.grow_to(count + 1)) return;
  if (!spec.is_persistent()) buffer.start();
  provisional = reinterpret_cast<Handle>(&provisional);
  keys[count] = {provisional, 0, 0, false, false};
  buffers[count] = buffer;
  publish(count, count + 1);
  publish(with_block_like(buffer.block), with_block_like(buffer.block) + 1);
  if (buffer.owner != nullptr) ++owned_count;
}

void leave_call(const CheckedCall& call, int error) {
  if (observe(count) == 0) {
    provisional = kNoRequest;
    return;
  }
  const MpiFunction& spec = call.arguments.spec;
  if (provisional != kNoRequest) keep_provisional(call, error);
  if (spec.action == Action::kStart && error != 0) for_started(call, deactivate);
  FoundFaults faults(call.site);
  const LockedInCall locked(lock);
  for_each([&](size_t at) {
    if (keys[at].is_watched) buffers[at].check_watch(&Watch::after_call, faults);
  });
  const bool is_empty_poll =
      spec.flag != kAbsent && (error != 0 || *call.arguments.address<int>(spec.flag) == 0);
  if (hears_from_others(spec) && !is_empty_poll) inform_sends(faults);
  // MPI touches nothing more.
  if (spec.action == Action::kFinalize) for_each(erase);
}

void end_request(const Ending& ending) {
  if (observe(count) == 0 || ending.request == kNoRequest) return;
  FoundFaults faults(ending.site);
  const LockedInCall locked(lock);
  if (is_shared_request(ending.request)) return end_shared(ending, faults);
  bool only_sent = false;
  for_request(ending.request, [&](size_t at) {
    const MpiFunction& function = *buffers[at].function;
    only_sent = function.sends_message() && !function.receive;
    finish(at, ending, faults);
  });
  if (!only_sent && (ending.action == Action::kComplete || ending.action == Action::kPeek))
    inform_sends(faults);
}

void block_freed(uintptr_t address) {
  if (observe(with_block_like(address)) == 0) return;
  FoundFaults faults(format::kNoIndex);
  const LockedInCall locked(lock);
  for_each([&](size_t at) {
    PendingBuffer& buffer = buffers[at];
    if (buffer.block != address) return;
    buffer.was_freed = true;
    if (buffer.doubt == BufferDoubt::kSharedHandle) return erase(at);
    if (keys[at].is_active()) buffer.report(BufferFault::kFreed, faults);
  });
}

}  // namespace hpcdiag::probe::mpi::pending_buffers
