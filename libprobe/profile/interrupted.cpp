// A signal can come where unwind tables are wrong: in longjmp, in a throw, in a switch of
// user-level threads. So no word of the stack is read before the kernel has said that it can be.
#include "libprobe/profile/interrupted.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "libprobe/core/frame_rule.hpp"
#include "libprobe/core/modules.hpp"

namespace hpcdiag::probe::profile {
namespace {

using Kind = FrameRule::Kind;
constexpr uintptr_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kSmallestPage = 4096;
constexpr size_t kMostSteps = 512;

class StackReader {
 public:
  bool read(uintptr_t address, uintptr_t& word) {
    if (address % kWord != 0 || address < kSmallestPage) return false;
    if (address / kSmallestPage != readable_page_) {
      // The kernel copies the mask in before it refuses the invalid operation.
      syscall(SYS_rt_sigprocmask, -1, address, nullptr, kWord);
      if (errno != EINVAL) return false;
      readable_page_ = address / kSmallestPage;
    }
    word = *reinterpret_cast<const uintptr_t*>(address);
    return true;
  }

 private:
  uintptr_t readable_page_ = 0;
};

bool step_to_caller(Registers& at, bool innermost, StackReader& reader) {
  FrameRule rule = frame_rule_at(at.instruction - 1);
  // Most likely a PLT entry, which has pushed nothing.
  if (innermost && rule.kind == Kind::kUnusual) rule = {Kind::kFromRsp, 1};
  uintptr_t cfa = rule.offset_words * kWord;
  if (rule.kind == Kind::kFromRsp) {
    cfa += at.stack;
  } else if (rule.kind == Kind::kFromRbp) {
    cfa += at.base;
  } else if (rule.kind != Kind::kRealigned || !reader.read(at.base - cfa, cfa) ||
             !reader.read(at.base, at.base)) {
    return false;
  }
  if (cfa <= at.stack) return false;
  at.stack = cfa;
  if (rule.rbp_words != 0 && !reader.read(cfa - rule.rbp_words * kWord, at.base)) return false;
  return reader.read(cfa - kWord, at.instruction) && at.instruction >= kSmallestPage;
}

}  // namespace

Registers registers_of([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  const auto value = [&](int name) {
    return static_cast<uintptr_t>(context.uc_mcontext.gregs[name]);
  };
  return {value(REG_RIP), value(REG_RSP), value(REG_RBP)};
#elif defined(__aarch64__)
  return {context.uc_mcontext.pc, context.uc_mcontext.sp};
#else
  return {};
#endif
}

size_t walk_stack(Registers at, uintptr_t floor, std::span<uintptr_t> buffer) {
  StackReader reader;
  size_t count = 0;
  ++at.instruction;
  for (size_t step = 0; step < kMostSteps && count < buffer.size(); ++step) {
    if (at.stack >= floor && !is_probe_code(reinterpret_cast<void*>(at.instruction))) {
      buffer[count++] = at.instruction;
    }
    if (!kCanUnwind || !step_to_caller(at, step == 0, reader)) break;
  }
  return count;
}

}  // namespace hpcdiag::probe::profile
