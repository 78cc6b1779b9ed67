#include "libprobe/collectors/mpi/checks/collective_sets.hpp"

#include "libprobe/process/process.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::collectives {
namespace {

using format::CollectiveArguments;
using format::MpiCollectiveCallsRecord;
using format::MpiCollectiveCheckpointRecord;
using format::MpiCollectiveSetRecord;
using format::MpiCommunicatorRecord;
using format::scramble;

constexpr auto kEvidence = format::Evidence::kCalls;
constexpr uint64_t kChildrenCountedApart = 8;
constexpr size_t kMostSets = 64;
constexpr uint32_t kMostValuesOfSite = 16;
constexpr uint32_t kMostFurtherValues = 128;  // over all sites, after the first of each
constexpr size_t kCallsBeforeOverflow = 512;  // MPI_COMM_WORLD never overflows
constexpr size_t kMostCalls = size_t{1} << (64 - format::MpiCollectiveSlotRecord::kIndexShift);
constexpr size_t kCheckpoints = 16;
constexpr uint64_t kShortestCheckpointStep = 32;
constexpr uint32_t kMostSetsWithCheckpoints = 16;

SpinLock sets_lock{LockLevel::kTable};
HashMap<CommunicatorSet*> sets;
HashMap<const Calls*> calls_by_key;
HashMap<uint32_t> values_of_site;
uint32_t further_values = 0;
std::atomic<uint32_t> sets_with_checkpoints{0};

CommunicatorSet* find_or_add(const MpiCollectiveSetRecord& empty) {
  const uint64_t key = scramble(empty.key + (uint64_t{empty.member} << 32 | empty.members)) | 1;
  if (CommunicatorSet** known = sets.find(key)) return *known;
  if (empty.key % 2 != 0 && sets.size() >= kMostSets) return nullptr;
  auto* set = create<CommunicatorSet>();
  if (set == nullptr) return nullptr;
  const auto [record, index] = Table<MpiCollectiveSetRecord>::append(empty, kEvidence);
  *set = {record, index, nullptr, nullptr};
  return sets.insert(key, set) ? set : nullptr;
}

CommunicatorSet* special_set(uint64_t key) {
  MpiCollectiveSetRecord empty{};
  empty.key = key;
  return find_or_add(empty);
}

uint64_t key_of_site(uint32_t set, uint32_t site, uint32_t creation_site) {
  return scramble(scramble(uint64_t{set} << 32 | site) + creation_site) | 1;
}

// The key of the record that `varies`, and that of the record for these very values.
struct Keys {
  Keys(uint64_t site, const CollectiveArguments& arguments)
      : varying(scramble(site + (uint64_t{arguments.signature} << 16 | arguments.flags << 8 |
                                 static_cast<uint64_t>(arguments.op))) |
                1),
        exact(scramble(scramble(varying) + arguments.packed_values()) | 1) {}

  uint64_t varying;
  uint64_t exact;
};

bool take_room_for_value(uint64_t site) {
  uint32_t* values = values_of_site.find(site);
  if (values == nullptr) return values_of_site.insert(site, 1);
  if (*values >= kMostValuesOfSite || further_values >= kMostFurtherValues) return false;
  ++*values;
  ++further_values;
  return true;
}

const Calls* add_calls(CommunicatorSet& set, uint64_t key, MpiCollectiveCallsRecord first) {
  auto* calls = calls_by_key.size() < kMostCalls ? create<Calls>() : nullptr;
  if (calls == nullptr) return nullptr;
  first.set = set.index;
  const auto [record, index] = Table<MpiCollectiveCallsRecord>::append(first, kEvidence);
  *calls = {record, index, set.record->key == MpiCollectiveSetRecord::kOverflow, set.newest};
  publish(set.newest, calls);
  return calls_by_key.insert(key, calls) ? calls : nullptr;
}

}  // namespace

CommunicatorSet* join_set(const MpiCommunicatorRecord& communicator, const Peers& peers,
                          Origin origin) {
  const LockedInCall locked(sets_lock);
  if (peers.members() == 1) return special_set(MpiCollectiveSetRecord::kAlone);
  if (communicator.identity == 0) return special_set(MpiCollectiveSetRecord::kUnknown);
  MpiCollectiveSetRecord empty{};
  const uint64_t apart =
      origin.ordinal <= kChildrenCountedApart ? 2 * origin.ordinal + origin.from_world : 0;
  empty.key = communicator.identity == MpiCommunicatorRecord::kWorld
                  ? MpiCollectiveSetRecord::kWorld
                  : scramble(apart << 32 | communicator.group) | 1;
  empty.group = communicator.group;
  empty.member = peers.own_member();
  empty.members = peers.members();
  CommunicatorSet* set = find_or_add(empty);
  if (set == nullptr) return special_set(MpiCollectiveSetRecord::kOverflow);
  add(set->record->communicators, 1);
  add(set->record->identities, communicator.identity);
  return set;
}

void count_freed(CommunicatorSet& set, const MpiCommunicatorRecord& communicator) {
  const LockedInCall locked(sets_lock);
  set.record->freed +=
      format::PositionSums::of_first(communicator.identity, communicator.collectives);
}

const Calls* find_calls(CommunicatorSet& set, const MpiCommunicatorRecord& communicator,
                        uint32_t site, const CollectiveArguments& arguments) {
  const uint64_t of_site = key_of_site(set.index, site, communicator.creation_site);
  const Keys keys(of_site, arguments);
  if (const Calls** known = calls_by_key.find(keys.exact)) return *known;
  if (const Calls** known = calls_by_key.find(keys.varying)) return *known;
  const uint64_t set_key = set.record->key;
  const bool overflows = set_key == MpiCollectiveSetRecord::kOverflow ||
                         (set_key % 2 != 0 && set_key != MpiCollectiveSetRecord::kWorld &&
                          calls_by_key.size() >= kCallsBeforeOverflow);
  const Keys in_overflow(key_of_site(format::kNoIndex, site, communicator.creation_site),
                         arguments);
  if (const Calls** known = overflows ? calls_by_key.find(in_overflow.varying) : nullptr)
    return *known;

  const InsideProbe inside;
  MpiCollectiveCallsRecord first{};
  first.site = site;
  first.stack = set_key == MpiCollectiveSetRecord::kAlone ? format::kNoIndex : current_stack();
  first.creation_site = communicator.creation_site;
  first.arguments = arguments;
  first.first_identity = communicator.identity;
  first.first_number = communicator.collectives;
  const LockedInCall locked(sets_lock);
  first.varies = overflows || !take_room_for_value(of_site) ? 1 : 0;
  if (!overflows) return add_calls(set, first.varies != 0 ? keys.varying : keys.exact, first);
  CommunicatorSet* overflow = special_set(MpiCollectiveSetRecord::kOverflow);
  return overflow == nullptr ? nullptr : add_calls(*overflow, in_overflow.varying, first);
}

uint64_t checkpoint_step(uint64_t number) {
  return std::max(kShortestCheckpointStep, 2 * std::bit_floor(number) / kCheckpoints);
}

void add_checkpoint(CommunicatorSet& set, uint64_t identity, uint64_t number) {
  if (observe(set.record->communicators) != 1 || set.record->identities != identity) return;
  MpiCollectiveCheckpointRecord checkpoint{identity, number, {}, 0};
  uint64_t counted = 0;
  for (const Calls* calls = observe(set.newest); calls != nullptr; calls = calls->older) {
    counted += calls->record->positions.plain;
    checkpoint.hashes += calls->record->all_hashes();
  }
  if (counted != number) return;
  if (set.checkpoints == nullptr) {
    if (sets_with_checkpoints >= kMostSetsWithCheckpoints) return;
    ++sets_with_checkpoints;
    static constexpr std::array<MpiCollectiveCheckpointRecord, kCheckpoints> kEmpty{};
    set.checkpoints = Table<MpiCollectiveCheckpointRecord>::append_array(kEmpty, kEvidence).record;
    if (set.checkpoints == nullptr) return;
  }
  checkpoint.check = format::check_word(checkpoint);
  for (MpiCollectiveCheckpointRecord& old : std::span(set.checkpoints, kCheckpoints)) {
    if (old.number != 0 && old.number % checkpoint_step(number) == 0) continue;
    old = checkpoint;
    return;
  }
}

}  // namespace hpcdiag::probe::mpi::collectives
