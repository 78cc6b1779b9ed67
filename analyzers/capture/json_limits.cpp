#include "analyzers/capture/json_limits.hpp"

namespace hpcdiag {

bool within_json_limits(std::string_view text) {
  size_t depth = 0;
  size_t values = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepestJson && values <= kMostJsonValues;
       ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++at;
    } else if (letter == '[' || letter == '{') {
      ++depth;
      ++values;
    } else if (letter == ']' || letter == '}') {
      if (depth > 0) --depth;
    } else if (letter == ',') {
      ++values;
    }
  }
  return depth <= kDeepestJson && values <= kMostJsonValues;
}

}  // namespace hpcdiag
