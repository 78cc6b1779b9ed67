#include "libprobe/collectors/mpi/checks/buffers/pending_buffer.hpp"

#include <bit>
#include <utility>

#include "libprobe/collectors/mpi/checks/buffers/contents.hpp"
#include "libprobe/collectors/mpi/checks/faults.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/stacks/stacks.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr uint64_t kFirstWatchedCalls = 4;  // of a site; then each that is a power of two
constexpr uint64_t kFirstWithBreakpoints = 2;

std::array<Watch, 8> watches;
Watch send_watch;  // only one, since receives have more need of the breakpoints
HashMap<uint64_t> calls_by_site;

// The return address into the code that made the thread's call.
const void* caller_of_mpi() {
  return reinterpret_cast<void* const*>(thread_context.mpi_call->frame)[-1];
}

Watch* watch_if_due(const PendingBuffer& buffer) {
  const uint64_t key = uint64_t{buffer.site} + 1;
  if (calls_by_site.find(key) == nullptr && !calls_by_site.insert(key, 0)) return nullptr;
  const auto unused = std::ranges::find(watches, false, &Watch::is_in_use);
  if (unused == watches.end() || !thread_context.in_mpi()) return nullptr;
  const uint64_t calls = ++*calls_by_site.find(key);
  if (calls > kFirstWatchedCalls && !std::has_single_bit(calls)) return nullptr;
  // A collective may keep partial results in its buffer.
  const CallCategory category = buffer.function->category;
  const bool with_breakpoints = kCanUnwindInterrupted && calls <= kFirstWithBreakpoints;
  unused->begin(buffer.layout, with_breakpoints ? caller_of_mpi() : nullptr,
                category == CallCategory::kPointToPoint || category == CallCategory::kOneSided);
  return &*unused;
}

// It finds no fault, but gives the line of a change that the checksum finds.
Watch* watch_first_send(const PendingBuffer& buffer) {
  const uint64_t key = uint64_t{1} << 32 | buffer.site;
  if (!kCanUnwindInterrupted || send_watch.is_in_use() || !thread_context.in_mpi() ||
      calls_by_site.find(key) != nullptr || !calls_by_site.insert(key, 1)) {
    return nullptr;
  }
  send_watch.begin_for_writes(buffer.layout, caller_of_mpi());
  return &send_watch;
}

uint64_t current_call() {
  const format::MpiThreadRecord* thread = thread_context.mpi_record;
  if (thread == nullptr) return 0;
  return combine(combine(reinterpret_cast<uintptr_t>(thread), thread->progress << 1),
                 thread->polls << 1);
}

}  // namespace

FoundFaults::~FoundFaults() {
  for (const Found& found : std::span(found_.data(), count_)) {
    Fault fault{.check = format::MpiCheck::kBufferInUse,
                .kind = format::buffer_fault_kind(found.fault, found.doubt),
                .site = found.site,
                .parameter = found.parameter,
                .other_site = found.other_site,
                .now = Fault::Now::kElsewhere,
                .values = {found.is_written, found.other_is_written, found.shared_bytes}};
    if (found.after_instruction != 0) {
      const InsideProbe inside;
      auto* address = reinterpret_cast<void*>(found.after_instruction);
      fault.other_site = format::kNoIndex;
      fault.other_stack = store_stack({&address, 1});
    } else if (found.site == site_ || found.other_site == site_) {
      fault.now = found.site == site_ ? Fault::Now::kInSite : Fault::Now::kInOther;
    }
    record_fault(fault);
  }
}

PendingBuffer::PendingBuffer(const CheckedCall& call, const CallBuffer& buffer, const Layout& piece)
    : layout(piece),
      function(&call.arguments.spec),
      site(call.site),
      parameter(buffer.position),
      is_written(buffer.is_written),
      may_be_short(buffer.may_be_short && piece.is_contiguous()),
      target(call.arguments.integer_or_0(function->target)),
      block(buffer.block ? buffer.block.start : buffer.low) {
  if (!buffer.frame.is_on_thread_stack) return;
  thread = &thread_context;
  return_slot = buffer.frame.end - sizeof(uintptr_t);
  return_address = *reinterpret_cast<const uintptr_t*>(return_slot);
}

void PendingBuffer::start() {
  if (is_reported || !layout.is_exact()) return;
  if (!is_written) {
    if (contents::is_due(site, layout)) checksum = contents::checksum(layout);
    changed_at = 0;
    if (checksum) watch = watch_first_send(*this);
  } else if (if_longer.bytes == 0) {
    watch = watch_if_due(*this);
  }
}

void PendingBuffer::stop() {
  checksum.reset();
  if (watch != nullptr) std::exchange(watch, nullptr)->end();
}

void PendingBuffer::report(BufferFault fault, FoundFaults& faults, uintptr_t after_instruction) {
  if (!std::exchange(is_reported, true)) {
    faults.add(
        {fault, doubt, parameter, is_written, false, site, faults.site(), 0, after_instruction});
  }
  stop();
}

void PendingBuffer::check_overlap(PendingBuffer& earlier, FoundFaults& faults, BufferFault fault) {
  if (earlier.doubt == BufferDoubt::kSharedHandle) return;
  // Sends may share a buffer. It is often refilled between them, though.
  if (!is_written && !earlier.is_written) {
    if (earlier.layout == layout) earlier.check_contents(faults);
    return;
  }
  if (earlier.is_reported || overlap(layout, earlier.layout) != Overlap::kYes) return;
  const int64_t from = std::max(layout.low(), earlier.layout.low());
  const bool are_contiguous = layout.is_contiguous() && earlier.layout.is_contiguous();
  FoundFaults::Found found{
      fault,
      earlier.doubt,
      parameter,
      is_written,
      earlier.is_written,
      site,
      earlier.site,
      are_contiguous ? std::min(layout.high(), earlier.layout.high()) - from : 0,
      0};
  PendingBuffer& lower = layout.low() < from ? *this : earlier;
  if (lower.may_be_short && lower.layout.low() < from) {
    const auto bytes = static_cast<uint64_t>(from - lower.layout.low());
    if (lower.if_longer.bytes == 0 || bytes < lower.if_longer.bytes)
      lower.if_longer = {bytes, found};
    found.doubt = BufferDoubt::kShortMessage;
  } else {
    is_reported = earlier.is_reported = true;
  }
  earlier.stop();
  faults.add(found);
}

// The job does not run during a call, so once in each is enough.
void PendingBuffer::check_contents(FoundFaults& faults) {
  const uint64_t call = checksum ? current_call() : 0;
  if (!checksum || std::exchange(checked_in, call) == call) return;
  const std::optional<uint64_t> now = contents::checksum(layout);
  if (now != checksum && !contents::is_refused())
    report(now ? BufferFault::kChanged : BufferFault::kFreed, faults, now ? changed_at : 0);
}

// The frame is gone if the stack pointer has passed it, or if another's return address is there.
void PendingBuffer::check_scope(uintptr_t call_frame, FoundFaults& faults) {
  if (thread != &thread_context || is_reported) return;
  const bool is_passed = call_frame > return_slot;
  if (is_passed ? frame_holding(call_frame).is_on_thread_stack
                : *reinterpret_cast<const uintptr_t*>(return_slot) != return_address) {
    report(BufferFault::kOutOfScope, faults);
  }
}

void PendingBuffer::check_watch(std::optional<Watch::Touch> (Watch::*look)(), FoundFaults& faults) {
  if (watch == nullptr) return;
  const std::optional<Watch::Touch> touch = (watch->*look)();
  if (!is_written) {
    if (touch && touch->wrote) changed_at = touch->after_instruction;
    if (touch || watch->has_expired()) std::exchange(watch, nullptr)->end();
    return;
  }
  if (touch) {
    const FoundFaults::Found found{touch->wrote ? BufferFault::kWritten : BufferFault::kRead,
                                   doubt,
                                   parameter,
                                   true,
                                   false,
                                   site,
                                   faults.site(),
                                   0,
                                   touch->after_instruction};
    if (touch->wrote && may_be_short && touch->offset != 0) {
      if_longer = {touch->offset, found};
      return stop();
    }
    if (touch->wrote) return report(found.fault, faults, found.after_instruction);
    faults.add(found);  // only a warning, which must not hide a later fault
  }
  if (watch->has_expired()) stop();
}

}  // namespace hpcdiag::probe::mpi
