#include "analyzers/studies/matching/message_ranks.hpp"

#include <algorithm>

namespace hpcdiag::messages {
namespace {

using format::MpiEnvelopeRecord;
using format::MpiTallyRecord;
using format::MpiWildcardRecord;

// An envelope is held until its peer has been read. So the ranks of a large job share this many,
// and the rest are pooled.
constexpr size_t kEnvelopesInJob = size_t{1} << 20;
constexpr size_t kLeastEnvelopesOfRank = 16;

class RankReader {
 public:
  RankReader(const Process& process, Symbols& symbols, int rank, Catalog& catalog)
      : process_(process), symbols_(symbols), rank_(rank), catalog_(catalog) {}

  RankMessages read() {
    if (const auto* doubts = process_.record<format::MpiTallyDoubtsRecord>(0)) doubts_ = *doubts;
    if (doubts_.lost != 0 || process_.lost(format::Evidence::kCalls) != 0 || process_.damaged()) {
      result_.is_exact = false;
      return std::move(result_);
    }
    read_wildcards();
    read_tallies();
    for (const auto& thread : process_.records<format::MpiThreadRecord>())
      read_waiting_probe(thread);
    pool_excess_envelopes();
    if (process_.records<format::MpiThreadRecord>().size() == 1) {  // others may have sent
      for (const auto& rival : process_.records<format::MpiRivalRecord>()) read_rival(rival);
      for (size_t index = 0; index < result_.wildcards.size(); ++index) read_rounds(index);
    }
    return std::move(result_);
  }

 private:
  uint64_t call_key(uint32_t site) {
    const auto [known, is_new] = calls_.try_emplace(site);
    if (is_new) known->second = catalog_.add(misuse::call_at(process_, symbols_, site));
    return known->second;
  }

  uint64_t signature_key(uint32_t index) {
    return catalog_.add(process_.record<format::MpiSignatureRecord>(index));
  }

  uint64_t communicator_name(uint64_t identity) {
    const auto [known, is_new] = names_.try_emplace(identity);
    if (!is_new) return known->second;
    const auto all = process_.records<format::MpiCommunicatorRecord>();
    const auto found = std::ranges::find_if(all, [&](const auto& record) {
      return record.identity == identity ||
             record.identity + MpiEnvelopeRecord::kPartitioned == identity;
    });
    return known->second =
               catalog_.add(found == all.end() ? "a communicator that was freed since"
                                               : misuse::communicator_text(process_, symbols_,
                                                                           found - all.begin()));
  }

  void read_wildcards() {
    for (const MpiWildcardRecord& record : process_.records<MpiWildcardRecord>()) {
      result_.wildcards.push_back({record.communicator, record.source, record.tag,
                                   call_key(record.site), signature_key(record.signature),
                                   record.posted - std::min(record.posted, record.settled),
                                   communicator_name(record.communicator)});
    }
    taken_.resize(result_.wildcards.size());
  }

  // A probe that waits has no tally.
  void read_waiting_probe(const format::MpiThreadRecord& thread) {
    const auto* site = process_.record<format::MpiSiteRecord>(thread.current_site);
    const auto* on = process_.record<format::MpiCommunicatorRecord>(thread.communicator);
    if (site == nullptr || on == nullptr || thread.source < 0 || thread.receive_tag < 0) return;
    if (const format::MpiFunction& function = process_.function(*site);
        function.is_probe() && !function.is_poll()) {
      result_.waiting_probes[{rank_, thread.source, on->identity, thread.receive_tag}] =
          call_key(thread.current_site);
    }
  }

  Tally tally_of(const MpiTallyRecord& record) {
    const bool is_empty = (record.flags & MpiTallyRecord::kEmpty) != 0;
    return {call_key(record.site), is_empty ? 0 : signature_key(record.signature),
            record.count,          record.sum,
            record.first,          record.last,
            record.first_ns,       record.first_bytes,
            record.least_bytes,    record.wildcard};
  }

  bool has_unknown_type(const MpiTallyRecord& record) const {
    const auto* signature = process_.record<format::MpiSignatureRecord>(record.signature);
    return record.first_bytes != 0 && (record.flags & MpiTallyRecord::kWithdrawn) == 0 &&
           (signature == nullptr || (signature->flags & signature->kHasUnknown) != 0);
  }

  Side empty_side() const {
    const format::ProcessRecord& info = process_.info();
    const format::MpiState state = process_.mpi_state();
    Side side;
    side.cancels = doubts_.cancels;
    side.is_finalized = state == format::MpiState::kFinalized;
    side.has_moved_on = side.is_finalized || state == format::MpiState::kFinalizing;
    for (const auto& thread : process_.records<format::MpiThreadRecord>()) {
      const auto* site = process_.record<format::MpiSiteRecord>(thread.current_site);
      if (site != nullptr && site->category == format::CallCategory::kCollective)
        side.has_moved_on = true;
    }
    side.host = std::hash<std::string_view>()(process_.text(info.host));
    side.boot_unix_ns = info.start_unix_ns - info.start_ns;
    return side;
  }

  void read_tallies() {
    const auto envelopes = process_.records<MpiEnvelopeRecord>();
    std::vector<std::vector<const MpiTallyRecord*>> by_envelope(envelopes.size());
    std::set<uint64_t> pooling_threads;
    for (const MpiTallyRecord& record : process_.records<MpiTallyRecord>()) {
      if (record.count == 0) continue;
      if (has_unknown_type(record)) result_.untyped_calls.insert(call_key(record.site));
      if (record.envelope < envelopes.size()) by_envelope[record.envelope].push_back(&record);
      if (record.envelope != format::kNoIndex) continue;
      pooling_threads.insert(record.first);
      result_.pool.add((record.flags & MpiTallyRecord::kSends) != 0, rank_, tally_of(record),
                       (record.flags & MpiTallyRecord::kWithdrawn) != 0);
    }
    const Side empty = empty_side();
    for (size_t index = 0; index < envelopes.size(); ++index) {
      const MpiEnvelopeRecord& record = envelopes[index];
      const bool sends = record.sends != 0;
      const Envelope envelope{sends ? record.peer : rank_, sends ? rank_ : record.peer,
                              record.communicator, record.tag};
      const auto [entry, is_new] = result_.sides.try_emplace({envelope, sends}, empty);
      // Threads have no order, and one may have pooled what another has an envelope for.
      const bool is_whole = add_tallies(entry->second, record, by_envelope[index]) &&
                            pooling_threads.size() == pooling_threads.count(record.thread);
      if (!is_whole) partial_.insert(entry->first);
      finish_side(entry->second, envelope, sends, is_new);
    }
  }

  // False if some of its messages are missing, as in a copy of a running process.
  bool add_tallies(Side& side, const MpiEnvelopeRecord& envelope,
                   const std::vector<const MpiTallyRecord*>& records) {
    uint64_t count = 0;
    uint64_t last = 0;
    for (const MpiTallyRecord* record : records) {
      count += record->count;
      last = std::max(last, record->last);
      if ((record->flags & MpiTallyRecord::kUnordered) != 0) side.is_ordered = false;
      if (record->wildcard < taken_.size()) {
        taken_[record->wildcard][envelope.peer] += record->count;
        rooms_[record->wildcard].insert(record->first_bytes);
      }
      if ((record->flags & MpiTallyRecord::kWithdrawn) != 0) {
        side.withdrawn += record->count;
      } else {
        side.tallies.push_back(tally_of(*record));
      }
    }
    return envelope.overflowed == 0 && count == last;
  }

  void finish_side(Side& side, const Envelope& envelope, bool sends, bool has_one_thread) {
    bool may_be_overtaken = false;
    side.unsettled = 0;
    for (const Wildcard& wildcard : result_.wildcards) {
      if (sends || wildcard.unsettled == 0 || !wildcard.matches(envelope)) continue;
      side.unsettled += wildcard.unsettled;
      may_be_overtaken = true;
    }
    if (!has_one_thread || may_be_overtaken || side.withdrawn + side.cancels != 0)
      side.is_ordered = false;
    if (!sends) side.communicator = communicator_name(envelope.communicator);
  }

  // Both ranks of an envelope give it the same priority, and so tend to keep the same ones.
  void pool_excess_envelopes() {
    const size_t most =
        std::max(kEnvelopesInJob / std::max(process_.mpi()->world_size, 1), kLeastEnvelopesOfRank);
    std::multimap<uint64_t, std::pair<Envelope, bool>> by_priority;
    for (const auto& [key, side] : result_.sides) {
      const Envelope& envelope = key.first;
      if (result_.sides.size() <= most) break;
      by_priority.emplace(format::pool_key(envelope.communicator + envelope.tag, envelope.sender,
                                           envelope.receiver),
                          key);
    }
    size_t kept = 0;
    for (const auto& [priority, key] : by_priority) {
      if (++kept > most) partial_.insert(key);
    }
    for (const auto& key : partial_)
      result_.pool.add(key.second, key.first, result_.sides.extract(key).mapped());
  }

  Race race_of(Race::Kind kind, const Wildcard& wildcard) const {
    Race race;
    race.kind = kind;
    race.wildcard = race.rival = wildcard.call;
    race.receivers.add(race.rank = rank_);
    race.tag = wildcard.tag;
    race.communicator = wildcard.communicator_name;
    return race;
  }

  struct Taken {
    std::set<int> sources;
    std::set<uint32_t> rooms;
    uint64_t messages = 0;

    // After a matching probe the room may follow the message, so one alone says nothing.
    bool is_uniform_unlike(const Taken& other) const {
      return messages > 1 && rooms.size() == 1 && !other.rooms.empty() &&
             !other.rooms.contains(*rooms.begin());
    }
  };

  // A loop that the compiler has unrolled has several sites for one line.
  Taken taken_on_line_of(const Wildcard& wildcard) const {
    Taken taken;
    for (size_t at = 0; at < taken_.size(); ++at) {
      const Wildcard& each = result_.wildcards[at];
      if (each.call != wildcard.call || each.communicator != wildcard.communicator ||
          each.source != wildcard.source || each.tag != wildcard.tag) {
        continue;
      }
      for (const auto& [source, count] : taken_[at]) {
        taken.sources.insert(source);
        taken.messages += count;
      }
      if (const auto rooms = rooms_.find(at); rooms != rooms_.end())
        taken.rooms.insert(rooms->second.begin(), rooms->second.end());
    }
    return taken;
  }

  // Two wildcards in a row are harmless if they expect the same thing, or have one sender.
  bool expect_other_data(const format::MpiRivalRecord& record) const {
    const uint32_t first = record.wildcard;
    const uint32_t second = record.rival_wildcard;
    const Wildcard& earlier = result_.wildcards[first];
    const Wildcard& later = result_.wildcards[second];
    const Taken by_earlier = taken_on_line_of(earlier);
    const Taken by_later = taken_on_line_of(later);
    std::set<int> sources = by_earlier.sources;
    sources.insert(by_later.sources.begin(), by_later.sources.end());
    if (sources.size() < 2) return false;
    if (earlier.tag != later.tag || later.source != format::kAnyPeer || record.has_other_size != 0)
      return true;
    if (by_earlier.is_uniform_unlike(by_later) || by_later.is_uniform_unlike(by_earlier))
      return true;
    const Tally as_sent{.signature = later.signature, .least_bytes = 1};
    if (fit_of(catalog_, as_sent, {.signature = earlier.signature}) == Fit::kDiffers) return true;
    const auto records = process_.records<MpiWildcardRecord>();
    // Two gathers, each with a message from every source.
    return earlier.call != later.call && records[first].settled == sources.size() &&
           records[second].settled == sources.size();
  }

  void read_rival(const format::MpiRivalRecord& record) {
    const bool is_wildcard = record.rival_wildcard != format::kNoIndex;
    if (record.wildcard >= taken_.size() ||
        (is_wildcard && (record.rival_wildcard >= taken_.size() || !expect_other_data(record)))) {
      return;
    }
    const bool names_source =
        !is_wildcard || result_.wildcards[record.rival_wildcard].source != format::kAnyPeer;
    if (names_source && record.source == record.wildcard_source) return;
    Race race = race_of(names_source ? Race::Kind::kNamedSource : Race::Kind::kOtherData,
                        result_.wildcards[record.wildcard]);
    race.rival = call_key(record.site);
    race.sources.add(race.source = record.source);
    race.taken_from.add(race.other_source = record.wildcard_source);
    race.tag = record.tag;
    result_.races.push_back(std::move(race));
  }

  // Steps are rounds with one message from each source.
  void read_rounds(size_t index) {
    const MpiWildcardRecord& record = process_.records<MpiWildcardRecord>()[index];
    const Wildcard& wildcard = result_.wildcards[index];
    const std::map<int, uint64_t>& sources = taken_[index];
    if (record.source != format::kAnyPeer) return;
    const bool has_steps = (record.rounds & record.kIrregular) == 0 && record.round_size != 0 &&
                           record.round_size == sources.size() &&
                           std::ranges::all_of(sources, [&](const auto& each) {
                             return each.second * record.round_size == record.settled;
                           });
    const bool exchanges = (record.rounds & record.kSendsBetween) != 0;
    const bool sends_first = has_steps && record.rounds == record.kSendsBetween;
    Exchange& exchange = result_.exchanges[wildcard.call];
    (sends_first ? exchange.sending_first : exchange.others).add(rank_);
    if (!has_steps || record.round_size < 2 || (exchanges && !sends_first)) return;
    Race race = race_of(Race::Kind::kNextStep, wildcard);
    for (const auto& [source, count] : sources) race.sources.add(source);
    race.round_size = record.round_size;
    (exchanges ? result_.exchange_races : result_.races).push_back(std::move(race));
  }

  const Process& process_;
  Symbols& symbols_;
  int rank_;
  Catalog& catalog_;
  format::MpiTallyDoubtsRecord doubts_{};
  std::map<uint32_t, uint64_t> calls_;
  std::map<uint64_t, uint64_t> names_;
  std::vector<std::map<int, uint64_t>> taken_;  // each wildcard's messages, by source
  std::map<size_t, std::set<uint32_t>> rooms_;  // that each had for a source's first message
  std::set<std::pair<Envelope, bool>> partial_;
  RankMessages result_;
};

}  // namespace

bool Wildcard::matches(const Envelope& envelope) const {
  return (communicator == 0 || communicator == envelope.communicator) &&
         (source == format::kAnyPeer || source == envelope.sender) &&
         (tag == format::kAnyTag || tag == envelope.tag);
}

RankMessages read_messages(const Process& process, Symbols& symbols, int rank, Catalog& catalog) {
  return RankReader(process, symbols, rank, catalog).read();
}

}  // namespace hpcdiag::messages
