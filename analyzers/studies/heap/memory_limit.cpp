#include "analyzers/studies/heap/memory_limit.hpp"

#include <array>

#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

struct LimitWords {
  std::string_view name;
  const char* text;
};

constexpr auto kLimitWords = std::to_array<LimitWords>({
    {"node", "the node's memory"},
    {"cgroup", "the cgroup's limit"},
    {"slurm", "Slurm's memory limit"},
    {"ulimit-v", "the `ulimit -v`"},
    {"ulimit-d", "the `ulimit -d`"},
    {"overcommit", "the node's limit on committed memory"},
    {"gpu", "the GPU's memory"},
});

}  // namespace

std::string_view limit_name(MemoryLimit limit) {
  return kLimitWords.at(static_cast<size_t>(limit)).name;
}

std::string limit_text(MemoryLimit limit, uint64_t bytes) {
  return kLimitWords.at(static_cast<size_t>(limit)).text +
         (bytes == 0 ? "" : " of " + bytes_text(static_cast<double>(bytes)));
}

}  // namespace hpcdiag
