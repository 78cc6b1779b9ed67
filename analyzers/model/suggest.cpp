#include "analyzers/model/suggest.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace hpcdiag {
namespace {

// `name` is in lower case.
size_t edit_distance(std::string_view word, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : word) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (std::tolower(letter) == name[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view word, const std::vector<std::string>& names) {
  size_t best = std::max<size_t>(2, word.size() / 3) + 1;
  std::string nearest;
  for (const std::string& name : names) {
    const size_t distance = edit_distance(word, name);
    const bool abbreviates = word.size() >= 3 && name.starts_with(word);
    if (distance < best || (abbreviates && nearest.empty())) {
      best = std::min(best, distance);
      nearest = name;
    }
  }
  return nearest.empty() ? "" : " Did you mean '" + nearest + "'?";
}

}  // namespace hpcdiag
