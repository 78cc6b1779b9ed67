// Shows a thread's unfinished nonblocking operations in the capture, for the diagnosis of hangs.
#pragma once

#include <algorithm>

#include "libprobe/core/locks.hpp"
#include "libprobe/format/mpi.hpp"

namespace hpcdiag::probe::mpi {

class PendingTable {
 public:
  using Ticket = uint32_t;  // a table's number and a slot, in less than 24 bits; 0 is none

  // Takes the lowest free slot. With none, the upper half turns into a ring, so that both the
  // oldest operations and the newest are there.
  Ticket add(uint64_t request, const format::MpiOperation& operation) {
    if (record_ == nullptr && !open()) [[unlikely]]
      return 0;
    uint32_t slot = lowest_free_;
    while (slot < kSlots && observe(record_->slots[slot].request) != 0) ++slot;
    lowest_free_ = std::min(slot + 1, kSlots);
    if (slot == kSlots) [[unlikely]]
      slot = displace();
    format::MpiOperation& taken = record_->slots[slot];
    taken = operation;
    publish(taken.request, request);
    return first_ticket_ + slot;
  }

  // Null if it has lost its slot.
  static const format::MpiOperation* find(Ticket ticket, uint64_t request);

  // The ticket may be another thread's.
  void remove(Ticket ticket, uint64_t request) {
    const uint32_t slot = ticket - first_ticket_;
    if (slot >= kSlots || record_ == nullptr) [[unlikely]]
      return remove_elsewhere(ticket, request);
    if (record_->slots[slot].request != request) return;
    publish(record_->slots[slot].request, 0);
    lowest_free_ = std::min(lowest_free_, slot);
  }

 private:
  static constexpr uint32_t kSlots = format::MpiPendingRecord::kSlots;

  bool open();
  uint32_t displace();
  static void remove_elsewhere(Ticket ticket, uint64_t request);

  format::MpiPendingRecord* record_ = nullptr;
  Ticket first_ticket_ = 0;
  uint32_t lowest_free_ = 0;
  uint32_t turn_ = 0;
};

}  // namespace hpcdiag::probe::mpi
