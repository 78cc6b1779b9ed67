#include "libprobe/core/stacks.hpp"

#include "libprobe/core/hash_map.hpp"
#include "libprobe/core/modules.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/table.hpp"

namespace hpcdiag::probe {
namespace {

constexpr size_t kMaxStacks = 32768;
constexpr auto kEvidence = format::Evidence::kStacks;

SpinLock stacks_lock;
HashMap<uint32_t> stack_indexes;

uint64_t key_of(std::span<void* const> addresses) {
  uint64_t key = 1;
  for (void* address : addresses) key = combine(key, reinterpret_cast<uintptr_t>(address));
  return key;
}

}  // namespace

uint32_t store_stack(std::span<void* const> addresses) {
  addresses = addresses.first(std::min(addresses.size(), kMaxFrames));
  if (addresses.empty()) return format::kNoIndex;
  const uint64_t key = key_of(addresses);
  {
    const Locked locked(stacks_lock);
    if (const uint32_t* known = stack_indexes.find(key)) return *known;
    if (stack_indexes.size() >= kMaxStacks) {
      lose(kEvidence);
      return format::kNoIndex;
    }
  }
  std::array<format::Frame, kMaxFrames> frames{};
  std::transform(addresses.begin(), addresses.end(), frames.begin(), frame_of);

  const Locked locked(stacks_lock);
  if (const uint32_t* known = stack_indexes.find(key)) return *known;
  const format::Span stored =
      Table<format::Frame>::append_all({frames.data(), addresses.size()}, kEvidence);
  const uint32_t index = Table<format::StackRecord>::append({stored}, kEvidence).index;
  stack_indexes.insert(key, index);
  return index;
}

CallStack::CallStack() {
  const InsideProbe inside;
  size_ = unwind(addresses_).size();
}

uint64_t CallStack::key() const {
  return key_of({addresses_.data(), size_});
}

}  // namespace hpcdiag::probe
