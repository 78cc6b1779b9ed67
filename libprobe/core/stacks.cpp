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

using Script = std::span<const python::Frame>;

uint64_t key_of(std::span<void* const> addresses, Script script) {
  uint64_t key = 1;
  for (void* address : addresses) key = combine(key, reinterpret_cast<uintptr_t>(address));
  for (const python::Frame& frame : script) key = combine(key, python::key_of(frame));
  return key;
}

// A script's frames take the place of the interpreter's.
format::Frame* describe(std::span<void* const> addresses, Script script, format::Frame* out) {
  const auto interpreter = script.empty() ? addresses.end()
                                          : std::find_if(addresses.begin(), addresses.end(),
                                                         python::is_in_interpreter_file);
  out = std::transform(addresses.begin(), interpreter, out, frame_of);
  out = std::transform(script.begin(), script.end(), out, python::store);
  for (void* address : std::span(interpreter, addresses.end())) {
    if (python::interpreter_has_own_file() && python::is_in_interpreter_file(address)) continue;
    *out++ = frame_of(address);
  }
  return out;
}

uint32_t store_frames(std::span<void* const> addresses, Script script) {
  if (addresses.empty()) return format::kNoIndex;
  const uint64_t key = key_of(addresses, script);
  {
    const Locked locked(stacks_lock);
    if (const uint32_t* known = stack_indexes.find(key)) return *known;
    if (stack_indexes.size() >= kMaxStacks) {
      lose(kEvidence);
      return format::kNoIndex;
    }
  }
  std::array<format::Frame, kMaxFrames + python::kMaxFrames> frames{};
  const format::Frame* end = describe(addresses, script, frames.data());

  const Locked locked(stacks_lock);
  if (const uint32_t* known = stack_indexes.find(key)) return *known;
  const format::Span stored = Table<format::Frame>::append_all({frames.cbegin(), end}, kEvidence);
  const uint32_t index = Table<format::StackRecord>::append({stored}, kEvidence).index;
  stack_indexes.insert(key, index);
  return index;
}

}  // namespace

uint32_t store_stack(std::span<void* const> addresses) {
  return store_frames(addresses.first(std::min(addresses.size(), kMaxFrames)), {});
}

CallStack::CallStack() {
  const InsideProbe inside;
  size_ = unwind(addresses_).size();
  if (python::present()) script_size_ = python::frames(script_).size();
}

uint64_t CallStack::key() const {
  return key_of({addresses_.data(), size_}, {script_.data(), script_size_});
}

uint32_t CallStack::store() const {
  return store_frames({addresses_.data(), size_}, {script_.data(), script_size_});
}

}  // namespace hpcdiag::probe
