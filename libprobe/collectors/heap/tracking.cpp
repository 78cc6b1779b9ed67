#include "libprobe/collectors/heap/tracking.hpp"

#include <cstdlib>
#include <optional>

#include "libprobe/collectors/heap/allocator.hpp"
#include "libprobe/collectors/heap/mappings.hpp"
#include "libprobe/collectors/heap/sites.hpp"
#include "libprobe/format/heap.hpp"
#include "libprobe/format/mpi.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::heap {
namespace {

using format::HeapMode;

// Without --heap: smaller mappings are left out. CPython's arenas have this size or more.
constexpr size_t kLeastMappedBytes = 256 << 10;

// Empty without --heap: sampling is then sparse, and serves to say who held the memory that ran
// out.
std::optional<HeapMode> mode;
// The job may have forbidden the system calls that a new stack takes.
HPCDIAG_INHERITED std::atomic<bool> in_sandbox{false};
constinit FailedAllocations failures(format::MemoryPlace::kHost, find_holders);
HPCDIAG_INHERITED const char* why_not_tracked = nullptr;

// Set while this thread changes the tables, so that a signal handler's malloc does not re-enter
// them.
HPCDIAG_THREAD_LOCAL bool busy = false;

class Busy {
 public:
  Busy() {
    busy = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  ~Busy() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    busy = false;
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
};

bool tracks_ends() {
  return tracks_blocks() && !busy;
}

bool may_call_kernel() {
  return mode || !in_sandbox;
}

// What libc allocates for the probe is not the job's.
bool tracks_beginnings() {
  return tracks_ends() && !InsideProbe::active() && may_call_kernel();
}

// Not from inside the probe, where the hook's own collector may hold its lock.
template <class Hook, class... Size>
void report(Hook Collector::*hook, const void* address, Size... size) {
  if (!reports_blocks || InsideProbe::active()) return;
  const InsideProbe inside;
  run_hooks(hook, reinterpret_cast<uintptr_t>(address), size...);
}

Amount amount_of(Block block) {
  const uint64_t weight = block.weight();
  if (weight == block.size) return {weight, 1, 0};
  return {weight, (weight + block.size / 2) / block.size, weight * (weight - block.size)};
}

void count_end(Block block) {
  if (!block) return;
  count_released(block.site, amount_of(block));
  if (mode == HeapMode::kSampled) count_ended(block.size, block.weight());
}

void store_block(const void* address, Block block) {
  if (mode == HeapMode::kSampled) count_begun(block.size, block.weight());
  count_end(add_block(address, block));
}

void look_at_allocator() {
  if (has_sanitizer()) {
    why_not_tracked =
        "--heap saw nothing, because a sanitizer follows this program's memory. Use a build "
        "without it";
  } else if (has_own_malloc()) {
    why_not_tracked =
        "--heap saw nothing, because the program defines malloc itself. Link its allocator as a "
        "shared library";
  }
  can_track = why_not_tracked == nullptr;
}

void start() {
  const char* wanted = std::getenv(format::kHeapVariable);
  const char* verify = std::getenv(format::kVerifyVariable);
  reports_blocks = can_track && verify != nullptr && std::string_view(verify) == "1";
  failures.prepare();
  if (wanted == nullptr || *wanted == '\0') return;
  mode = std::string_view(wanted) == "exact" ? HeapMode::kExact : HeapMode::kSampled;
  if (!can_track) {
    mode = HeapMode::kUntracked;
    note(format::Evidence::kHeap, why_not_tracked);
  }
  record_small_sites();
  Table<format::HeapRecord>::append({*mode, 0}, format::Evidence::kHeap);
}

void sample() {
  if (mode && can_track) sample_sites();
}

HPCDIAG_COLLECTOR kHeap{.load = look_at_allocator,
                        .start = start,
                        .sample = sample,
                        .job_enters_sandbox = [] { in_sandbox = true; },
                        .is_in_call = [] { return busy; }};

}  // namespace

HPCDIAG_INHERITED bool can_track = false;
bool reports_blocks = false;

void begin_block(const void* address, size_t size, const uintptr_t* frame) {
  if (size == 0 || !tracks_beginnings()) return;
  const Busy scope;
  report(&Collector::job_allocates, address, size);
  const uint64_t weight = mode == HeapMode::kExact ? size : weigh(size, !mode);
  if (weight == 0) return;
  failures.succeeded(size);
  prefetch_block(address);
  Block block = Block::of(size, weight, 0);
  block.site = count_allocated_here(amount_of(block), frame);
  store_block(address, block);
}

void note_failure(const char* function, size_t size) {
  // realloc to no bytes frees, and an alignment may be invalid.
  if (size == 0 || errno == EINVAL || !tracks_beginnings()) return;
  const Busy scope;
  failures.failed(function, size);
}

Block end_block(const void* address) {
  if (address == nullptr || !tracks_ends()) return {};
  const Busy scope;
  report(&Collector::job_frees, address);
  if (!may_be_tracked(address)) return {};
  const Block block = remove_block(address);
  count_end(block);
  return block;
}

void restore_block(const void* address, Block block) {
  if (!block) return;
  const Busy scope;
  count_restored(block.site, amount_of(block));
  store_block(address, block);
}

// mmap has no lock of its own. So handlers jump out of it, and a garbage collector calls it while
// its signal holds the other threads wherever they were.
void begin_mapping(const void* address, size_t bytes) {
  if (!tracks_beginnings() || (!mode && bytes < kLeastMappedBytes)) return;
  const SignalsBlocked blocked;
  const Busy scope;
  failures.succeeded(bytes);
  add_mapping(address, bytes);
}

bool end_mappings(const void* address, size_t bytes) {
  if (!tracks_ends() || !may_call_kernel()) return false;
  const SignalsBlocked blocked;
  const Busy scope;
  return remove_mappings(address, bytes);
}

}  // namespace hpcdiag::probe::heap
