#include "libprobe/mpi/intercept.hpp"

#include <utility>

#include "libprobe/core/clock.hpp"
#include "libprobe/core/modules.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/warning.hpp"
#include "libprobe/core/weak_references.hpp"
#include "libprobe/mpi/handles.hpp"
#include "libprobe/mpi/library.hpp"
#include "libprobe/mpi/payload.hpp"
#include "libprobe/mpi/requests.hpp"

namespace hpcdiag::probe::mpi {
namespace {

template <size_t... kPositions>
Word call_with(void* function, const Word* words, std::index_sequence<kPositions...> /*unused*/) {
  return reinterpret_cast<Word (*)(decltype(Word{kPositions})...)>(function)(words[kPositions]...);
}

[[gnu::always_inline]] inline Word pass_on(const Entry& entry, const Word* words) {
  switch (passed_words(entry.arity)) {
    case 6:
      return call_with(entry.next, words, std::make_index_sequence<6>());
    case 8:
      return call_with(entry.next, words, std::make_index_sequence<8>());
    default:
      return call_with(entry.next, words, std::make_index_sequence<16>());
  }
}

[[gnu::cold]] bool find_next(Entry& entry) {
  clear_false_weak_references();
  void* next = next_definition(entry.symbol);
  if (next == nullptr) return false;
  meet_library();
  publish(entry.next, next);
  return true;
}

// The job found the name with dlsym, and only the probe has it.
[[gnu::cold]] Word fail_as_missing(const Entry& entry, const Word* words) {
  constexpr int kError = 16;  // MPI_ERR_OTHER in Open MPI, MPI_ERR_INTERN in MPICH
  warn("%s was called, but no MPI library in this process has it", entry.symbol);
  if (entry.fortran() && words[entry.error] != 0)
    *reinterpret_cast<int*>(words[entry.error]) = kError;
  return kError;
}

// Open MPI's conversion of Fortran handles is fatal before MPI_Init and after MPI_Finalize.
bool handles_are_readable(const Arguments& arguments) {
  if (!arguments.fortran() || abi.name != format::MpiAbi::kOpenMpi) return true;
  const format::MpiState state = observe(mpi_record().state);
  return state == format::MpiState::kRunning || state == format::MpiState::kFinalizing;
}

Handle handle_to_free(const Arguments& arguments) {
  const HandleParameter& freed = arguments.spec.frees;
  if (!freed || arguments.address(freed.position) == nullptr) return 0;
  return arguments.handle_at(freed.kind, arguments.address(freed.position));
}

bool waits_for_communication(const CallSpec& spec) {
  if (spec.category == CallCategory::kCompletion) return spec.action == Action::kComplete;
  return !spec.makes && spec.category != CallCategory::kHandle;
}

// Returns the bytes that the call moved.
uint64_t follow_success(const Arguments& arguments, LiveObjects& objects, Site& site,
                        Handle freed) {
  const CallSpec& spec = arguments.spec;
  if (freed != 0) follow_freed(arguments, objects, freed);
  if (site.internal()) return 0;
  if (spec.action == Action::kGetContents) {
    follow_type_contents(arguments, objects, site);
    return 0;
  }
  const bool has_data = spec.type != kAbsent || spec.types != kAbsent;
  const uint64_t bytes = has_data ? payload_bytes(arguments, site.type_size) : 0;
  if (spec.makes) follow_made(arguments, objects, site, bytes);
  return spec.makes.kind == ObjectKind::kPersistentRequest ? 0 : bytes;
}

Word record_call(const Entry& entry, Word* words, const void* caller, Thread& thread) {
  const Arguments arguments(entry, words);
  const CallSpec& spec = arguments.spec;
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const bool nested = frame < thread.call.frame;
  const OpenCall outer = nested ? thread.call : OpenCall{};
  const bool readable = handles_are_readable(arguments);
  const Handle freed = readable ? handle_to_free(arguments) : 0;
  // A Fortran binding going on into the same call. A callback that frees another handle of the same
  // kind, as attribute destructors do, is a call of its own.
  if (outer.fortran && outer.function == spec.id && outer.freed == freed)
    return pass_on(entry, words);

  Site* site = thread.site(spec, caller, nested);
  if (site == nullptr) [[unlikely]] {
    lose(format::Evidence::kCalls);
    lose(format::Evidence::kLifetimes);
    return pass_on(entry, words);
  }
  const bool environment = spec.category == CallCategory::kEnvironment && !site->internal();
  thread.call = {
      frame,   freed,          site->internal() ? outer.site : site->index(), outer.saved_handles,
      spec.id, entry.fortran()};
  Requests requests(arguments, thread);
  Status status;
  int error = 0;
  if (spec.request != kAbsent && readable) requests.save();
  if (spec.status != kAbsent) ask_for_status(arguments, status);
  if (entry.fortran() && words[entry.error] == 0) arguments.replace(entry.error, &error);
  if (environment) before_environment_call(arguments);

  const uint64_t start = ticks();
  if (!nested) thread.record->entered_ticks = start;
  publish(thread.record->current_site, thread.call.site);
  const Word result = pass_on(entry, words);
  const uint64_t elapsed = ticks_since(start);

  // A user-level thread may have been resumed on another thread, whose data this is not.
  if (PerThread<Thread>::get_if_present() != &thread) [[unlikely]] {
    lose(format::Evidence::kLifetimes);
    return result;
  }
  publish(thread.record->current_site, outer.site);
  const bool succeeded =
      (entry.fortran() ? *arguments.address<int>(entry.error) : static_cast<int>(result)) == 0;
  uint64_t bytes = 0;
  if (environment && succeeded) after_environment_call(arguments);
  if (spec.request != kAbsent) {
    bytes = requests.follow(*site, succeeded);
  } else if (succeeded && (readable || spec.action == Action::kSessionInit)) {
    bytes = follow_success(arguments, *thread.objects, *site, freed);
  }
  if (!site->internal()) {
    site->count_call(bytes, elapsed);
    if (waits_for_communication(spec)) thread.objects->next_step();
  }
  thread.call = outer;
  return result;
}

}  // namespace

Word intercept(Entry& entry, Word* words, const void* caller) {
  if (observe(entry.next) == nullptr && !find_next(entry)) [[unlikely]] {
    return fail_as_missing(entry, words);
  }
  if (!recording() || abi.name == format::MpiAbi::kUnknown) [[unlikely]]
    return pass_on(entry, words);
  Thread* thread = PerThread<Thread>::get();
  if (thread != nullptr && thread->usable()) [[likely]]
    return record_call(entry, words, caller, *thread);
  lose(format::Evidence::kCalls);
  lose(format::Evidence::kLifetimes);
  return pass_on(entry, words);
}

}  // namespace hpcdiag::probe::mpi
