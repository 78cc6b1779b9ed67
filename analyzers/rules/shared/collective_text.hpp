// The words for a mismatch of collectives. Its first side is the one that the finding is placed at.
#pragma once

#include "analyzers/studies/matching/collective_mismatches.hpp"

namespace hpcdiag::rules {

const char* difference_name(collectives::Difference difference);
std::string data_text(const collectives::Side& side);
std::string summary_of(const collectives::Mismatch& mismatch);
std::string label_of(const collectives::Mismatch& mismatch, const collectives::Side& side);
std::vector<std::string> notes_of(const collectives::Mismatch& mismatch);
std::string fix_of(const collectives::Mismatch& mismatch);

}  // namespace hpcdiag::rules
