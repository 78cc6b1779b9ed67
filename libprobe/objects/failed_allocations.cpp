#include "libprobe/objects/failed_allocations.hpp"

#include <utility>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/probe_stack.hpp"
#include "libprobe/objects/ulimits.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe {
namespace {

using format::FailedAllocationRecord;

// Printing a traceback takes small blocks and maps files, and that may fail too.
constexpr uint64_t kErrorHandlingNs = 1'000'000'000;
constexpr uint64_t kLargestBlockOfErrorHandling = 1 << 20;

uint64_t mpi_progress() {
  uint64_t calls = 0;
  Table<format::MpiThreadRecord>::for_each(
      [&calls](const format::MpiThreadRecord& thread) { calls += observe(thread.progress); });
  return calls;
}

}  // namespace

void LargestHolders::offer(format::HeldBytes next) {
  for (format::HeldBytes& kept : held) {
    if (next.bytes > kept.bytes) std::swap(next, kept);
  }
}

void FailedAllocations::prepare() {
  const LockedInCall locked(lock_);
  if (record_ != nullptr) return;
  FailedAllocationRecord blank{};
  blank.place = place_;
  record_ = Table<FailedAllocationRecord>::append(blank, format::Evidence::kMemory).record;
}

bool FailedAllocations::follows_from_last(std::string_view function, uint64_t bytes) const {
  return awaits_retry_ && clock_ns() - observe(record_->time_ns) < kErrorHandlingNs &&
         (bytes < kLargestBlockOfErrorHandling ||
          (function == "mmap" && function != record_->function.data()));
}

void FailedAllocations::failed(const char* function, uint64_t bytes) {
  if (follows_from_last(function, bytes)) return;
  prepare();
  on_probe_stack([&] { record(function, bytes); });
}

void FailedAllocations::record(const char* function, uint64_t bytes) {
  FailedAllocationRecord failure{};
  failure.place = place_;
  std::array<char, 256> buffer{};
  failure.ulimits = read_ulimits(Sizes::parse(read_file(kSizesFile, buffer)));
  failure.strict_overcommit = read_file("/proc/sys/vm/overcommit_memory", buffer).starts_with('2');
  failure.stack = current_stack();
  failure.mpi_site = thread_context.mpi_site();
  const std::string_view name = function;
  std::copy_n(name.begin(), std::min(name.size(), failure.function.size() - 1),
              failure.function.begin());
  failure.bytes = bytes;
  failure.mpi_progress = mpi_progress();
  LargestHolders holders;
  find_holders_(holders);
  failure.held = holders.held;
  const uint64_t key = current_stack_key();

  const LockedInCall locked(lock_);
  publish(record_->time_ns, 0);
  *record_ = failure;
  publish(record_->time_ns, clock_ns());
  stack_key_ = key;
  awaits_retry_ = true;
}

void FailedAllocations::check_retry(uint64_t bytes) {
  const uint64_t key = current_stack_key();
  const LockedInCall locked(lock_);
  if (bytes > kLargestBlockOfErrorHandling && !thread_context.in_mpi())
    publish(record_->went_on, 1);
  if (bytes < record_->bytes && key != stack_key_) return;
  publish(record_->recovered, 1);
  awaits_retry_ = false;
}

}  // namespace hpcdiag::probe
