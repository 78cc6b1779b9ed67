// A part of Report: the findings that the user's configuration or baseline took out of it.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

struct SetAside {
  enum class By { kSuppression, kThreshold, kBaseline };

  struct Entry {
    Finding finding;
    By by = By::kSuppression;
    std::string reason;
  };

  std::vector<Entry> entries;
  std::vector<std::string> unused_suppressions;  // "hpcdiag.toml:7 (rule request-leak)"
};

// "2 suppressed and 1 in the baseline"; empty if there are none.
std::string set_aside_text(const SetAside& aside);

}  // namespace hpcdiag
