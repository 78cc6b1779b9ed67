#include "libprobe/collectors/mpi/checks/collectives.hpp"

#include "libprobe/collectors/mpi/checks/collective_arguments.hpp"
#include "libprobe/collectors/mpi/checks/collective_sets.hpp"
#include "libprobe/collectors/mpi/checks/faults.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {

// It stays with its Communicator when that is reused.
struct CollectiveLog {
  format::MpiCollectiveLogRecord* record = nullptr;
  collectives::CommunicatorSet* set = nullptr;
  collectives::Peers peers;
  uint64_t children = 0;  // how many of its collectives have made a communicator, window or file
  std::span<format::MpiCollectiveSlotRecord> slots;
  format::PairSums pair_sums;
  uint64_t pairwise_calls = 0;
  std::span<format::MpiPairwiseRecord> latest_pairwise;
};

namespace collectives {
namespace {

using format::MpiCollectiveSlotRecord;
using format::MpiCommunicatorRecord;
using format::MpiPairwiseRecord;
using format::PositionSums;

constexpr auto kEvidence = format::Evidence::kCalls;
// The communicators that are used first get longer rings, and so do those that later take their
// places.
constexpr size_t kSlotsOfWorld = 128;
constexpr size_t kSlots = 32;
constexpr size_t kFewSlots = 2;
constexpr uint32_t kLongRings = 32;
constexpr size_t kLatestPairwise = 4;
constexpr uint32_t kMostPairwiseRings = 32;
constexpr uint32_t kMostFirstPairwise = 48;

std::atomic<uint32_t> long_rings{0};
std::atomic<uint32_t> pairwise_rings{0};
std::atomic<uint32_t> first_pairwise{0};

bool take_one(std::atomic<uint32_t>& taken, uint32_t most) {
  return taken.load(std::memory_order_relaxed) < most && taken++ < most;
}

bool is_compared(const CollectiveLog& log) {
  const uint64_t key = log.set->record->key;
  return key % 2 != 0 || key == format::MpiCollectiveSetRecord::kOverflow;
}

CollectiveLog* start_log(Communicator& communicator, Origin origin) {
  const InsideProbe inside;
  CollectiveLog*& log = communicator.collective_log;
  if (log == nullptr && (log = create<CollectiveLog>()) == nullptr) return nullptr;
  if (log->record == nullptr)
    log->record = Table<format::MpiCollectiveLogRecord>::append({}, kEvidence).record;
  publish(log->record->identity, 0);
  log->peers.reset(communicator);
  log->set = join_set(communicator.record(), log->peers, origin);
  if (log->set == nullptr) return nullptr;
  log->children = log->pairwise_calls = 0;
  log->pair_sums = {};
  log->record->communicator = communicator.index();
  log->record->set = log->set->index;
  log->record->member = log->peers.own_member();
  log->record->freed = 0;
  publish(log->record->identity, communicator.record().identity);
  return log;
}

// Null unless start_log has been called for what `communicator` now stands for.
CollectiveLog* current_log(const Communicator& communicator) {
  CollectiveLog* log = communicator.collective_log;
  return log != nullptr && log->set != nullptr && log->record->freed == 0 &&
                 log->record->identity == communicator.record().identity
             ? log
             : nullptr;
}

bool add_slots(CollectiveLog& log) {
  static constexpr std::array<MpiCollectiveSlotRecord, kSlotsOfWorld> kEmpty{};
  size_t count = is_compared(log) && take_one(long_rings, kLongRings) ? kSlots : kFewSlots;
  if (log.record->identity == MpiCommunicatorRecord::kWorld) count = kSlotsOfWorld;
  const auto [slots, index] =
      Table<MpiCollectiveSlotRecord>::append_array(std::span(kEmpty).first(count), kEvidence);
  if (slots == nullptr) return false;
  log.slots = {slots, count};
  log.record->slots.first = index;
  publish(log.record->slots.count, count);
  return true;
}

// MPI_COMM_SELF's files may be the first to use a Communicator.
bool needs_slots(const CollectiveLog& log) {
  return log.slots.empty() || (log.slots.size() == kFewSlots && is_compared(log) &&
                               long_rings.load(std::memory_order_relaxed) < kLongRings);
}

void record_pairs(CollectiveLog& log, const Calls& calls, PairTotals totals, uint64_t number) {
  format::PairSums& sums = totals.sums;
  const uint64_t identity = log.record->identity;
  const PositionSums here = PositionSums::at(format::position_of(identity, number));
  sums.pairs = here * sums.pairs.plain;
  sums.types = here * sums.types.plain;
  log.pair_sums.add(sums, 1);
  add(calls.record->imbalance, sums.pairs.folded());
  add(calls.record->type_imbalance, sums.types.folded());

  MpiPairwiseRecord record{identity,
                           number,
                           calls.index,
                           log.peers.own_member(),
                           log.peers.members(),
                           totals.sent.index,
                           totals.expected.index,
                           totals.sent.bytes,
                           totals.expected.bytes,
                           log.pair_sums,
                           0};
  record.check = format::check_word(record);
  if (calls.record->positions.plain == 1 && take_one(first_pairwise, kMostFirstPairwise))
    Table<MpiPairwiseRecord>::append(record, kEvidence);
  if (log.latest_pairwise.empty() && take_one(pairwise_rings, kMostPairwiseRings)) {
    static constexpr std::array<MpiPairwiseRecord, kLatestPairwise> kEmpty{};
    if (auto* ring = Table<MpiPairwiseRecord>::append_array(kEmpty, kEvidence).record)
      log.latest_pairwise = {ring, kLatestPairwise};
  }
  if (!log.latest_pairwise.empty())
    log.latest_pairwise[log.pairwise_calls++ % kLatestPairwise] = record;
}

void record_own_block(const Described& call, const Communicator& communicator, uint32_t site) {
  Fault fault{.check = format::MpiCheck::kCollective,
              .kind = 0,
              .site = site,
              .communicator = communicator.index()};
  const auto store = [&fault](const Block& block, format::OwnBlockValue first) {
    fault.values[first] = static_cast<int64_t>(block.bytes);
    if (block.signature == nullptr || block.signature->run_count != 1) return;
    fault.values[first + 1] = static_cast<int64_t>(block.signature->runs[0].type);
    fault.values[first + 2] = block.signature->runs[0].element_bytes;
  };
  store(call.sent, format::kSentBytes);
  store(call.expected, format::kExpectedBytes);
  record_fault(fault);
}

}  // namespace

void created(Communicator& communicator, const Communicator* parent) {
  const CollectiveLog* of_parent = parent == nullptr ? nullptr : current_log(*parent);
  Origin origin;
  if (of_parent != nullptr)
    origin = {of_parent->children, parent->record().identity == MpiCommunicatorRecord::kWorld};
  if (start_log(communicator, origin) == nullptr) lose(kEvidence);
}

void freed(Communicator& communicator) {
  CollectiveLog* log = current_log(communicator);
  if (log == nullptr) return;
  count_freed(*log->set, communicator.record());
  publish(log->record->freed, 1);
}

void record(Arguments arguments, Communicator& communicator, uint32_t site,
            CollectiveCursor* cursor) {
  if (cursor != nullptr) cursor->clear();
  CollectiveLog* log = current_log(communicator);
  if (log == nullptr) log = start_log(communicator, {});
  if (log == nullptr || (needs_slots(*log) && !add_slots(*log))) return lose(kEvidence);
  const MpiFunction& spec = arguments.spec;
  const uint64_t identity = communicator.record().identity;
  const uint64_t number = communicator.collectives();
  if (spec.makes && format::has_members(spec.makes.kind)) ++log->children;
  const uint64_t step = checkpoint_step(number - 1);
  if (number > 1 && (number - 1) % step == 0) add_checkpoint(*log->set, identity, number - 1);

  const Described call = describe(arguments, log->peers);
  const Calls* calls = find_calls(*log->set, communicator.record(), site, call.arguments);
  if (calls == nullptr) return lose(kEvidence);
  const CollectiveCursor::Target target{
      &calls->record->positions, log->slots.data(), log->slots.size() - 1,
      format::position_of(identity, 0),
      uint64_t{calls->index} << MpiCollectiveSlotRecord::kIndexShift};
  const bool varies = calls->record->varies != 0;
  if (varies) {
    log->slots[number & target.slot_mask].values = call.arguments.packed_values();
    const PositionSums hash =
        PositionSums::at(target.first_position + number) * call.arguments.hash();
    calls->record->hashes += hash;
    if (calls->overflows) {
      add(calls->record->imbalance,
          hash.folded() * format::cancelling_weight(log->peers.own_member(), log->peers.members()));
    }
  }
  // The count comes last, so that a kill before it shows in the sums.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  CollectiveCursor::count(target, number);

  const bool is_pairwise = (call.arguments.flags & call.arguments.kPairwise) != 0;
  if (is_pairwise && is_compared(*log)) record_pairs(*log, *calls, call.pairs, number);
  if (call.own_block_differs) record_own_block(call, communicator, site);
  if (cursor != nullptr && !varies && !is_pairwise && !call.own_block_differs)
    cursor->set(arguments, target, step);
}

}  // namespace collectives
}  // namespace hpcdiag::probe::mpi
