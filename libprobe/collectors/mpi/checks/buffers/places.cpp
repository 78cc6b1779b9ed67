#include "libprobe/collectors/mpi/checks/buffers/places.hpp"

#include <utility>

#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using Record = format::MpiBufferRecord;
using Storage = Record::Storage;

struct Limits {
  uint32_t of_site;  // for each of its buffers
  size_t in_all;
};
constexpr Limits kDefaultLimits{3, 40};
constexpr Limits kVerifyLimits{32, 2048};
constexpr uint32_t kSpareForOverruns = 4;  // of a heap block, past those limits

struct SiteState {
  uint32_t places = 0;
  // Past the limit, this follows the buffer that ends highest: a loop overruns in its last round.
  Record* highest = nullptr;
  uintptr_t highest_end = 0;
};

SpinLock lock{LockLevel::kTable};
HashMap<Record*> by_place;
HashMap<SiteState*> by_site;
size_t records = 0;

// Pieces that lie far apart may be in separate variables, so the reach ends at a wide gap.
Record describe(uint32_t site, const CallBuffer& buffer, const Datatype& type) {
  Record record{};
  int64_t high = buffer.pieces.front().high();
  for (const Layout& piece : buffer.pieces) {
    if (piece.low() - high > piece.high() - piece.low()) break;
    high = std::max(high, piece.high());
    if (type.extent > 0)
      record.bytes +=
          ((piece.high() - piece.low() - type.true_extent) / type.extent + 1) * type.bytes;
  }
  record.site = site;
  record.parameter = buffer.position;
  record.signature = type.signature_index;
  record.named = type.named;
  record.lead = static_cast<int64_t>(buffer.low - buffer.address);
  record.reach = high - buffer.low;
  record.element_reach = type.true_extent;
  record.described = buffer.descriptor.type;
  record.described_element_bytes = buffer.descriptor.element_bytes;
  record.described_bytes = buffer.descriptor.bytes;
  if (buffer.is_written) record.flags |= Record::kIsWritten;
  if (buffer.may_be_short) record.flags |= Record::kMayBeShort;
  if (buffer.pieces.size() == 1 && buffer.pieces.front().is_contiguous())
    record.flags |= Record::kIsContiguous;
  if (buffer.descriptor.has_gaps) return record;
  if (buffer.frame) {
    record.storage = Storage::kStack;
    record.offset = static_cast<int64_t>(buffer.low - buffer.frame.end);
  } else if (buffer.block) {
    record.storage = Storage::kHeap;
    record.offset = static_cast<int64_t>(buffer.low - buffer.block.start);
    record.block_bytes = buffer.block.bytes;
  } else {
    record.storage = Storage::kStatic;  // until `complete` finds no module there
  }
  return record;
}

bool overruns_block(const Record& record) {
  return record.storage == Storage::kHeap && record.offset + record.reach > record.block_bytes;
}

// All heap blocks that are large enough are alike, since they have no declaration.
uint64_t key_of(const Record& record, const CallBuffer& buffer, uint64_t site_key) {
  const uint64_t key =
      combine(combine(combine(site_key, record.signature), record.element_reach),
              record.described_bytes << 8 | static_cast<uint64_t>(record.described) << 1);
  if (record.storage == Storage::kStack)
    return combine(combine(key, buffer.frame.instruction), record.offset);
  if (record.storage == Storage::kStatic) return combine(key, buffer.low);
  return overruns_block(record) ? combine(key, 2 * (record.block_bytes - record.offset)) : key;
}

// The slow part, which needs the loader and MPI.
void complete(Record& record, const CallBuffer& buffer, bool with_members) {
  const InsideProbe inside;
  record.stack = current_stack();
  if (record.storage == Storage::kStack || record.storage == Storage::kStatic) {
    record.place = frame_of(reinterpret_cast<const void*>(
        record.storage == Storage::kStack ? buffer.frame.instruction : buffer.low));
    if (record.place.module() == format::Frame::kUnknownModule) record.storage = Storage::kUnknown;
  }
  const Members members = members_of(buffer.type);
  if (members.has_addresses) record.flags |= Record::kHasAddresses;
  if (!with_members) return;
  record.members = Table<format::MpiMemberRecord>::append_all({members.first.data(), members.count},
                                                              format::Evidence::kCalls);
}

// A kill in the middle leaves a record that the reader skips.
void overwrite(Record& stored, Record record) {
  const uint32_t site = std::exchange(record.site, format::kNoIndex);
  publish(stored.site, format::kNoIndex);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  stored = record;
  publish(stored.site, site);
}

void lengthen(Record& stored, const Record& record) {
  if (record.storage == Storage::kHeap || record.reach <= observe(stored.reach)) return;
  const LockedInCall locked(lock);
  Record longer = stored;
  longer.reach = record.reach;
  longer.bytes = record.bytes;
  longer.flags &= record.flags | ~Record::kIsContiguous;
  overwrite(stored, longer);
}

SiteState* state_of(uint64_t site_key) {
  if (SiteState** known = by_site.find(site_key)) return *known;
  const LockedInCall locked(lock);
  if (SiteState** known = by_site.find(site_key)) return *known;
  auto* state = create<SiteState>();
  return state != nullptr && by_site.insert(site_key, state) ? state : nullptr;
}

Record* append(const Record& record) {
  ++records;
  return Table<Record>::append_array({&record, 1}, format::Evidence::kCalls).record;
}

void follow_highest(SiteState& state, Record& record, const CallBuffer& buffer) {
  const uintptr_t end = buffer.low + record.reach;
  const bool is_declared = record.storage == Storage::kStack || record.storage == Storage::kStatic;
  if (!is_declared || end <= observe(state.highest_end)) return;
  complete(record, buffer, false);
  const LockedInCall locked(lock);
  publish(state.highest_end, end);
  if (state.highest != nullptr) return overwrite(*state.highest, record);
  state.highest = append(record);
}

}  // namespace

Record* record_place(uint32_t site, const CallBuffer& buffer) {
  Record record = describe(site, buffer, datatypes::find(buffer.type));
  const uint64_t site_key = combine(1, (uint64_t{site} << 8 | buffer.position) << 1);
  const uint64_t key = key_of(record, buffer, site_key);
  if (Record** known = by_place.find(key)) {
    if (*known != nullptr) lengthen(**known, record);
    return *known;
  }
  SiteState* state = state_of(site_key);
  if (state == nullptr) return nullptr;
  const Limits limits = verifies() ? kVerifyLimits : kDefaultLimits;
  const uint32_t spare = overruns_block(record) ? kSpareForOverruns : 0;
  if (spare == 0 && observe(records) >= limits.in_all) return nullptr;
  if (observe(state->places) >= limits.of_site + spare) {
    if (verifies()) follow_highest(*state, record, buffer);
    return nullptr;
  }
  complete(record, buffer, true);
  const LockedInCall locked(lock);
  if (Record** known = by_place.find(key)) return *known;
  // Of unknown places, only the first tells the analyzer anything.
  const bool is_news = record.storage != Storage::kUnknown || state->places == 0;
  publish(state->places, state->places + 1);
  Record* stored = is_news ? append(record) : nullptr;
  by_place.insert(key, stored);
  return stored;
}

void record_arrival(Record& record, uint64_t bytes) {
  if (bytes >= observe(record.arrived)) publish(record.arrived, bytes + 1);
}

}  // namespace hpcdiag::probe::mpi
