#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hpcdiag {

// What is unknown is empty, or line 0.
struct SourceFrame {
  std::string path;
  uint32_t line = 0;
  std::string function;
  std::string text = {};  // of that line
};

// All that one address stands for: the functions inlined there, innermost first, then the real one.
using InlineChain = std::vector<SourceFrame>;

}  // namespace hpcdiag
