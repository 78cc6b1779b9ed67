// The wrappers of operator new and delete. The C++ library's call malloc and free, and are only
// passed on. Those of jemalloc and tcmalloc do not, and are tracked here.
#include <algorithm>
#include <cstdlib>

#include "libprobe/base/locks.hpp"
#include "libprobe/base/statics.hpp"
#include "libprobe/collectors/heap/allocator.hpp"
#include "libprobe/collectors/heap/tracking.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/process/collector.hpp"

namespace hpcdiag::probe::heap {
namespace {

// Every form takes at most three words, which both ABIs pass in registers.
using Function = void* (*)(uintptr_t, uintptr_t, uintptr_t);

struct Operator {
  enum class Next : uint8_t {
    kUnknown,
    kUsesMalloc,
    kAllocator,
    // No C++ library was loaded at start-up, as under Python. Later ones may be private copies, so
    // the wrappers call malloc and free themselves.
    kAbsent,
  };

  [[gnu::noinline]] Next find() {
    void* found = global_definition(symbol);
    function = reinterpret_cast<Function>(found);
    publish(next, found == nullptr           ? Next::kAbsent
                  : is_allocator_code(found) ? Next::kAllocator
                                             : Next::kUsesMalloc);
    return next;
  }
  Next kind() {
    const Next known = observe(next);
    return known == Next::kUnknown ? find() : known;
  }

  const char* symbol;
  Function function = nullptr;
  Next next = Next::kUnknown;
};

// If malloc fails, this calls a C++ library's operator new, which runs the new-handler and throws.
[[gnu::noinline]] void* new_from_malloc(const Operator& form, size_t size, uintptr_t second,
                                        uintptr_t third, bool aligned) {
  void* address = nullptr;
  const size_t bytes = std::max<size_t>(size, 1);
  if (!aligned) {
    address = std::malloc(bytes);
  } else if (posix_memalign(&address, std::max(second, sizeof address), bytes) != 0) {
    address = nullptr;
  }
  if (address != nullptr) return address;
  const auto own = reinterpret_cast<Function>(next_definition(form.symbol));
  return own == nullptr ? nullptr : own(size, second, third);
}

[[gnu::always_inline]] inline void* pass_new(Operator& form, size_t size, uintptr_t second,
                                             uintptr_t third, bool aligned) {
  const Operator::Next next = form.kind();
  if (next == Operator::Next::kUsesMalloc) return form.function(size, second, third);
  if (next == Operator::Next::kAbsent) return new_from_malloc(form, size, second, third, aligned);
  return track_allocation("operator new", size, form.function, size, second, third);
}

[[gnu::always_inline]] inline void pass_delete(Operator& form, void* address, uintptr_t second,
                                               uintptr_t third) {
  const Operator::Next next = form.kind();
  if (next == Operator::Next::kAbsent) return std::free(address);
  if (next == Operator::Next::kAllocator && !ends_unnoticed(address)) end_block(address);
  form.function(reinterpret_cast<uintptr_t>(address), second, third);
}

}  // namespace

// clang-format off
#define HPCDIAG_OPERATORS(NEW, DELETE)                                                             \
  NEW(_Znwm, false)                    NEW(_Znam, false)                                           \
  NEW(_ZnwmRKSt9nothrow_t, false)      NEW(_ZnamRKSt9nothrow_t, false)                             \
  NEW(_ZnwmSt11align_val_t, true)      NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, true)               \
  NEW(_ZnamSt11align_val_t, true)      NEW(_ZnamSt11align_val_tRKSt9nothrow_t, true)               \
  DELETE(_ZdlPv)                       DELETE(_ZdaPv)                                              \
  DELETE(_ZdlPvm)                      DELETE(_ZdaPvm)                                             \
  DELETE(_ZdlPvRKSt9nothrow_t)         DELETE(_ZdaPvRKSt9nothrow_t)                                \
  DELETE(_ZdlPvSt11align_val_t)        DELETE(_ZdaPvSt11align_val_t)                               \
  DELETE(_ZdlPvmSt11align_val_t)       DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)                 \
  DELETE(_ZdaPvmSt11align_val_t)       DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on

#define HPCDIAG_NEW(symbol, aligned)                                            \
  HPCDIAG_INHERITED static Operator form##symbol{#symbol};                      \
  HPCDIAG_EXPORT void* symbol(size_t size, uintptr_t second, uintptr_t third) { \
    return pass_new(form##symbol, size, second, third, aligned);                \
  }
#define HPCDIAG_DELETE(symbol)                                                   \
  HPCDIAG_INHERITED static Operator form##symbol{#symbol};                       \
  HPCDIAG_EXPORT void symbol(void* address, uintptr_t second, uintptr_t third) { \
    pass_delete(form##symbol, address, second, third);                           \
  }
HPCDIAG_OPERATORS(HPCDIAG_NEW, HPCDIAG_DELETE)

// Looks all operators up at once, so that no block is made by one library's new and ended by
// another's delete.
#define HPCDIAG_FIND(symbol, ...) form##symbol.kind();
static void find_operators(){HPCDIAG_OPERATORS(HPCDIAG_FIND, HPCDIAG_FIND)}

HPCDIAG_COLLECTOR kOperators{.load = find_operators};

}  // namespace hpcdiag::probe::heap
