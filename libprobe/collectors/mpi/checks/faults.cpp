#include "libprobe/collectors/mpi/checks/faults.hpp"

#include "libprobe/base/clock.hpp"
#include "libprobe/base/hash_map.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr size_t kMostFaults = 256;  // a rank that has so many fails any gate without the rest

SpinLock faults_lock{LockLevel::kTable};
HashMap<format::MpiFaultRecord*> recorded_faults;

uint64_t key_of(const Fault& fault) {
  const uint64_t what = uint64_t{static_cast<uint16_t>(fault.check)} << 32 |
                        uint64_t{fault.kind} << 16 | uint64_t{fault.parameter} << 8;
  const uint64_t call = fault.site == format::kNoIndex ? hash_text(fault.text) : 1;
  return combine(combine(call, what), std::rotl(uint64_t{fault.site} << 32 | fault.other_site, 1));
}

bool count_again(uint64_t key) {
  format::MpiFaultRecord** known = recorded_faults.find(key);
  if (known != nullptr) __atomic_fetch_add(&(*known)->count, 1, __ATOMIC_RELAXED);
  return known != nullptr;
}

}  // namespace

void record_fault(const Fault& fault) {
  const uint64_t key = key_of(fault);
  if (count_again(key) || recorded_faults.size() >= kMostFaults) return;
  const InsideProbe inside;
  const uint32_t stack = fault.now == Fault::Now::kElsewhere ? format::kNoIndex : current_stack();
  const LockedInCall locked(faults_lock);
  if (count_again(key)) return;
  const format::MpiFaultRecord record{
      .check = fault.check,
      .kind = fault.kind,
      .parameter = fault.parameter,
      .site = fault.site,
      .stack = fault.now == Fault::Now::kInSite ? stack : format::kNoIndex,
      .other_site = fault.other_site,
      .other_stack = fault.now == Fault::Now::kInOther ? stack : fault.other_stack,
      .communicator = fault.communicator,
      .reserved = 0,
      .count = 1,
      .first_ns = clock_ns(),
      .values = fault.values,
      .text = store_text(fault.text)};
  recorded_faults.insert(
      key, Table<format::MpiFaultRecord>::append(record, format::Evidence::kCalls).record);
}

}  // namespace hpcdiag::probe::mpi
