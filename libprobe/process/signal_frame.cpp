#include "libprobe/process/signal_frame.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe {

#if defined(__x86_64__)

// The kernel puts the context just above the return address.
asm(R"(
  .pushsection .text
  .p2align 4
  .globl hpcdiag_before_handler
  .hidden hpcdiag_before_handler
  .type hpcdiag_before_handler, %function
hpcdiag_before_handler:
  .cfi_startproc
  endbr64
  lea 8(%rsp), %rcx
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rdx
  .cfi_adjust_cfa_offset 8
  cmp %rcx, %rdx
  je 1f
  xor %esi, %esi
  xor %edx, %edx
1:
  call hpcdiag_choose_handler
  mov %rax, %r11
  mov %rdx, %rcx
  pop %rdx
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  add %rcx, %rsi
  add %rcx, %rdx
  add %rcx, %rsp
  xor %eax, %eax
  jmp *%r11
  .cfi_endproc
  .size hpcdiag_before_handler, . - hpcdiag_before_handler
  .popsection
)");

namespace {

// The kernel writes the mask there, and grows the main thread's stack if it may.
bool can_write(uintptr_t address) {
  return syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, address, sizeof(uint64_t)) == 0;
}

}  // namespace

std::optional<ptrdiff_t> move_to_interrupted_stack(ucontext_t& context) {
  constexpr uintptr_t kRedZone = 128;
  constexpr uintptr_t kAlignment = 64;  // of the saved vector registers
  constexpr uintptr_t kPage = 4096;
  const auto base = reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
  const size_t size = context.uc_stack.ss_size;
  uintptr_t from = reinterpret_cast<uintptr_t>(&context) - sizeof(void*);
  const uintptr_t below = context.uc_mcontext.gregs[REG_RSP] - kRedZone;
  if (from - base >= size || below - base - 1 < size) return 0;

  const KeepsErrno keeps_errno;
  const uintptr_t shift = (below - (base + size)) & ~(kAlignment - 1);
  size_t bytes = base + size - from;
  uintptr_t to = from + shift;
  for (size_t at = 0; at < bytes; at += kPage - (to + at) % kPage) {
    if (!can_write(to + at)) return std::nullopt;
  }
  // Not memcpy, which a sanitizer would intercept.
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
  auto& vectors = reinterpret_cast<ucontext_t*>(reinterpret_cast<uintptr_t>(&context) + shift)
                      ->uc_mcontext.fpregs;
  if (vectors != nullptr)
    vectors = reinterpret_cast<fpregset_t>(reinterpret_cast<uintptr_t>(vectors) + shift);
  return static_cast<ptrdiff_t>(shift);
}

#else

void hpcdiag_before_handler(int number, siginfo_t* info, void* context) {
  hpcdiag_choose_handler(number, info, static_cast<ucontext_t*>(context))
      .handler(number, info, context);
}

std::optional<ptrdiff_t> move_to_interrupted_stack(ucontext_t& /*context*/) {
  return 0;
}

#endif

}  // namespace hpcdiag::probe
