#include "libprobe/collectors/mpi/calls/callbacks.hpp"

#include <utility>

#include "libprobe/base/statics.hpp"
#include "libprobe/collectors/mpi/calls/failures.hpp"
#include "libprobe/collectors/mpi/calls/thread.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// A reduction function gets no argument that identifies it, so each function needs its own wrapper.
constexpr size_t kWrappers = 256;
// MPI still calls the wrappers in a forked child.
HPCDIAG_INHERITED std::array<std::atomic<Word>, kWrappers> functions{};
HPCDIAG_INHERITED std::array<std::atomic<bool>, kWrappers> handles_errors{};
HPCDIAG_THREAD_LOCAL bool runs_callback = false;

// Every parameter is an integer or an address. Fortran's copy callback has the most.
using CallbackWords = std::array<Word, 7>;

[[gnu::noinline]] Word run_callback(size_t wrapper, const CallbackWords& words) {
  // Error handlers are variadic, and the other kinds don't mind being called so.
  const auto function = reinterpret_cast<Word (*)(Word, ...)>(functions[wrapper].load());
  Thread* thread = PerThread<Thread>::get_if_present();
  const bool in_mpi = thread != nullptr && thread->in_call();
  const bool was_running = in_mpi && format::in_callback(*thread->record);
  // The handler may throw or jump, and then the call never returns its error.
  const bool reports_error = in_mpi && !was_running && handles_errors[wrapper];
  if (reports_error) call_failed({*reinterpret_cast<const int*>(words[1]), false});
  if (in_mpi) publish_callback_state(*thread->record, true);
  if (thread == nullptr) {
    ++other_callbacks.started;
    ++other_callbacks.running;
  }
  const bool is_nested = std::exchange(runs_callback, true);
  const Word result = std::apply(function, words);
  runs_callback = is_nested;
  if (reports_error) expect_same_error_again();
  if (thread == nullptr) --other_callbacks.running;
  if (in_mpi && PerThread<Thread>::get_if_present() == thread)
    publish_callback_state(*thread->record, was_running);
  return result;
}

template <size_t kWrapper>
Word callback_wrapper(Word a0, Word a1, Word a2, Word a3, Word a4, Word a5, Word a6) {
  return run_callback(kWrapper, {a0, a1, a2, a3, a4, a5, a6});
}

template <size_t... kNumbers>
constexpr auto list_wrappers(std::index_sequence<kNumbers...> /*unused*/) {
  return std::array{callback_wrapper<kNumbers>...};
}

void* wrapper_of(void* function, bool is_error_handler) {
  static constexpr auto kList = list_wrappers(std::make_index_sequence<kWrappers>());
  const auto address = reinterpret_cast<Word>(function);
  for (size_t number = 0; number < kWrappers; ++number) {
    Word taken_by = 0;
    if (functions[number].compare_exchange_strong(taken_by, address) || taken_by == address) {
      handles_errors[number] = is_error_handler;
      return reinterpret_cast<void*>(kList[number]);
    }
  }
  other_callbacks.some_unwrapped = true;
  return function;
}

}  // namespace

void wrap_callbacks(Arguments arguments) {
  const InsideProbe inside;
  const std::string_view name = arguments.spec.name;
  const bool is_error_handler = name.ends_with("_errhandler") || name == "MPI_Errhandler_create";
  for (uint32_t left = arguments.spec.callbacks; left != 0; left &= left - 1) {
    const auto position = static_cast<Position>(std::countr_zero(left));
    void* function = arguments.address(position);
    if (function != nullptr && !is_mpi_code(function))
      arguments.replace(position, wrapper_of(function, is_error_handler));
  }
}

bool is_in_callback() {
  return runs_callback;
}

}  // namespace hpcdiag::probe::mpi
