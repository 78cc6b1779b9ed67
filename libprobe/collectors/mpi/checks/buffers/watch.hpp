// Finds the job touching a buffer that MPI is to write, without changing or protecting it.
#pragma once

#include <bitset>
#include <optional>

#include "libprobe/collectors/mpi/checks/blocks.hpp"

struct perf_event_mmap_page;

namespace hpcdiag::probe::mpi {

// One of the processor's four breakpoints, on one byte and for the calling thread. It raises no
// signal: the kernel lists the instructions that it stopped.
class Breakpoint {
 public:
  bool open(uintptr_t address, bool with_reads);
  void close();

  // Takes all hits so far. Returns the address after the first that is in `library`, or 0.
  uintptr_t take_hits(const char* library);

 private:
  perf_event_mmap_page* ring_ = nullptr;
};

// Two means. Breakpoints see the job's own code touch the first byte. And since a receive writes
// each byte once, one that changes twice was written by the job too.
class Watch {
 public:
  struct Touch {
    bool wrote;
    uintptr_t after_instruction;  // 0 if it is unknown
    uint64_t offset = 0;          // in the buffer
  };

  // `caller` is the code that started the operation, or null for no breakpoints.
  void begin(const Layout& layout, const void* caller, bool is_written_once);
  // For a buffer that MPI only reads. `caller` may not be null.
  void begin_for_writes(const Layout& layout, const void* caller);
  void end();

  // These are called as a thread enters an MPI call, and as it leaves one.
  std::optional<Touch> before_call();
  std::optional<Touch> after_call();

  bool is_in_use() const { return looks_left_ != 0; }
  bool has_expired() const { return looks_left_ == 1; }

 private:
  static constexpr size_t kEndBytes = 256;  // are compared at each end
  using Copy = std::array<std::byte, 2 * kEndBytes>;

  bool copy_into(Copy& copy) const;
  std::optional<Touch> compare();
  bool is_own_thread() const;
  uint64_t first_word() const;

  uintptr_t start_ = 0;
  size_t bytes_ = 0;       // 0 if they are not compared
  size_t word_bytes_ = 0;  // 0 without breakpoints
  uint64_t word_ = 0;      // the first, as the thread left MPI
  Copy copy_{};
  std::bitset<2 * kEndBytes> changed_;
  Breakpoint writes_;
  Breakpoint accesses_;
  const char* library_ = nullptr;
  const void* thread_ = nullptr;
  uint64_t progress_ = 0;  // these are the thread's, in its latest call that was seen
  uint64_t polls_ = 0;
  uint32_t looks_left_ = 0;
};

}  // namespace hpcdiag::probe::mpi
