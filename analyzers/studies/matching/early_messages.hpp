// Messages that were sent after a collective, and received before the receiver had entered it.
#pragma once

#include "analyzers/studies/misuse/calls.hpp"

namespace hpcdiag::messages {

// The first of those with these three lines.
struct EarlyMessage {
  misuse::Call collective;
  misuse::Call send;
  misuse::Call receive;
  int sender = 0;
  int receiver = 0;
  RankSet receivers;  // of them all
};

struct EarlyMessages {
  std::vector<EarlyMessage> all;
};

}  // namespace hpcdiag::messages
