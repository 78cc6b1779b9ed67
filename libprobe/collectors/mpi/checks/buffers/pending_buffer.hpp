// One buffer of an operation that the job has started, and the tests of what happens to it.
#pragma once

#include "libprobe/collectors/mpi/checks/buffers/call_buffers.hpp"
#include "libprobe/collectors/mpi/checks/buffers/watch.hpp"

namespace hpcdiag::probe::mpi {

using format::BufferDoubt;
using format::BufferFault;

// Holds faults until its end, since recording one takes a stack and so may not be under a lock.
class FoundFaults {
 public:
  struct Found {
    BufferFault fault;
    BufferDoubt doubt;
    Position parameter;
    bool is_written;
    bool other_is_written;
    uint32_t site;
    uint32_t other_site;
    int64_t shared_bytes;
    uintptr_t after_instruction;
  };

  // `site` is of the thread's call; kNoIndex inside `free`.
  explicit FoundFaults(uint32_t site) : site_(site) {}
  ~FoundFaults();
  FoundFaults(const FoundFaults&) = delete;
  FoundFaults& operator=(const FoundFaults&) = delete;

  uint32_t site() const { return site_; }
  void add(const Found& found) {
    if (count_ < found_.size()) found_[count_++] = found;
  }

 private:
  uint32_t site_;
  size_t count_ = 0;
  std::array<Found, 8> found_;
};

// What is a fault only if a receive's message is longer than `bytes`.
struct FaultIfLonger {
  uint64_t bytes = 0;  // 0 if there is none
  FoundFaults::Found fault{};

  void confirm(uint64_t arrived, FoundFaults& faults) const {
    if (bytes != 0 && arrived > bytes) faults.add(fault);
  }
};

struct PendingBuffer {
  PendingBuffer() = default;
  PendingBuffer(const CheckedCall& call, const CallBuffer& buffer, const Layout& piece);

  // Takes its checksum, or starts to watch it. `stop` undoes that.
  void start();
  void stop();

  // After a fault, nothing more is said of a buffer.
  void report(BufferFault fault, FoundFaults& faults, uintptr_t after_instruction = 0);
  void check_overlap(PendingBuffer& earlier, FoundFaults& faults, BufferFault fault);
  void check_contents(FoundFaults& faults);
  // `call_frame` is the stack pointer of the thread's caller of MPI.
  void check_scope(uintptr_t call_frame, FoundFaults& faults);
  void check_watch(std::optional<Watch::Touch> (Watch::*look)(), FoundFaults& faults);

  Layout layout;
  const MpiFunction* function = nullptr;
  uint32_t site = format::kNoIndex;
  Position parameter = kAbsent;
  bool is_written = false;
  bool may_be_short = false;
  bool is_reported = false;
  BufferDoubt doubt = BufferDoubt::kNone;
  int target = 0;                       // of a one-sided call
  const Communicator* owner = nullptr;  // the window or file whose calls may end it
  const void* variable = nullptr;       // that its request was written to
  uintptr_t block = 0;                  // the address that would free it
  bool was_freed = false;               // while its persistent request was inactive
  const void* thread = nullptr;         // whose stack holds it
  uintptr_t return_slot = 0;            // of the frame that holds it
  uintptr_t return_address = 0;
  std::optional<uint64_t> checksum;
  uint64_t checked_in = 0;   // the call that last compared it
  uintptr_t changed_at = 0;  // after the instruction that wrote to a send buffer, if that was seen
  Watch* watch = nullptr;
  FaultIfLonger if_longer;
  format::MpiBufferRecord* place = nullptr;
};

}  // namespace hpcdiag::probe::mpi
