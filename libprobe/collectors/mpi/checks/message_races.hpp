// Watches one thread's wildcard receives for messages that they could have taken in the place of
// those that they did. The probe cannot see what a sender has waited for. But a sender cannot have
// waited for a thread that has only received.
#pragma once

#include "libprobe/collectors/mpi/abi/abi.hpp"
#include "libprobe/collectors/mpi/checks/message_tallies.hpp"

namespace hpcdiag::probe::mpi {

class RaceWatch;

// What goes with an MpiWildcardRecord. Only its owner uses the members after `owner`.
struct Wildcard {
  format::MpiWildcardRecord* record = nullptr;
  uint16_t index = format::MpiTallyRecord::kNoWildcard;
  const RaceWatch* owner = nullptr;
  uint64_t pending = 0;
  uint64_t taken = 0;
  Transfer rival;  // that was completed while this was pending
  bool has_rival = false;
  // Of the current round.
  uint32_t received = 0;
  Word first_buffer = 0;
  bool buffer_has_moved = false;
  bool is_batch = false;  // several were pending at once
  bool batch_is_over = false;
};

// One receive or probe of a Wildcard.
struct WildcardCall {
  Wildcard* wildcard = nullptr;
  Word buffer = 0;
  uint64_t posted_at = 0;  // the number of the thread's call
  bool is_blocking = false;
  bool only_probes = false;
};

class RaceWatch {
 public:
  // Every site must be introduced before its first call returns.
  void introduce(uint32_t site, const MpiFunction& function);

  void started_other_than_receive();
  void posted(WildcardCall& call);
  void cancelled(const WildcardCall& call);
  // `arrived` has the true source and tag.
  void took(const WildcardCall& call, const Transfer& arrived, const MessageTallies& tallies);

  // For a receive that names its source and tag. True if rival_arrived() should follow it.
  bool may_be_rival(const Transfer& receive);
  void rival_arrived();

 private:
  // Bits for what the thread's calls have done.
  enum Activity : uint32_t {
    kReceives = 1,  // from a named source
    kSends = 2,
    kGathers = 4,  // only receives in a collective, so nobody must wait for it
    kProbes = 8,   // for any source
    kOther = 16,
  };

  uint32_t activity_since_latest() const;
  bool was_silent_since_latest() const {
    return (activity_since_latest() & ~(kReceives | kGathers)) == 0;
  }
  void count_in_round(const WildcardCall& call, const Transfer& arrived, bool has_sent);
  void record(const Wildcard& wildcard, int32_t taken_from, const Transfer& rival);

  HashMap<const MpiFunction*> functions_;  // by site
  HashMap<bool> recorded_;
  uint64_t latest_active_start_ = 0;
  Wildcard* pending_ = nullptr;  // that was posted last
  // The latest to take a message from MPI_ANY_SOURCE.
  WildcardCall latest_;
  Transfer latest_message_;
  uint64_t latest_at_ = 0;
  bool probe_was_followed_ = false;  // by a receive from the source that it found
  // The receive that may_be_rival() last accepted.
  Transfer rival_;
  Wildcard* rival_of_ = nullptr;
  uint64_t taken_before_rival_ = 0;
  uint64_t pending_before_rival_ = 0;
};

}  // namespace hpcdiag::probe::mpi
