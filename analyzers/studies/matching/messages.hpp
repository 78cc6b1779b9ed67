// What comparing each rank's sends with its peers' receives has found.
#pragma once

#include "analyzers/studies/matching/message_sides.hpp"

namespace hpcdiag::messages {

struct Envelope {
  int receiver = 0;
  int sender = 0;
  uint64_t communicator = 0;
  int tag = 0;

  auto operator<=>(const Envelope&) const = default;
};

// All that is wrong in one way between two lines.
struct Mismatch {
  RankSet senders;
  RankSet receivers;
  // The rest is of the first envelope. In the pool there is none.
  std::optional<Envelope> envelope;
  Misfit misfit;  // with Fit::kFits, a ready send that came too early
  uint64_t communicator = 0;
  bool receiver_stopped = false;
};

struct Race {
  enum class Kind {
    kNamedSource,  // a later receive names the source of a message that the wildcard could take
    kOtherData,    // a later wildcard expects something else
    kNextStep,     // nothing holds back a sender's message for the next step
    kStarved,      // the wildcard did take the message, and the later receive still waits
  };

  Kind kind = Kind::kNamedSource;
  uint64_t wildcard = 0;  // a call, as is the next
  uint64_t rival = 0;
  RankSet receivers;
  RankSet taken_from;  // whose messages the wildcard took
  RankSet sources;     // whose messages it could have taken; with kStarved, should have
  // The rest is of the lowest receiver.
  int rank = 0;
  int source = 0;
  int other_source = 0;  // one of `taken_from`
  int tag = 0;
  uint64_t communicator = 0;
  bool any_source = true;
  uint32_t round_size = 0;
};

// Messages of a job whose records are whole, and whose datatypes could still not be compared.
struct Gap {
  enum class Kind {
    kUnbalanced,   // the pool's sends and receives do not add up
    kUnknownType,  // the probe has no signature for them
  };

  Kind kind = Kind::kUnbalanced;
  uint64_t call = 0;
  RankSet ranks;
};

struct Matching {
  Catalog catalog;
  std::vector<Mismatch> mismatches;
  std::vector<Race> races;
  std::vector<Gap> gaps;
  std::string not_compared;  // why some messages could not be
};

}  // namespace hpcdiag::messages
