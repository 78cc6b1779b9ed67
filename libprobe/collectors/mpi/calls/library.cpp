#include "libprobe/collectors/mpi/calls/library.hpp"

#include <cstdio>
#include <cstdlib>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/warning.hpp"
#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/abi/topology.hpp"
#include "libprobe/collectors/mpi/calls/thread.hpp"
#include "libprobe/collectors/mpi/checks/collectives.hpp"
#include "libprobe/collectors/mpi/hangs/other_threads.hpp"
#include "libprobe/collectors/mpi/objects/communicator.hpp"
#include "libprobe/collectors/mpi/objects/epoch.hpp"
#include "libprobe/collectors/mpi/transport/transport.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/staging.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Evidence;
using format::MpiState;

SpinLock library_lock;  // never held across a call into MPI or the loader
std::atomic<const void*> recorded_mpi{nullptr};
format::MpiRecord*& record = library_record;
bool world_is_open = false;
int open_sessions = 0;
// A child that is forked after MPI_Init has its parent's MPI, and is no rank.
HPCDIAG_INHERITED std::atomic<bool> has_been_initialized{false};

// The loader binds a library that was opened with RTLD_DEEPBIND straight to MPI. The requests and
// handles that such a library frees would look leaked.
// This looks at the modules from the one that holds `first` on, or at all of them.
void look_for_unseen_callers(const void* first) {
  if (!library_is_recorded()) return;
  std::array<char, 256> text{};
  const auto is_unseen_call = [&text](const LoadedElf& module, const Reference& reference) {
    if (std::string_view(reference.name).substr(0, 4).find("MPI") == std::string_view::npos ||
        probe_definition(reference.name) == nullptr) {
      return false;
    }
    std::snprintf(text.data(), text.size(),
                  "%s calls %s past hpcdiag; open that library without RTLD_DEEPBIND",
                  module.name().data(), reference.name);
    return true;
  };
  const bool found = module_matches(recorded_mpi, [&](const LoadedElf& mpi) {
    return any_module([&](const LoadedElf& module) {
      if (module.contains(first)) first = nullptr;
      return first == nullptr && module.start() != mpi.start() &&
             module.any_reference(
                 [&mpi](void* target) { return mpi.contains(target); },
                 [&](const Reference& reference) { return is_unseen_call(module, reference); });
    });
  });
  static std::atomic<bool> reported{false};
  if (!found || reported.exchange(true)) return;
  lose(Evidence::kCalls);
  lose(Evidence::kLifetimes);
  note(Evidence::kLifetimes, text.data());
}

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

void record_library(const Library& mpi) {
  constexpr size_t kLongestVersion = 8192;  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING
  Array<char> buffer;
  const bool complete = query::prepare(mpi) && buffer.grow_to(kLongestVersion + 1);
  const std::string_view version = complete ? query::library_version(buffer) : "";
  const Abi found = complete ? detect_abi(mpi, version) : Abi{};
  if (found.name == format::MpiAbi::kUnknown) {
    warn("this MPI (%.*s) has neither Open MPI's nor MPICH's ABI: its calls are not recorded",
         static_cast<int>(version.size()), version.data());
  }
  if (complete) query::prepare_topology(mpi);
  if (complete) find_transport_layer(mpi, &buffer[0]);
  const Locked locked(library_lock);  // two first callers may both have come this far
  if (record == nullptr) {
    format::MpiRecord first{};
    first.abi = found.name;
    first.world_rank = -1;
    first.world_size = -1;
    first.unbuffered = is_switched_on(format::kUnbufferedVariable) ? 1 : 0;
    first.checks = is_switched_on(format::kVerifyVariable) ? format::MpiChecks::kVerify
                                                           : format::MpiChecks::kDefault;
    first.library = store_text(version);
    abi = found;
    publish(record, Table<format::MpiRecord>::append(first, Evidence::kCalls).record);
  }
  buffer.release();
}

// This calls MPI, so library_lock must not be held.
void describe_world() {
  const InsideProbe inside;
  publish(record->world_rank, query::rank(abi.comm_world));
  publish(record->world_size, query::size(abi.comm_world));
  publish(record->thread_level, query::thread_level());
  publish(record->spawned, query::has_parent() ? 1 : 0);
  Communicator::open_world();
  if (Communicator* world = Communicator::find(abi.comm_world))
    collectives::created(*world, nullptr);
}

bool initializes(Action action) {
  return action == Action::kInit || action == Action::kSessionInit;
}

void mark_running() {
  has_been_initialized = true;
  if (record->initialized_ns == 0) record->initialized_ns = clock_ns();
  publish(record->state, MpiState::kRunning);
}

void mark_closed() {
  publish(record->state,
          world_is_open || open_sessions > 0 ? MpiState::kRunning : MpiState::kFinalized);
}

void at_exit() {
  if (abi.name == format::MpiAbi::kUnknown || record->state == MpiState::kFinalized) return;
  const Thread* thread = PerThread<Thread>::get_if_present();
  if (thread != nullptr && thread->in_call()) {
    record->state = MpiState::kAborted;  // by a fatal error handler, or by a signal handler
  } else if (record->state == MpiState::kRunning && open_sessions == 0 && query::finalized()) {
    record->state = MpiState::kFinalized;
  }
}

// MPI's own plug-ins are many, and are closed inside its calls.
void before_dlclose(const void* library) {
  if (!thread_context.in_mpi()) look_for_unseen_callers(library);
}

HPCDIAG_COLLECTOR kMpi{.finish = at_exit, .job_unloads = before_dlclose, .is_in_call = [] {
                         return thread_context.in_mpi();
                       }};

}  // namespace

bool register_library(const void* mpi) {
  const void* first = nullptr;
  if (!recorded_mpi.compare_exchange_strong(first, mpi) && first != mpi) {
    warn("this process uses two MPI libraries: the calls of the second are not recorded");
    return false;
  }
  if (observe(record) == nullptr && !has_been_initialized && record_use(format::kUsesMpi)) {
    const InsideProbe inside;
    const Library library(mpi);
    library.keep_loaded();
    record_library(library);
  }
  return true;
}

void notice_initialization() {
  if (observe(record->state) != MpiState::kNotInitialized) return;
  if (!query::initialized() || query::finalized()) return;
  describe_world();
  const Locked locked(library_lock);
  world_is_open = true;
  mark_running();
}

void before_environment_call(Arguments arguments) {
  const Action action = arguments.spec.action;
  const bool finalizes = action == Action::kFinalize || action == Action::kSessionFinalize;
  if (finalizes) look_for_unseen_callers(nullptr);
  initializes(action) ? before_transport_opens() : before_transport_closes();
  if (action == Action::kAbort) {
    run_hooks(&Collector::mpi_aborts, arguments.integer(arguments.spec.code), false);
    staging::after_abort();
  }
  const Locked locked(library_lock);
  if (action == Action::kAbort) {
    record->abort_code = arguments.integer(arguments.spec.code);
    publish(record->state, MpiState::kAborted);
  } else if (finalizes) {
    record->finalizing_ns = clock_ns();
    if (record->state == MpiState::kRunning) publish(record->state, MpiState::kFinalizing);
  } else if (record->state == MpiState::kNotInitialized) {
    publish(record->state, MpiState::kInitializing);
    before_library_starts_threads();
  }
}

void after_environment_call(Arguments arguments) {
  CacheEpoch::advance();
  if (arguments.spec.action == Action::kInit) describe_world();
  if (initializes(arguments.spec.action)) after_transport_opened();
  const Locked locked(library_lock);
  after_library_started_threads();
  switch (arguments.spec.action) {
    case Action::kInit:
      world_is_open = true;
      return mark_running();
    case Action::kSessionInit:
      ++open_sessions;
      return mark_running();
    case Action::kFinalize:
      world_is_open = false;
      Communicator::close_world();
      return mark_closed();
    case Action::kSessionFinalize:
      --open_sessions;
      return mark_closed();
    default:
      return;
  }
}

}  // namespace hpcdiag::probe::mpi
