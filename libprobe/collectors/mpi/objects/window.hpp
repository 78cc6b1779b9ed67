// What the checks of one-sided calls know of a window: see checks/windows.hpp.
#pragma once

#include "libprobe/collectors/mpi/objects/communicator.hpp"
#include "libprobe/format/mpi_windows.hpp"

namespace hpcdiag::probe::mpi {

// A Window is never deallocated. Some time after MPI_Win_free it is reused, with its records.
struct Window {
  // The bits of the epochs in which a target may be accessed.
  enum Epoch : uint8_t { kLocked = 1, kStarted = 2, kFenced = 4, kAnyEpoch = 7 };
  static constexpr uint32_t kNoSite = format::kNoIndex;
  static constexpr size_t kMostReaches = 32;

  struct Target {
    // The bytes that accesses have reached, if its displacement unit is this rank's.
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
    format::MpiReachRecord* reach = nullptr;
    uint32_t lock_site = kNoSite;
    uint32_t starts = 0;  // this rank's MPI_Win_start calls that named it
    uint32_t posts = 0;   // likewise; counted under --verify
    uint8_t epoch = 0;
    bool is_exclusive = false;
  };

  // Each site is that of the call that opened an epoch, while it is open.
  struct Epochs {
    uint8_t of_all = 0;    // kFenced only from the epoch's first access
    bool is_known = true;  // false after a fault or a failed call, when `of_all` has every bit
    uint32_t locks = 0;    // of single targets
    uint32_t fence = kNoSite;
    uint32_t first_access = kNoSite;  // since that fence
    uint32_t lock_all = kNoSite;
    uint32_t start = kNoSite;
    uint32_t post = kNoSite;
    uint32_t latest_end = kNoSite;  // the call that ended an access epoch
    uint32_t posts = 0;
  };

  // The members of a group, as ranks in the window.
  struct Group {
    Handle handle = 0;
    uint64_t groups_freed = 0;  // when it was translated
    Array<int> ranks;
    int size = 0;

    std::span<int> members() const { return {ranks.begin(), static_cast<size_t>(size)}; }
  };

  struct Memory {
    uintptr_t base = 0;
    uintptr_t frame = 0;  // the stack pointer at creation, if `base` is in the main thread's stack
    bool is_mpis = false;
    bool is_shared = false;
    bool is_gone = false;
  };

  // Under --verify, of the epoch since the latest fence.
  struct Watch {
    uint64_t contacts = 0;  // the process's count at the fence, and its accesses to this window
    size_t copied = 0;      // bytes in `copy`
    format::MpiAccessRecord message{};  // the latest blocking receive into its memory
    uint64_t contacts_at_message = 0;
  };

  bool is_dynamic() const { return (record->flags & format::MpiWindowRecord::kDynamic) != 0; }
  bool has_rank(int rank) const { return static_cast<uint32_t>(rank) < size; }
  uint8_t epoch_of(int target) const { return epochs.of_all | targets[target].epoch; }

  Target* targets = nullptr;
  uint32_t size = 0;
  Epochs epochs;
  bool threads_may_race = false;
  int64_t displacement_unit = 1;
  Communicator* members = nullptr;  // null once it is freed
  format::MpiWindowRecord* record = nullptr;
  uint32_t index = format::kNoIndex;
  uint64_t shape = 0;  // once it is freed: a hash of its site, size and reach
  std::array<format::MpiReachRecord*, kMostReaches> reaches{};
  uint32_t used_reaches = 0;
  Group started;
  Group posted;
  Memory memory;
  Watch watch;
  Array<uint8_t> copy;  // of the start of its memory
  Window* next_retired = nullptr;
};

// What was checked of a one-sided call, and holds for each that fits its entry in the call-site
// cache and has the same target datatype.
struct CheckedAccess {
  Window* window = nullptr;
  uint32_t targets = 0;  // 0 until the rest is set
  Word target_type = 0;
  int64_t origin_bytes = 0;  // of one element, as is the next
  int64_t target_bytes = 0;
  int64_t extent = 0;
  int64_t first = 0;  // n elements lie between `first` and `last + n * extent`
  int64_t last = 0;
};

}  // namespace hpcdiag::probe::mpi
