// What the wildcards of a rank that never finished have to do with its end.
#pragma once

#include "analyzers/studies/matching/message_ranks.hpp"

namespace hpcdiag::messages {

struct StoppedRank {
  // Whether the functions below need this envelope.
  bool needs(const Catalog& catalog, const Envelope& envelope, const Side& sends,
             const Side& receives) const;

  // A pending wildcard that fits none of the messages that it can take, as when MPI has ended the
  // rank for one that was too long. No sender's messages may be in the pool.
  std::optional<Mismatch> misfit_wildcard(const Catalog& catalog) const;

  // A receive or probe whose message a wildcard has taken, while one that it could have taken is
  // left.
  std::optional<Race> starved_receive() const;

  std::vector<Wildcard> wildcards;
  std::map<Envelope, uint64_t> waiting_probes;          // their calls
  std::map<Envelope, std::pair<Side, Side>> envelopes;  // their sends and receives
};

}  // namespace hpcdiag::messages
