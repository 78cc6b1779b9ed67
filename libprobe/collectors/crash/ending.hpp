// Writes the process's EndingRecord. All of this is safe in a signal handler, on the probe's stack.
#pragma once

#include <string_view>

#include "libprobe/format/ending.hpp"
#include "libprobe/stacks/unwind.hpp"

namespace hpcdiag::probe::crash {

inline constexpr size_t kLongestMessage = 1024;

// Null until signals are watched, in a child that shares its memory, and in a command's sandbox.
format::EndingRecord* ending_record();

// The user did not name the process, and it has used no MPI, OpenMP or CUDA.
bool is_script_command();

// kNoIndex outside MPI, and in a callback of the job's.
uint32_t current_mpi_site();

// The calling thread's turn to write the first failure. Threads often fail together, and the
// process must not die before one of them has finished.
class Ending {
 public:
  // `may_lock` is false if the failure interrupted the probe.
  Ending(format::EndingKind kind, bool may_lock);
  ~Ending();
  Ending(const Ending&) = delete;
  Ending& operator=(const Ending&) = delete;

  // False if an earlier failure is recorded.
  explicit operator bool() const { return record_ != nullptr; }
  format::EndingRecord* operator->() const { return record_; }

  // Makes the members that are set so far visible. Call it before anything that could fail.
  void commit();
  void set_stack(const Interrupted& at);
  void set_own_stack();
  void set_text(format::EndingText kind, std::string_view text, std::string_view type = {});

 private:
  format::EndingKind kind_;
  bool may_lock_;
  bool has_turn_ = false;
  format::EndingRecord* record_ = nullptr;
};

// A copy of the C string at an address that may be wrong.
std::string_view read_text(uintptr_t address, std::span<char> buffer);

}  // namespace hpcdiag::probe::crash
