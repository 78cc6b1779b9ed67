#include "libprobe/collectors/mpi/checks/message_tallies.hpp"

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/mpi/abi/library_record.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiEnvelopeRecord;
using format::MpiTallyRecord;

constexpr auto kEvidence = format::Evidence::kCalls;
constexpr uint32_t kMostTagsOfPeer = 32;
constexpr size_t kMostTargets = 4096;

// The records of one kind that a process may still add.
class Allowance {
 public:
  constexpr explicit Allowance(int64_t records) : left_(records) {}
  bool take() { return left_.load(std::memory_order_relaxed) > 0 && left_-- > 0; }

 private:
  std::atomic<int64_t> left_;
};

constinit Allowance envelope_allowance{256};
constinit Allowance tally_allowance{512};
constinit Allowance pool_allowance{192};
std::atomic<uint16_t> tallying_threads{0};

// combine() sets the lowest bit, so that of each word would be lost.
uint64_t with_pair(uint64_t key, uint32_t high, uint32_t low) {
  return combine(combine(key, uint64_t{high} << 1), uint64_t{low} << 1);
}

uint64_t peer_key_of(uint64_t communicator, int32_t peer, bool sends) {
  return combine(combine(2, communicator), uint64_t{static_cast<uint32_t>(peer)} << 2 | sends << 1);
}

uint64_t with_tag(uint64_t key, int32_t tag) {
  return combine(key, uint64_t{static_cast<uint32_t>(tag)} << 1);
}

uint32_t clamped(uint64_t bytes) {
  return static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX));
}

}  // namespace

format::MpiTallyDoubtsRecord& tally_doubts() {
  static SpinLock lock{LockLevel::kTable};
  static format::MpiTallyDoubtsRecord* record = nullptr;
  if (observe(record) == nullptr) {
    const LockedInCall locked(lock);
    if (record == nullptr)
      publish(record, Table<format::MpiTallyDoubtsRecord>::append({}, kEvidence).record);
  }
  return *record;
}

// Once an envelope has been refused, so are all later ones with that peer. So one that has a record
// has had it from its first message.
MessageTallies::Envelope MessageTallies::find_envelope(const Transfer& message, uint64_t peer_key) {
  const uint64_t key = with_tag(peer_key, message.tag);
  if (const Envelope* known = envelopes_.find(key)) return *known;
  Tags* tags = tags_.find(peer_key);
  if ((tags != nullptr && tags->count == kMostTagsOfPeer) || !envelope_allowance.take())
    return {nullptr, format::kNoIndex};
  if (thread_ == 0) thread_ = ++tallying_threads;
  const auto [record, index] =
      Table<MpiEnvelopeRecord>::append({message.communicator, 0, message.peer, message.tag,
                                        message.communicator_index, thread_, message.sends(), 0},
                                       kEvidence);
  if (tags != nullptr) *tags = {tags->count + 1, std::max(tags->highest, message.tag)};
  if (!envelopes_.insert(key, {record, index}) ||
      (tags == nullptr && !tags_.insert(peer_key, {1, message.tag}))) {
    __atomic_fetch_add(&tally_doubts().lost, 1, __ATOMIC_RELAXED);
  }
  return {record, index};
}

MpiTallyRecord* MessageTallies::find_tally(const Transfer& message, uint32_t envelope,
                                           uint64_t number) {
  const bool pooled = envelope == format::kNoIndex;
  const uint16_t wildcard = pooled ? MpiTallyRecord::kNoWildcard : message.wildcard;
  const uint64_t key = with_pair(with_pair(1, envelope, message.site), message.signature,
                                 uint32_t{wildcard} << 16 | message.flags);
  const uint32_t least_bytes = clamped(message.least_bytes);
  if (MpiTallyRecord** known = tallies_.find(key)) {
    (*known)->least_bytes = std::min((*known)->least_bytes, least_bytes);
    return *known;
  }
  if (!pooled && !tally_allowance.take()) return nullptr;
  // Past the limit, messages lose their site and datatype, but still count in the pool's totals.
  if (pooled && message.site != format::kNoIndex && !pool_allowance.take()) {
    Transfer unnamed = message;
    unnamed.site = unnamed.signature = format::kNoIndex;
    return find_tally(unnamed, envelope, number);
  }
  if (thread_ == 0) thread_ = ++tallying_threads;
  MpiTallyRecord* added =
      Table<MpiTallyRecord>::append(
          {.count = 0,
           .sum = 0,
           .last = 0,
           // The pool has no order, so there this names the thread.
           .first = pooled ? thread_ : number,
           .first_ns = message.has_reached_mpi && !message.sends() ? 0 : clock_ns(),
           .first_bytes = clamped(message.bytes),
           .least_bytes = least_bytes,
           .envelope = envelope,
           .site = message.site,
           .signature = message.signature,
           .wildcard = wildcard,
           .flags = message.flags},
          kEvidence)
          .record;
  tallies_.insert(key, added);
  return added;
}

void MessageTallies::count(const Transfer& message, TallyCursor& cursor) {
  cursor.tag = INT32_MIN;
  cursor.messages = &unread_.first;
  cursor.tally = &unread_;
  cursor.pooled_above = message.can_be_compared() ? INT32_MAX : INT32_MIN;
  if (!message.can_be_compared() || message.tag < 0) return;

  const uint64_t peer_key = peer_key_of(message.communicator, message.peer, message.sends());
  const auto [envelope, index] = find_envelope(message, peer_key);
  MpiTallyRecord* tally =
      envelope == nullptr ? nullptr : find_tally(message, index, envelope->messages + 1);
  if (tally != nullptr) {
    cursor.tag = message.tag;
    cursor.messages = &envelope->messages;
    cursor.tally = tally;
    if (cursor.key != 0 && targets_.size() < kMostTargets) {
      const uint64_t key = with_tag(cursor.key, message.tag);
      if (targets_.find(key) == nullptr) targets_.insert(key, {cursor.messages, tally});
    }
    cursor.count(message.tag);
    return;
  }

  if (envelope != nullptr) envelope->overflowed = 1;
  const int32_t own = mpi_record().world_rank;
  cursor.pool_key = message.sends() ? format::pool_key(message.communicator, own, message.peer)
                                    : format::pool_key(message.communicator, message.peer, own);
  if (MpiTallyRecord* pooled = find_tally(message, format::kNoIndex, 0)) cursor.tally = pooled;
  cursor.pooled_above = -1;
  cursor.count(message.tag);
  const Tags* tags = tags_.find(peer_key);
  if (tags != nullptr) cursor.pooled_above = envelope == nullptr ? tags->highest : INT32_MAX;
}

bool MessageTallies::count_again(TallyCursor& cursor, int32_t tag) {
  const Target* target = cursor.key == 0 ? nullptr : targets_.find(with_tag(cursor.key, tag));
  if (target == nullptr) return false;
  cursor.tag = tag;
  cursor.pooled_above = INT32_MAX;
  cursor.messages = target->messages;
  cursor.tally = target->tally;
  return cursor.count(tag);
}

bool MessageTallies::has_sent(uint64_t communicator, int32_t peer, int32_t tag) const {
  return envelopes_.find(with_tag(peer_key_of(communicator, peer, true), tag)) != nullptr;
}

}  // namespace hpcdiag::probe::mpi
