#include "libprobe/collectors/mpi/checks/message_races.hpp"

#include <utility>

#include "libprobe/collectors/mpi/abi/library_record.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiWildcardRecord;

constexpr size_t kMostRivals = 32;
// A site's habits show early, and looking back through the log is too slow to do for ever.
constexpr uint64_t kMostWatchedMessages = 4096;

uint64_t current_call() {
  return thread_context.mpi_record->progress;
}

bool is_from_any_source(const Wildcard& wildcard) {
  return wildcard.record->source == format::kAnyPeer && wildcard.record->site != format::kNoIndex;
}

bool could_take(const Wildcard* wildcard, const Transfer& message) {
  return wildcard != nullptr && wildcard->record->communicator == message.communicator &&
         (wildcard->record->tag == format::kAnyTag || wildcard->record->tag == message.tag);
}

bool only_receives_in(const MpiFunction& collective, int32_t root) {
  const auto shape =
      root == mpi_record().world_rank ? format::Shape::kAllToOne : format::Shape::kOneToAll;
  return collective.is_blocking_collective() && collective.shape == shape && root >= 0;
}

}  // namespace

void RaceWatch::introduce(uint32_t site, const MpiFunction& function) {
  const uint64_t key = uint64_t{site} + 1;
  if (functions_.find(key) == nullptr) functions_.insert(key, &function);
}

// Of the calls after that in which the latest wildcard took its message, up to the current one.
uint32_t RaceWatch::activity_since_latest() const {
  constexpr uint32_t kEntries = format::MpiLogRecord::kEntries;
  if (current_call() - latest_at_ >= kEntries) return kOther;
  uint32_t activity = 0;
  for (uint64_t call = latest_at_ + 1; call <= current_call(); ++call) {
    const format::MpiLogRecord::Place& place = thread_context.mpi_log[call % kEntries].place;
    const MpiFunction* const* known = functions_.find(uint64_t{place.site} + 1);
    if (known == nullptr) return kOther;
    const MpiFunction& function = **known;
    if (function.category == CallCategory::kPointToPoint && (function.receive || function.send)) {
      if (place.dest != format::kNoPeer) activity |= kSends;
      if (place.source >= 0) activity |= kReceives;
    } else if (function.is_probe()) {
      if (!function.makes) activity |= place.source == format::kAnyPeer ? kProbes : kReceives;
    } else if (only_receives_in(function, place.source)) {
      activity |= kGathers;
    } else if (function.action == Action::kStart) {
      activity |= call <= latest_active_start_ ? uint32_t{kOther} : 0;
    } else if (function.request == kAbsent || function.action == Action::kCancel) {
      activity |= kOther;
    }
  }
  return activity;
}

void RaceWatch::record(const Wildcard& wildcard, int32_t taken_from, const Transfer& rival) {
  const uint64_t key = combine(1, (uint64_t{wildcard.index} << 32 | rival.site) << 1);
  if (recorded_.find(key) != nullptr || recorded_.size() >= kMostRivals) return;
  recorded_.insert(key, true);
  const bool is_wildcard = rival.wildcard != format::MpiTallyRecord::kNoWildcard;
  Table<format::MpiRivalRecord>::append(
      {wildcard.index, taken_from, rival.site, is_wildcard ? rival.wildcard : format::kNoIndex,
       rival.peer, rival.tag, is_wildcard && rival.bytes != latest_message_.bytes, 0},
      format::Evidence::kCalls);
}

void RaceWatch::started_other_than_receive() {
  latest_active_start_ = current_call();
}

void RaceWatch::posted(WildcardCall& call) {
  Wildcard& wildcard = *call.wildcard;
  if (wildcard.owner != this || !is_from_any_source(wildcard)) return;
  call.posted_at = current_call();
  if (call.is_blocking) return;
  if (++wildcard.pending > 1) wildcard.is_batch = true;
  pending_ = &wildcard;
}

void RaceWatch::cancelled(const WildcardCall& call) {
  Wildcard& wildcard = *call.wildcard;
  if (wildcard.owner != this || wildcard.pending == 0) return;
  --wildcard.pending;
  wildcard.has_rival = false;
  wildcard.record->rounds |= MpiWildcardRecord::kIrregular;
}

// A round ends where the thread does something else, where the buffer starts over, or with a batch
// of requests.
void RaceWatch::count_in_round(const WildcardCall& call, const Transfer& arrived, bool has_sent) {
  Wildcard& wildcard = *call.wildcard;
  MpiWildcardRecord& record = *wildcard.record;
  if (wildcard.taken != 0) {
    const bool follows_itself = latest_.wildcard == &wildcard && latest_message_.tag == arrived.tag;
    const uint32_t activity = follows_itself ? activity_since_latest() : uint32_t{kOther};
    if ((activity & (kOther | kProbes)) != 0) record.rounds |= MpiWildcardRecord::kIrregular;
    if ((activity & kSends) != 0) record.rounds |= MpiWildcardRecord::kSendsBetween;
    if ((activity & kReceives) != 0) record.rounds |= MpiWildcardRecord::kReceivesBetween;
    const bool starts_over =
        call.is_blocking && wildcard.buffer_has_moved && call.buffer == wildcard.first_buffer;
    if ((activity & ~kReceives) != 0 || starts_over || wildcard.batch_is_over) {
      if (record.round_size == 0) record.round_size = wildcard.received;
      if (record.round_size != wildcard.received) record.rounds |= MpiWildcardRecord::kIrregular;
      wildcard.received = 0;
    }
  }
  if (wildcard.received++ == 0) {
    wildcard.first_buffer = call.buffer;
    wildcard.buffer_has_moved = false;
  }
  if (call.buffer != wildcard.first_buffer) wildcard.buffer_has_moved = true;
  wildcard.batch_is_over = wildcard.is_batch && wildcard.pending == 0;
  if (record.round_size == 0 && !has_sent) record.rounds |= MpiWildcardRecord::kReceivesFirst;
}

void RaceWatch::took(const WildcardCall& call, const Transfer& arrived,
                     const MessageTallies& tallies) {
  Wildcard& wildcard = *call.wildcard;
  if (wildcard.owner != this || !is_from_any_source(wildcard)) return;
  if (!call.is_blocking && wildcard.pending != 0) --wildcard.pending;
  if (wildcard.has_rival && wildcard.rival.peer != arrived.peer)
    record(wildcard, arrived.peer, wildcard.rival);
  if (wildcard.pending == 0) wildcard.has_rival = false;

  if (wildcard.taken < kMostWatchedMessages && !call.only_probes) {
    if (latest_.wildcard != &wildcard && could_take(latest_.wildcard, arrived) &&
        !latest_.only_probes && latest_.posted_at < call.posted_at &&
        (latest_.buffer != call.buffer || call.buffer == 0 ||
         latest_message_.bytes != arrived.bytes ||
         latest_.wildcard->record->tag != wildcard.record->tag) &&
        was_silent_since_latest()) {
      record(*latest_.wildcard, latest_message_.peer, arrived);
    }
    if ((wildcard.record->rounds & MpiWildcardRecord::kIrregular) == 0) {
      count_in_round(call, arrived,
                     tallies.has_sent(arrived.communicator, arrived.peer, arrived.tag));
    }
  }
  ++wildcard.taken;
  latest_ = call;
  latest_message_ = arrived;
  latest_at_ = current_call();
  probe_was_followed_ = false;
}

bool RaceWatch::may_be_rival(const Transfer& receive) {
  Wildcard* wildcard = nullptr;
  if (could_take(pending_, receive) && pending_->pending != 0) {
    wildcard = pending_;
  } else if (!could_take(latest_.wildcard, receive)) {
    return false;
  } else if (receive.peer == latest_message_.peer) {
    probe_was_followed_ = true;
  } else if ((!latest_.only_probes || probe_was_followed_) && was_silent_since_latest()) {
    wildcard = latest_.wildcard;
  }
  if (wildcard == nullptr) return false;
  rival_ = receive;
  rival_of_ = wildcard;
  taken_before_rival_ = wildcard->taken;
  pending_before_rival_ = wildcard->pending;
  return true;
}

// A receive that was posted after the rival has no claim on its message.
void RaceWatch::rival_arrived() {
  Wildcard* wildcard = std::exchange(rival_of_, nullptr);
  if (wildcard == nullptr) return;
  const uint64_t taken_since = wildcard->taken - taken_before_rival_;
  if (taken_since == 0 && pending_before_rival_ != 0) {
    wildcard->rival = rival_;
    wildcard->has_rival = wildcard->pending != 0;
  } else if (taken_since <= pending_before_rival_ && latest_.wildcard == wildcard &&
             latest_message_.peer != rival_.peer && was_silent_since_latest()) {
    record(*wildcard, latest_message_.peer, rival_);
  }
}

}  // namespace hpcdiag::probe::mpi
