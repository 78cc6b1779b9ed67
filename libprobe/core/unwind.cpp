// A private copy of libgcc's unwinder makes no system call, and unlike libunwind it does not put a
// second exception runtime into the job. But it interprets each frame's CFI anew, so on x86-64 it
// serves only for stacks that have an unusual frame.
#include "libprobe/core/unwind.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <array>
#include <atomic>

#include "libprobe/core/frame_rule.hpp"
#include "libprobe/core/modules.hpp"
#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {
namespace {

std::span<void*> unwind_with_libgcc(std::span<void*> buffer) {
  std::span<void*> unused = buffer;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& room = *static_cast<std::span<void*>*>(state);
        auto* address = reinterpret_cast<void*>(_Unwind_GetIP(context));
        if (address == nullptr || room.empty()) return _URC_END_OF_STACK;
        if (!is_probe_code(address)) {
          room[0] = address;
          room = room.subspan(1);
        }
        return _URC_NO_REASON;
      },
      &unused);
  return buffer.first(buffer.size() - unused.size());
}

}  // namespace

#if defined(__x86_64__)

extern "C" void* __libc_stack_end;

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

[[gnu::noinline]] CachedRule learn_rule(uintptr_t address, CacheSet& set) {
  FrameRule rule = frame_rule_at(address - 1);  // inside the call
  if (rule.offset_words > CachedRule::kMostOffsetWords || rule.rbp_words > UINT8_MAX) rule = {};
  const CachedRule learned{rule.offset_words, is_probe_code(reinterpret_cast<void*>(address)),
                           static_cast<uint64_t>(rule.kind), rule.rbp_words,
                           address >> CachedRule::kSetBits};
  if (learned.tag != address >> CachedRule::kSetBits) return learned;
  set[1].store(set[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[0].store(learned, std::memory_order_relaxed);
  return learned;
}

CachedRule rule_for(uintptr_t address) {
  CacheSet& set = cache[address % cache.size()];
  for (const std::atomic<CachedRule>& way : set) {
    const CachedRule rule = way.load(std::memory_order_relaxed);
    if (rule.tag == address >> CachedRule::kSetBits) [[likely]]
      return rule;
  }
  return learn_rule(address, set);
}

// glibc puts a thread's descriptor just above its stack. For a stack that the job made itself, the
// bound is loose.
uintptr_t stack_end_above(uintptr_t rsp) {
  const auto thread = static_cast<uintptr_t>(pthread_self());
  return rsp < thread ? thread : reinterpret_cast<uintptr_t>(__libc_stack_end);
}

uintptr_t word_at(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);
}

}  // namespace

std::span<void*> unwind(std::span<void*> buffer) {
  uintptr_t address = 0;
  uintptr_t rsp = 0;
  uintptr_t rbp = 0;
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
               : "=a"(address), "=c"(rsp), "=d"(rbp));
  const uintptr_t end = stack_end_above(rsp);
  if (rsp >= end) return unwind_with_libgcc(buffer);
  size_t count = 0;
  while (count < buffer.size()) {
    const CachedRule rule = rule_for(address);
    if (rule.in_probe == 0) buffer[count++] = reinterpret_cast<void*>(address);
    const auto kind = static_cast<Kind>(rule.kind);
    uintptr_t cfa = rule.offset_words * kWord;
    uintptr_t rbp_slot = 0;
    if (kind == Kind::kFromRsp) [[likely]] {
      cfa += rsp;
    } else if (kind == Kind::kFromRbp) {
      cfa += rbp;
    } else if (kind == Kind::kRealigned && rbp - cfa >= rsp && rbp - cfa < rbp && rbp < end) {
      cfa = word_at(rbp - cfa);
      rbp_slot = rbp;
    } else if (kind == Kind::kUnusual) {
      return unwind_with_libgcc(buffer);
    } else {
      break;
    }
    // Wrong CFI ends the stack, not the job.
    if (cfa < rsp + kWord || cfa > end) break;
    if (rule.rbp_words != 0) rbp_slot = cfa - rule.rbp_words * kWord;
    if (rbp_slot != 0) rbp = word_at(rbp_slot);
    address = word_at(cfa - kWord);
    rsp = cfa;
    if (address >> CachedRule::kSetBits == 0) break;
  }
  return buffer.first(count);
}

// The next library may be loaded at the same addresses.
HPCDIAG_EXPORT int dlclose(void* library) noexcept {
  const auto next = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "dlclose"));
  const int result = next(library);
  for (CacheSet& set : cache) {
    for (std::atomic<CachedRule>& way : set) {
      if (way.load(std::memory_order_relaxed).tag != 0) way.store({}, std::memory_order_relaxed);
    }
  }
  return result;
}

#else

std::span<void*> unwind(std::span<void*> buffer) {
  return unwind_with_libgcc(buffer);
}

#endif

}  // namespace hpcdiag::probe
