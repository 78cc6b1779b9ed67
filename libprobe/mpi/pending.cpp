#include "libprobe/mpi/pending.hpp"

#include "libprobe/core/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

std::array<format::MpiPendingRecord*, 1024> tables;  // the first is unused: no ticket is 0
std::atomic<uint32_t> opened{0};

}  // namespace

bool PendingTable::open() {
  if (opened.load(std::memory_order_relaxed) + 1 >= tables.size()) return false;
  const uint32_t number = ++opened;
  if (number >= tables.size()) return false;
  record_ = Table<format::MpiPendingRecord>::append({}, format::Evidence::kWaits).record;
  first_ticket_ = number * kSlots;
  publish(tables[number], record_);
  return true;
}

uint32_t PendingTable::displace() {
  constexpr uint32_t kRing = kSlots / 2;
  const uint32_t slot = kRing + turn_++ % kRing;
  if (slot == kRing) lowest_free_ = 0;  // other threads may have freed slots
  if (observe(record_->slots[slot].request) != 0) probe::add(record_->displaced, 1);
  return slot;
}

const format::MpiOperation* PendingTable::find(Ticket ticket, uint64_t request) {
  const format::MpiPendingRecord* table = observe(tables[ticket / kSlots]);
  if (table == nullptr) return nullptr;
  const format::MpiOperation& slot = table->slots[ticket % kSlots];
  return observe(slot.request) == request ? &slot : nullptr;
}

void PendingTable::remove_elsewhere(Ticket ticket, uint64_t request) {
  format::MpiPendingRecord* table = observe(tables[ticket / kSlots]);
  if (table == nullptr) return;
  __atomic_compare_exchange_n(&table->slots[ticket % kSlots].request, &request, 0, false,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

}  // namespace hpcdiag::probe::mpi
