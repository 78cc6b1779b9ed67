// A private copy of libgcc's unwinder makes no system call, and unlike libunwind it does not put a
// second exception runtime into the job. But it interprets each frame's CFI anew, so on x86-64 it
// serves only for stacks that have an unusual frame.
#include "libprobe/stacks/unwind.hpp"

#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "libprobe/base/hash_map.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/stacks/frame_rule.hpp"
#include "libprobe/stacks/own_stack.hpp"
#include "libprobe/stacks/stack_frame.hpp"

namespace hpcdiag::probe {
namespace {

Unwound unwind_with_libgcc(std::span<void*> buffer) {
  struct State {
    std::span<void*> room;
    bool in_signal_handler = false;
  } state{buffer};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* stored) {
        auto& [room, in_signal_handler] = *static_cast<State*>(stored);
        int interrupted = 0;
        auto* address = reinterpret_cast<void*>(_Unwind_GetIPInfo(context, &interrupted));
        in_signal_handler = interrupted != 0;
        if (address == nullptr || room.empty() || in_signal_handler) return _URC_END_OF_STACK;
        if (!is_probe_code(address)) {
          room[0] = address;
          room = room.subspan(1);
        }
        return _URC_NO_REASON;
      },
      &state);
  return {buffer.first(buffer.size() - state.room.size()), state.in_signal_handler};
}

size_t only_instruction(const Interrupted& at, uintptr_t floor, std::span<uintptr_t> buffer) {
  buffer[0] = at.instruction + 1;
  return at.stack_pointer >= floor ? 1 : 0;
}

}  // namespace

uintptr_t function_of(uintptr_t instruction) {
  if (!kCanUnwindInterrupted) return 0;
  return reinterpret_cast<uintptr_t>(
      _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(instruction + 1)));
}

StackHash hash_of(const Unwound& stack) {
  uint64_t hash = 1;
  for (void* address : stack.addresses) hash = combine(hash, reinterpret_cast<uintptr_t>(address));
  return {hash, stack.in_signal_handler};
}

#if defined(__x86_64__)

namespace {

using Kind = FrameRule::Kind;
constexpr uintptr_t kWord = sizeof(uintptr_t);

// A rule with the high bits of its return address. Being one word, it needs no lock.
struct CachedRule {
  static constexpr int kSetBits = 12;
  static constexpr uint32_t kMostOffsetWords = (1U << 17) - 1;

  uint64_t offset_words : 17;
  uint64_t in_probe : 1;
  uint64_t kind : 3;
  uint64_t rbp_words : 8;
  uint64_t tag : 35;
};
using CacheSet = std::array<std::atomic<CachedRule>, 2>;
std::array<CacheSet, size_t{1} << CachedRule::kSetBits> cache;
std::atomic<bool> cache_used{false};

CachedRule read_rule(uintptr_t address) {
  FrameRule rule = frame_rule_at(address - 1);  // inside the call
  if (rule.offset_words > CachedRule::kMostOffsetWords || rule.rbp_words > UINT8_MAX) rule = {};
  return {rule.offset_words, is_probe_code(reinterpret_cast<void*>(address)),
          static_cast<uint64_t>(rule.kind), rule.rbp_words, address >> CachedRule::kSetBits};
}

[[gnu::noinline]] CachedRule learn_rule(uintptr_t address, CacheSet& set) {
  const CachedRule learned = read_rule(address);
  if (learned.tag != address >> CachedRule::kSetBits) return learned;
  set[1].store(set[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[0].store(learned, std::memory_order_relaxed);
  cache_used = true;
  return learned;
}

// Without `kLearns`, a new frame is an unusual one.
template <bool kLearns>
CachedRule rule_for(uintptr_t address) {
  CacheSet& set = cache[address % cache.size()];
  for (const std::atomic<CachedRule>& way : set) {
    const CachedRule rule = way.load(std::memory_order_relaxed);
    if (rule.tag == address >> CachedRule::kSetBits) [[likely]]
      return rule;
  }
  return kLearns ? learn_rule(address, set) : CachedRule{};
}

// glibc puts a thread's descriptor just above its stack. For a stack that the job made itself, the
// bound is loose.
uintptr_t stack_end_above(uintptr_t rsp) {
  const auto thread = static_cast<uintptr_t>(pthread_self());
  return rsp < thread ? thread : reinterpret_cast<uintptr_t>(__libc_stack_end);
}

struct Position {
  uintptr_t address;  // in the frame's function, after a call
  uintptr_t rsp;
  uintptr_t rbp_slot;  // where the frame's rbp is saved
  uintptr_t end;       // of the stack
};

// Follows the stack outwards while `visit` returns true. `read` loads each word that the path
// depends on. Returns the kind of the last frame.
template <class RuleOf, class Read, class Visit>
[[gnu::always_inline]] inline Kind walk(Position start, RuleOf rule_of, Read read, Visit visit) {
  auto [address, rsp, rbp_slot, end] = start;
  if (rsp >= end) return Kind::kUnusual;
  for (; address >> CachedRule::kSetBits != 0; address = read(rsp - kWord)) {
    const CachedRule rule = rule_of(address);
    if (rule.in_probe == 0 && !visit(address, rsp)) break;
    const auto kind = static_cast<Kind>(rule.kind);
    uintptr_t cfa = rule.offset_words * kWord;
    if (kind == Kind::kFromRsp) [[likely]] {
      cfa += rsp;
    } else if (kind == Kind::kFromRbp) {
      cfa += read(rbp_slot);
    } else if (kind == Kind::kRealigned) {
      const uintptr_t rbp = read(rbp_slot);
      if (rbp < rsp + cfa || rbp >= end) break;
      cfa = read(rbp - cfa);
      rbp_slot = rbp;
    } else {
      return kind;
    }
    // Wrong CFI ends the stack, not the job.
    if (cfa < rsp + kWord || cfa > end) break;
    // In an epilogue the table still gives rbp's slot after it has been popped.
    const uintptr_t saved_at = cfa - rule.rbp_words * kWord;
    if (rule.rbp_words != 0 && saved_at >= rsp) rbp_slot = saved_at;
    rsp = cfa;
  }
  return Kind::kOutermost;
}

// Visits `depth` addresses at most, from a frame record: the caller's rbp, then the return address.
template <bool kLearns, class Read, class Visit>
[[gnu::always_inline]] inline Kind walk(const uintptr_t* frame, size_t depth, Read read,
                                        Visit visit) {
  const auto record = reinterpret_cast<uintptr_t>(frame);
  const uintptr_t rsp = record + 2 * kWord;
  return walk(
      {read(record + kWord), rsp, record, stack_end_above(rsp)},
      [](uintptr_t address) { return rule_for<kLearns>(address); }, read,
      [&](uintptr_t address, uintptr_t /*rsp*/) {
        visit(address);
        return --depth > 0;
      });
}

// 0 unless a direct call comes before the return address.
uintptr_t target_of_call(uintptr_t after, MemoryReader& memory) {
  constexpr uint8_t kDirectCall = 0xe8;
  if (memory.read<uint8_t>(after - 5) != kDirectCall) return 0;
  uint32_t distance = 0;
  for (uintptr_t at = after - 1; at > after - 5; --at) {
    distance = distance << 8 | memory.read<uint8_t>(at);
  }
  return after + static_cast<int32_t>(distance);
}

// The kernel does not tell a sleeping thread's rbp, and libc's waits do not save it. This looks up
// the stack for the frame record of the function at `address`: it ends in a return address whose
// call goes to that function. Returns 0 if there is none.
uintptr_t find_frame_record(uintptr_t address, uintptr_t rsp, MemoryReader& memory) {
  constexpr uintptr_t kLargestFrame = 2048;
  constexpr uintptr_t kFurthestCall = uintptr_t{1} << 28;
  const uintptr_t function = function_of(address - 1);
  for (uintptr_t record = rsp; function != 0 && record < rsp + kLargestFrame; record += kWord) {
    const uintptr_t after = memory.read(record + kWord);
    if (record % (2 * kWord) == 0 && after - function + kFurthestCall < 2 * kFurthestCall &&
        target_of_call(after, memory) == function) {
      return record;
    }
  }
  return 0;
}

struct Walked {
  size_t stored = 0;
  size_t frames = 0;  // with those below the floor
  uintptr_t last = 0;
};

Walked walk_stopped(const Position& start, uintptr_t floor, MemoryReader& memory,
                    std::span<uintptr_t> buffer) {
  // An unusual instruction is most likely in a PLT entry, which has pushed nothing.
  const auto rule_of = [&start](uintptr_t address) {
    const CachedRule rule = rule_for<true>(address);
    return address != start.address || static_cast<Kind>(rule.kind) != Kind::kUnusual
               ? rule
               : CachedRule{1, rule.in_probe, static_cast<uint64_t>(Kind::kFromRsp), 0, 0};
  };
  Walked walked;
  uintptr_t last_rsp = start.rsp;
  const auto read = [&](uintptr_t address) {
    return address != 0 ? memory.read(address) : find_frame_record(walked.last, last_rsp, memory);
  };
  walk(start, rule_of, read, [&](uintptr_t address, uintptr_t rsp) {
    walked.last = address;
    last_rsp = rsp;
    ++walked.frames;
    if (rsp >= floor) buffer[walked.stored++] = address;
    return walked.stored < buffer.size();
  });
  return walked;
}

// In _start or clone, whose tables say that they have no caller.
bool starts_thread(uintptr_t address) {
  return function_of(address - 1) != 0 &&
         static_cast<Kind>(rule_for<true>(address).kind) == Kind::kOutermost;
}

bool follows_indirect_call(uintptr_t address, MemoryReader& memory) {
  for (uintptr_t length = 2; length <= 7; ++length) {
    if (memory.read<uint8_t>(address - length) == 0xff &&
        (memory.read<uint8_t>(address - length + 1) & 0x38) == 0x10) {
      return true;
    }
  }
  return false;
}

// Frames keep the return addresses of earlier calls in their unused words. So at first only a call
// of the very function counts, or one through a pointer from its own library.
bool may_have_called(uintptr_t word, uintptr_t instruction, bool strictly, MemoryReader& memory) {
  constexpr uintptr_t kLongestFunction = 256 << 10;
  if (word < MemoryReader::kPage || word >> format::Frame::kAddressBits != 0) return false;
  const char* library = library_name(reinterpret_cast<void*>(word)).data();
  const bool is_own = library == library_name(reinterpret_cast<void*>(instruction)).data();
  if ((strictly && !is_own) || function_of(word - 1) == 0) return false;
  if (follows_indirect_call(word, memory)) return true;
  const uintptr_t target = target_of_call(word, memory);
  return target != 0 && (!strictly || (instruction - target < kLongestFunction &&
                                       function_of(target) == function_of(instruction)));
}

// Assembly code, such as OpenBLAS's kernels, has no unwind table or a wrong one. Its return address
// is a little above the stack pointer, or above a register that keeps the stack pointer's old
// value. A word there counts if the stack unwinds from it to the thread's start. Returns how many
// callers were stored.
size_t search_for_callers(const Interrupted& at, uintptr_t floor, bool strictly,
                          MemoryReader& memory, std::span<uintptr_t> buffer) {
  constexpr uintptr_t kSearchedBytes = 1024;
  constexpr uintptr_t kLargestFrame = 256 << 10;
  for (uintptr_t from = at.stack_pointer; from - at.stack_pointer < kLargestFrame;) {
    const uintptr_t end = from + kSearchedBytes;
    for (uintptr_t slot = from / kWord * kWord; slot < end; slot += kWord) {
      const uintptr_t word = memory.read(slot);
      if (!may_have_called(word, at.instruction, strictly, memory)) continue;
      const Walked walked =
          walk_stopped({word, slot + kWord, 0, UINTPTR_MAX}, floor, memory, buffer);
      if (walked.stored == buffer.size() || starts_thread(walked.last)) return walked.stored;
    }
    if (end < from) break;
    from = UINTPTR_MAX;
    for (const uintptr_t value : at.registers) {
      if (value >= end) from = std::min(from, value);
    }
  }
  return 0;
}

constexpr auto kWordAt = [](uintptr_t address) { return own_stack::read(address); };

[[gnu::always_inline]] inline const uintptr_t* first_frame() {
  const uintptr_t* frame = frame_on_job_stack();
  return frame != nullptr ? frame : own_frame();
}

template <bool kLearns>
[[gnu::always_inline]] inline bool walk_into(std::span<void*> buffer, Unwound& stack) {
  size_t count = 0;
  const Kind last = walk<kLearns>(first_frame(), buffer.size(), kWordAt, [&](uintptr_t address) {
    buffer[count++] = reinterpret_cast<void*>(address);
  });
  stack = {buffer.first(count), last == Kind::kSignal};
  return last != Kind::kUnusual;
}

// Walks through the probe's frames too, since a frame ends where its caller's begins.
template <bool kLearns>
[[gnu::always_inline]] inline bool find_frame(uintptr_t wanted, StackFrame& found) {
  constexpr size_t kDeepest = 256;
  constexpr uintptr_t kAboveFirstFrame = 256 << 10;  // thread variables, and the like
  const auto record = reinterpret_cast<uintptr_t>(first_frame());
  const uintptr_t end = stack_end_above(record);
  found = {};
  if (wanted < record || wanted >= end) return true;
  const auto rule_of = [](uintptr_t address) {
    CachedRule rule = rule_for<kLearns>(address);
    rule.in_probe = 0;
    return rule;
  };
  size_t depth = 0;
  uintptr_t outermost = 0;
  const Kind last = walk({own_stack::read(record + kWord), record + 2 * kWord, record, end},
                         rule_of, kWordAt, [&](uintptr_t address, uintptr_t rsp) {
                           if (rsp <= wanted) found.instruction = address;
                           if (rsp > wanted && found.end == 0) found.end = rsp;
                           outermost = rsp;
                           return ++depth < kDeepest;
                         });
  found.is_on_thread_stack = found && end - outermost < kAboveFirstFrame;
  return last != Kind::kUnusual;
}

}  // namespace

[[gnu::noinline]] StackFrame frame_holding(uintptr_t address) {
  StackFrame found;
  if (!find_frame<false>(address, found)) on_probe_stack([&] { find_frame<true>(address, found); });
  return found;
}

[[gnu::noinline]] Unwound unwind(std::span<void*> buffer) {
  Unwound stack{};
  if (walk_into<false>(buffer, stack)) return stack;
  on_probe_stack([&] {
    if (!walk_into<true>(buffer, stack)) stack = unwind_with_libgcc(buffer);
  });
  return stack;
}

std::optional<StackHash> hash_of_known_frames(const uintptr_t* frame, size_t depth) {
  if (const uintptr_t* on_job_stack = frame_on_job_stack()) frame = on_job_stack;
  uint64_t hash = 1;
  const auto add = [&hash](uintptr_t address) { hash = combine(hash, address); };
  const Kind last = walk<false>(frame, depth, kWordAt, add);
  if (last == Kind::kUnusual) return std::nullopt;
  return StackHash{hash, last == Kind::kSignal};
}

size_t unwind_interrupted(const Interrupted& at, uintptr_t floor, MemoryReader& memory,
                          std::span<uintptr_t> buffer) {
  if (!kCanUnwindInterrupted) return only_instruction(at, floor, buffer);
  const Position start{at.instruction + 1, at.stack_pointer, at.frame_pointer_at, UINTPTR_MAX};
  const Walked walked = walk_stopped(start, floor, memory, buffer);
  // A wrong table gives a second frame that is no code.
  const bool is_lost =
      walked.frames == 1 || (walked.frames == 2 && function_of(walked.last - 1) == 0);
  if (!is_lost || starts_thread(walked.last)) return walked.stored;
  const size_t own = only_instruction(at, floor, buffer);
  const std::span<uintptr_t> rest = buffer.subspan(own);
  const size_t callers = search_for_callers(at, floor, true, memory, rest);
  return own + (callers != 0 ? callers : search_for_callers(at, floor, false, memory, rest));
}

std::span<StackWord> words_of_stack(const uintptr_t* frame, size_t depth,
                                    std::span<StackWord> buffer) {
  size_t count = 0;
  bool fits = true;
  const auto read = [&](uintptr_t address) {
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(frame);
    const StackWord word{offset / kWord, own_stack::read(address)};
    fits = fits && count < buffer.size() && word.index * kWord == offset &&
           word.value == own_stack::read(address) && own_stack::can_read(address);
    if (fits) buffer[count++] = word;
    return own_stack::read(address);
  };
  const bool usual = walk<false>(frame, depth, read, [](uintptr_t) {}) != Kind::kUnusual;
  return buffer.first(usual && fits ? count : 0);
}

void forget_frames() {
  if (!cache_used.exchange(false)) return;
  for (CacheSet& set : cache) {
    for (std::atomic<CachedRule>& way : set) {
      if (way.load(std::memory_order_relaxed).tag != 0) way.store({}, std::memory_order_relaxed);
    }
  }
}

#else

Unwound unwind(std::span<void*> buffer) {
  Unwound stack{};
  on_probe_stack([&] { stack = unwind_with_libgcc(buffer); });
  return stack;
}

std::optional<StackHash> hash_of_known_frames(const uintptr_t* /*frame*/, size_t /*depth*/) {
  return std::nullopt;
}

size_t unwind_interrupted(const Interrupted& at, uintptr_t floor, MemoryReader& /*memory*/,
                          std::span<uintptr_t> buffer) {
  return only_instruction(at, floor, buffer);
}

StackFrame frame_holding(uintptr_t /*address*/) {
  return {};
}

void forget_frames() {}

std::span<StackWord> words_of_stack(const uintptr_t* /*frame*/, size_t /*depth*/,
                                    std::span<StackWord> /*buffer*/) {
  return {};
}

#endif

}  // namespace hpcdiag::probe
