// Finds the send whose message was too long for a receive.
#pragma once

#include "analyzers/studies/misuse/errors.hpp"

namespace hpcdiag::misuse {

// The likeliest of the process's sends to rank `receiver`, if any fits.
std::optional<LongSend> find_long_send(const Process& sender, Symbols& symbols, int receiver,
                                       const FailedReceive& receive);

}  // namespace hpcdiag::misuse
