#include "libprobe/collectors/mpi/hangs/other_threads.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "libprobe/base/blocked_call.hpp"
#include "libprobe/base/clock.hpp"
#include "libprobe/base/folder.hpp"
#include "libprobe/base/locks.hpp"
#include "libprobe/process/sampler.hpp"

namespace hpcdiag::probe::mpi {
namespace {

template <size_t kCapacity>
class ThreadSet {
 public:
  bool add(uint32_t tid) {
    if (size_ == kCapacity) return false;
    tids_[size_] = tid;
    publish(size_, size_ + 1);
    return true;
  }
  bool contains(uint32_t tid) const {
    const auto end = tids_.begin() + observe(size_);
    return std::find(tids_.begin(), end, tid) != end;
  }

 private:
  std::array<uint32_t, kCapacity> tids_{};
  size_t size_ = 0;
};

ThreadSet<1024> earlier_threads;
ThreadSet<64> library_threads;
bool knows_earlier_threads = false;

// Whether the predicate holds for every thread of the process. False if they cannot be listed.
template <class Predicate>
bool all_threads(Predicate holds) {
  return all_entries(File("/proc/self/task", O_RDONLY | O_DIRECTORY), [&](std::string_view name) {
    return holds(static_cast<uint32_t>(take_number(name)));
  });
}

std::string_view read_thread_file(uint32_t tid, const char* name, std::span<char> buffer) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%u/%s", tid, name);
  return read_file(path.data(), buffer);
}

// Also true if /proc/self/pagemap cannot be read.
bool is_in_shared_memory(uint64_t address) {
  constexpr uint64_t kSharedPage = uint64_t{1} << 61;
  const File pages("/proc/self/pagemap", O_RDONLY);
  uint64_t entry = kSharedPage;
  syscall(SYS_pread64, pages.descriptor(), &entry, sizeof entry,
          address / getpagesize() * sizeof entry);
  return (entry & kSharedPage) != 0;
}

std::optional<BlockedCall> blocked_call(uint32_t tid) {
  std::array<char, 256> buffer{};
  return BlockedCall::parse(read_thread_file(tid, "syscall", buffer));
}

// Whether the thread is blocked, with no timeout, on a futex that no other process can wake.
bool waits_for_own_threads(uint32_t tid) {
  const std::optional<BlockedCall> call = blocked_call(tid);
  if (!call || call->number != SYS_futex) return false;
  const uint64_t address = call->arguments[0];
  const uint64_t operation = call->arguments[1];
  const uint64_t timeout = call->arguments[3];
  return timeout == 0 && ((operation & FUTEX_PRIVATE_FLAG) != 0 || !is_in_shared_memory(address));
}

bool belongs_to_cuda_driver(uint32_t tid) {
  std::array<char, 32> buffer{};
  const std::string_view name = read_thread_file(tid, "comm", buffer);
  return name.starts_with("cuda-EvtHandlr") || name.starts_with("cuda0");
}

}  // namespace

void before_library_starts_threads() {
  const InsideProbe inside;
  knows_earlier_threads = all_threads([](uint32_t tid) { return earlier_threads.add(tid); });
}

void after_library_started_threads() {
  if (!knows_earlier_threads) return;
  knows_earlier_threads = false;
  const InsideProbe inside;
  all_threads(
      [](uint32_t tid) { return earlier_threads.contains(tid) || library_threads.add(tid); });
}

bool another_thread_may_act(std::span<const uint32_t> waiting) {
  return !all_threads([waiting](uint32_t tid) {
    return std::find(waiting.begin(), waiting.end(), tid) != waiting.end() ||
           tid == static_cast<uint32_t>(sampler_thread_id()) || library_threads.contains(tid) ||
           waits_for_own_threads(tid) || belongs_to_cuda_driver(tid);
  });
}

// The kernel adds to read_bytes and write_bytes during a long call, and to the others after it.
bool works_on_files(uint32_t tid, uint64_t& moved_bytes) {
  std::array<char, 512> buffer{};
  uint64_t bytes = 0;
  for (std::string_view lines = read_thread_file(tid, "io", buffer); !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (!line.starts_with("sysc")) bytes += take_number(line);
  }
  const std::optional<BlockedCall> call = blocked_call(tid);
  return std::exchange(moved_bytes, bytes) != bytes ||
         (call && (call->descriptor() || call->path() != 0));
}

uint64_t sleeps_of(uint32_t tid) {
  std::array<char, 8192> buffer{};
  std::string_view status = read_thread_file(tid, "status", buffer);
  status.remove_prefix(std::min(status.find("\nvoluntary_ctxt_switches"), status.size()));
  return take_number(status);
}

}  // namespace hpcdiag::probe::mpi
