// Enters a handler of the job's as the kernel would have: on the stack that it asked for, and with
// no frame of ours in its traceback.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <optional>

namespace hpcdiag::probe {

using SignalHandler = void (*)(int, siginfo_t*, void*);

struct HandOver {
  SignalHandler handler;
  ptrdiff_t shift;  // by which the kernel's frame was moved
};

extern "C" {
// The handler to install. It calls the next function, and then jumps to the one that is returned.
[[gnu::visibility("hidden")]] void hpcdiag_before_handler(int number, siginfo_t* info,
                                                          void* context);
// `info` and `context` are null if another handler, and not the kernel, made the call.
[[gnu::visibility("hidden")]] HandOver hpcdiag_choose_handler(int number, siginfo_t* info,
                                                              ucontext_t* context);
}

#if defined(__x86_64__)
inline constexpr bool kCanMoveSignalFrame = true;
#else
inline constexpr bool kCanMoveSignalFrame = false;
#endif

// Copies the kernel's frame from the alternate stack to the interrupted one, and returns the
// distance: 0 if it is there already, and nothing if that stack is full.
std::optional<ptrdiff_t> move_to_interrupted_stack(ucontext_t& context);

}  // namespace hpcdiag::probe
