#include "libprobe/collectors/mpi/checks/buffers/watch.hpp"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "libprobe/base/locks.hpp"
#include "libprobe/collectors/mpi/checks/buffers/contents.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/stacks/unwind.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr uint32_t kMostLooks = 128;  // some receives are pending for the whole run
// The kernel may take 20 ms to start its first event, and again after a second without any.
constexpr int kMostBreakpoints = 512;
// Each hit costs microseconds, and a loop may read the byte all the time.
constexpr long kMostHits = 256;

int breakpoints_left = kMostBreakpoints;

size_t ring_bytes() {
  return 2 * static_cast<size_t>(getpagesize());
}

}  // namespace

// The mapping keeps the event, so the job never sees a descriptor of ours.
bool Breakpoint::open(uintptr_t address, bool with_reads) {
  if (breakpoints_left <= 0 || contents::is_refused()) return false;
  --breakpoints_left;
  perf_event_attr event{};
  event.type = PERF_TYPE_BREAKPOINT;
  event.size = sizeof event;
  event.bp_type = with_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
  event.bp_addr = address;
  event.bp_len = HW_BREAKPOINT_LEN_1;
  event.sample_period = 1;
  event.sample_type = PERF_SAMPLE_IP;
  event.disabled = 1;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  const long opened = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (opened < 0) {
    breakpoints_left = errno == ENOSPC ? breakpoints_left + 1 : 0;
    return false;
  }
  const long mapped =
      syscall(SYS_mmap, nullptr, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, opened, 0L);
  syscall(SYS_ioctl, opened, PERF_EVENT_IOC_REFRESH, kMostHits);  // enables it for so many
  syscall(SYS_close, opened);
  ring_ = mapped == -1 ? nullptr : reinterpret_cast<perf_event_mmap_page*>(mapped);
  return ring_ != nullptr;
}

void Breakpoint::close() {
  if (ring_ != nullptr) unmap(std::exchange(ring_, nullptr), ring_bytes());
}

uintptr_t Breakpoint::take_hits(const char* library) {
  if (ring_ == nullptr) return 0;
  const size_t size = ring_bytes() / 2;
  const auto* data = reinterpret_cast<const std::byte*>(ring_) + size;
  const uint64_t head = observe(ring_->data_head);
  uintptr_t found = 0;
  for (uint64_t at = ring_->data_tail; at < head && found == 0 && library != nullptr;) {
    const auto& header = *reinterpret_cast<const perf_event_header*>(data + at % size);
    const auto after = *reinterpret_cast<const uintptr_t*>(data + (at + sizeof header) % size);
    if (header.type == PERF_RECORD_SAMPLE &&
        library_name(reinterpret_cast<const void*>(after)).data() == library) {
      found = after;
    }
    at += std::max<size_t>(header.size, sizeof header);
  }
  publish(ring_->data_tail, head);
  return found;
}

void Watch::begin(const Layout& layout, const void* caller, bool is_written_once) {
  const Blocks first = layout.part(0);
  *this = {};
  start_ = first.start;
  bytes_ = is_written_once ? first.bytes : 0;
  if (!copy_into(copy_)) bytes_ = 0;
  looks_left_ = kMostLooks;
  thread_ = &thread_context;
  // Finding an instruction's library must not take the loader's lock. And only on x86 does a
  // breakpoint let the instruction finish by itself.
  if (caller == nullptr || !kCanUnwindInterrupted) return;
  library_ = library_name(caller).data();
  if (!writes_.open(start_, false)) return;
  accesses_.open(start_, true);
  word_bytes_ = std::min<size_t>(first.bytes, sizeof word_);
}

void Watch::begin_for_writes(const Layout& layout, const void* caller) {
  begin(layout, nullptr, false);
  library_ = library_name(caller).data();
  if (writes_.open(start_, false))
    word_bytes_ = std::min<size_t>(layout.part(0).bytes, sizeof word_);
}

void Watch::end() {
  writes_.close();
  accesses_.close();
  looks_left_ = 0;
}

// Only code beside the call counts, and only if MPI cannot have run since the last look: its
// copies go through other libraries, or through a memcpy that the program defines.
std::optional<Watch::Touch> Watch::before_call() {
  if (is_own_thread()) {
    const format::MpiThreadRecord& thread = *thread_context.mpi_record;
    const bool missed_no_call = thread.polls == 0
                                    ? thread.progress == progress_ + 1
                                    : thread.progress == progress_ && thread.polls == polls_ + 1;
    const char* library = missed_no_call ? library_ : nullptr;
    const uintptr_t write = writes_.take_hits(library);
    const uintptr_t access = accesses_.take_hits(library);
    // Some processors stop at a vector store that masks the byte out.
    if (write != 0 && first_word() != word_) return Touch{true, write};
    if (std::optional<Touch> touch = compare()) return touch;
    if (write == 0 && access == 0) return std::nullopt;
    return Touch{false, write != 0 ? write : access};
  }
  return compare();
}

std::optional<Watch::Touch> Watch::after_call() {
  if (is_own_thread()) {
    writes_.take_hits(nullptr);
    accesses_.take_hits(nullptr);
    word_ = first_word();
    progress_ = thread_context.mpi_record->progress;
    polls_ = thread_context.mpi_record->polls;
  }
  return compare();
}

bool Watch::is_own_thread() const {
  return thread_ == &thread_context && thread_context.mpi_record != nullptr;
}

uint64_t Watch::first_word() const {
  uint64_t word = 0;
  if (word_bytes_ != 0)
    contents::read(start_, std::as_writable_bytes(std::span(&word, 1)).first(word_bytes_));
  return word;
}

bool Watch::copy_into(Copy& copy) const {
  const std::span<std::byte> all(copy);
  if (bytes_ <= all.size()) return bytes_ != 0 && contents::read(start_, all.first(bytes_));
  return contents::read(start_, all.first(kEndBytes)) &&
         contents::read(start_ + bytes_ - kEndBytes, all.last(kEndBytes));
}

std::optional<Watch::Touch> Watch::compare() {
  if (looks_left_ > 1) --looks_left_;
  Copy now{};
  if (!copy_into(now) || now == copy_) return std::nullopt;
  for (size_t at = 0; at < now.size(); ++at) {
    if (now[at] == copy_[at]) continue;
    if (changed_[at])
      return Touch{true, 0, at < kEndBytes || bytes_ <= now.size() ? at : bytes_ - now.size() + at};
    changed_[at] = true;
  }
  copy_ = now;
  return std::nullopt;
}

}  // namespace hpcdiag::probe::mpi
