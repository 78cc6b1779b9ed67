#include "libprobe/collectors/mpi/checks/buffers/buffers.hpp"

#include <utility>

#include "libprobe/collectors/mpi/checks/buffers/contents.hpp"
#include "libprobe/collectors/mpi/checks/buffers/pending_buffers.hpp"
#include "libprobe/collectors/mpi/checks/buffers/places.hpp"
#include "libprobe/collectors/mpi/checks/message_order.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/thread_context.hpp"

namespace hpcdiag::probe::mpi::buffers {
namespace {

constexpr uint8_t kCallsByDefault = 8;  // of each site

std::array<uint8_t, 4096> calls_by_site{};  // a default run leaves further sites alone
std::atomic<bool> told_of_refusal{false};

// The thread's blocking receive, until its length is known.
struct Receive {
  uint32_t site = format::kNoIndex;
  format::MpiBufferRecord* place = nullptr;
  FaultIfLonger if_longer;
};
HPCDIAG_THREAD_LOCAL Receive receive;

bool moves_data(const MpiFunction& spec) {
  return (spec.send || spec.receive) && spec.category != CallCategory::kHandle;
}

bool is_among_first(uint32_t site) {
  if (site >= calls_by_site.size() || observe(calls_by_site[site]) >= kCallsByDefault) return false;
  publish(calls_by_site[site], observe(calls_by_site[site]) + 1);
  return true;
}

bool overlaps_itself(const CallBuffer& buffer) {
  for (auto piece = buffer.pieces.begin(); piece != buffer.pieces.end(); ++piece) {
    if (overlap_with_itself(*piece) == Overlap::kYes) return true;
    for (auto later = piece + 1; later != buffer.pieces.end() && later->low() < piece->high();
         ++later) {
      if (overlap(*piece, *later) == Overlap::kYes) return true;
    }
  }
  return false;
}

// MPI_Compare_and_swap may put its result over the value that it compares.
void check_within_call(const CheckedCall& call, PendingBuffer& written,
                       std::span<const CallBuffer> all, FoundFaults& faults) {
  for (const CallBuffer& other : all) {
    if (other.is_written || other.position == call.arguments.spec.comparebuf ||
        other.descriptor.has_gaps) {
      continue;
    }
    for (const Layout& piece : other.pieces) {
      if (overlap(written.layout, piece) != Overlap::kYes) continue;
      PendingBuffer read(call, other, piece);
      written.check_overlap(read, faults, BufferFault::kOverlapInCall);
    }
  }
}

void verify(const CheckedCall& call, const CallBuffer& buffer, std::span<const CallBuffer> all,
            format::MpiBufferRecord* place) {
  // MPI follows a descriptor's strides, and a partition is the job's until it is ready.
  if (buffer.descriptor.has_gaps || call.arguments.spec.partitions != kAbsent) return;
  FoundFaults faults(call.site);
  const bool is_tangled = buffer.is_written && overlaps_itself(buffer);
  for (const Layout& piece : buffer.pieces) {
    PendingBuffer pending(call, buffer, piece);
    if (buffer.may_be_short) pending.place = place;
    if (is_tangled && &piece == &buffer.pieces.front())
      pending.report(BufferFault::kOverlapsItself, faults);
    pending.is_reported = is_tangled;
    if (buffer.is_written) check_within_call(call, pending, all, faults);
    pending_buffers::add(call, pending);
    if (buffer.may_be_short) receive.if_longer = pending.if_longer;
  }
  if (contents::is_refused() && !told_of_refusal.exchange(true)) {
    faults.add({BufferFault::kUnreadable, BufferDoubt::kNone, kAbsent, false, false, call.site,
                format::kNoIndex, 0, 0});
  }
}

// In a sandbox, new blocks are no longer seen.
void check_not_freed(const CheckedCall& call, const CallBuffer& buffer) {
  if (buffer.block || buffer.frame || contents::is_refused() || !was_freed_block(buffer.low))
    return;
  FoundFaults(call.site).add({BufferFault::kFreed, BufferDoubt::kBeforeCall, buffer.position,
                              buffer.is_written, false, call.site, format::kNoIndex, 0, 0});
}

void job_frees(uintptr_t address) {
  remove_heap_block(address);
  pending_buffers::block_freed(address);
}

HPCDIAG_COLLECTOR kBuffers{.job_allocates = add_heap_block,
                           .job_frees = job_frees,
                           .job_enters_sandbox = contents::give_up};

}  // namespace

void before_call(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  if (verifies()) {
    pending_buffers::enter_call(call);
    if (spec.action == Action::kFreeMemory) {
      const InsideProbe inside;
      pending_buffers::block_freed(call.arguments.buffer(spec.base));
    }
  }
  if (!moves_data(spec) && !lends_memory(spec)) return;
  if (!verifies() && !is_among_first(call.site)) return;
  if (observe(mpi_record().state) != format::MpiState::kRunning) return;
  receive = {};
  const std::span<const CallBuffer> all = buffers_of(call);
  for (const CallBuffer& buffer : all) {
    format::MpiBufferRecord* place = record_place(call.site, buffer);
    if (buffer.may_be_short && spec.status != kAbsent) receive = {call.site, place, {}};
    if (!verifies()) continue;
    check_not_freed(call, buffer);
    if (lends_memory(spec)) continue;
    if (buffer.may_be_short) completions_need_statuses.store(true, std::memory_order_relaxed);
    verify(call, buffer, all, place);
  }
}

void after_call(const CheckedCall& call, int error) {
  if (verifies()) pending_buffers::leave_call(call, error);
  if (receive.site != call.site) return;
  receive.site = format::kNoIndex;
  const StatusView status = error == 0 ? status_of(call.arguments) : StatusView();
  if (!status) return;
  FoundFaults faults(call.site);
  receive.if_longer.confirm(status.bytes(), faults);
  if (receive.place != nullptr) record_arrival(*receive.place, status.bytes());
}

void request_ended(Action action, Handle request, const void* variable, StatusView status) {
  message_order::request_ended(action, request);
  if (!thread_context.in_mpi()) return;
  pending_buffers::end_request({action, request, variable, status, thread_context.mpi_site(),
                                thread_context.mpi_call->frame});
}

}  // namespace hpcdiag::probe::mpi::buffers
