// One rank's records of messages, with keys in the place of indexes.
#pragma once

#include "analyzers/studies/matching/messages.hpp"

namespace hpcdiag::messages {

struct Wildcard {
  bool matches(const Envelope& envelope) const;

  uint64_t communicator = 0;  // 0 for any
  int source = format::kAnyPeer;
  int tag = format::kAnyTag;
  uint64_t call = 0;
  uint64_t signature = 0;
  uint64_t unsettled = 0;
  uint64_t communicator_name = 0;
};

// The messages that are not compared by envelope.
class Pool {
 public:
  void add(bool sends, int rank, const Tally& tally, bool is_withdrawn);
  void add(bool sends, const Envelope& envelope, const Side& side);
  void merge(const Pool& other);
  bool empty() const { return entries_.empty(); }

  // All ranks must have finished. Nothing unless every message was received.
  std::optional<Mismatch> compare(const Catalog& catalog) const;
  // Where not every message was: the receives that some send would not fit.
  std::vector<Gap> gaps(const Catalog& catalog) const;

 private:
  struct Entry {
    Tally tally;
    RankSet ranks;
  };
  using Key = std::tuple<bool, bool, uint64_t, uint64_t>;  // sends, withdrawn, call, signature

  void add(const Key& key, const Entry& entry);
  bool is_balanced() const;

  std::map<Key, Entry> entries_;
  HPCDIAG_FIELDS(entries_)
};

// How the ranks use a line that receives from MPI_ANY_SOURCE between its sends.
struct Exchange {
  RankSet sending_first;  // in every step, and with nothing else between steps
  RankSet others;
};

struct RankMessages {
  std::map<std::pair<Envelope, bool>, Side> sides;  // the bool says whether they are sends
  Pool pool;
  std::vector<Wildcard> wildcards;
  std::vector<Race> races;
  std::vector<Race> exchange_races;  // these hold only if their sources send first too
  std::map<uint64_t, Exchange> exchanges;
  std::map<Envelope, uint64_t> waiting_probes;  // their calls
  std::set<uint64_t> untyped_calls;             // whose signature is unknown
  bool is_exact = true;                         // else it has nothing
};

RankMessages read_messages(const Process& process, Symbols& symbols, int rank, Catalog& catalog);

}  // namespace hpcdiag::messages
