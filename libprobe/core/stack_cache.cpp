#include "libprobe/core/stack_cache.hpp"

#include <unwind.h>

#include <csignal>

#include "libprobe/core/stacks.hpp"
#include "libprobe/core/system.hpp"
#include "libprobe/format/container.hpp"

namespace hpcdiag::probe {
namespace {

constexpr size_t kMostSteps = 32768;
constexpr size_t kProbeFrames = 8;

struct ReturnSlots {
  uintptr_t above = 0;
  std::array<const uint64_t*, kMaxFrames + kProbeFrames> slots{};
  size_t count = 0;
  bool usable = true;
};

// A call on x86-64 leaves its return address just below the frame's canonical address. Signal
// frames and other processors do not, and their stacks are unwound every time.
_Unwind_Reason_Code add_slot(_Unwind_Context* context, void* state) {
  auto& found = *static_cast<ReturnSlots*>(state);
  const uintptr_t address = _Unwind_GetIP(context);
  const uintptr_t frame = _Unwind_GetCFA(context);
  if (address == 0 || found.count == found.slots.size()) return _URC_END_OF_STACK;
  if (frame <= found.above && found.count == 0) return _URC_NO_REASON;
  const auto* slot = reinterpret_cast<const uint64_t*>(frame) - 1;
  found.usable = frame > found.above && *slot == address;
  found.above = frame;
  found.slots[found.count++] = slot;
  return found.usable ? _URC_NO_REASON : _URC_END_OF_STACK;
}

uint64_t first_key(const void* frame) {
  return combine(python::present() ? python::position() : 1, reinterpret_cast<uintptr_t>(frame));
}

}  // namespace

// Reading outwards, and stopping at the first word that differs, keeps to frames that exist.
[[gnu::noinline]] uint32_t StackCache::current() {
  const void* frame = __builtin_frame_address(0);
  uint64_t key = first_key(frame);
  while (const Step* step = steps_.find(key)) {
    if (step->next == nullptr) return step->stack;
    key = combine(key, *step->next);
  }
  const InsideProbe inside;
  return learn(frame);
}

[[gnu::noinline]] uint32_t StackCache::learn(const void* frame) {
  if (on_signal_stack()) return format::kNoIndex;
  const uint32_t stack = current_stack();
  if (steps_.size() >= kMostSteps) return stack;
  ReturnSlots found{reinterpret_cast<uintptr_t>(frame)};
  _Unwind_Backtrace(add_slot, &found);
  if (!found.usable || found.count == 0) return stack;
  uint64_t key = first_key(frame);
  for (const uint64_t* slot : std::span(found.slots.data(), found.count)) {
    if (!remember(key, {slot, format::kNoIndex})) return stack;
    key = combine(key, *slot);
  }
  remember(key, {nullptr, stack});
  return stack;
}

bool StackCache::remember(uint64_t key, const Step& step) {
  Step* known = steps_.find(key);
  if (known == nullptr) return steps_.insert(key, step);
  *known = step;
  return true;
}

bool on_signal_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace hpcdiag::probe
