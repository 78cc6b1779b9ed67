#include "libprobe/mpi/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>

#include "libprobe/core/clock.hpp"
#include "libprobe/core/collector.hpp"
#include "libprobe/core/modules.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/table.hpp"
#include "libprobe/core/warning.hpp"
#include "libprobe/mpi/communicator.hpp"
#include "libprobe/mpi/entry.hpp"
#include "libprobe/mpi/epoch.hpp"
#include "libprobe/mpi/other_threads.hpp"
#include "libprobe/mpi/queries.hpp"
#include "libprobe/mpi/thread.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Evidence;
using format::MpiState;

SpinLock library_lock;
format::MpiRecord*& record = library_record;
bool world_is_open = false;
int open_sessions = 0;

// A tool that is linked into the program, or preloaded before the probe, gets the job's calls first
// and hands them to PMPI. Objects that it ends would look leaked.
void look_for_earlier_tool() {
  for (const char* function : functions_that_end_objects()) {
    void* first = dlsym(RTLD_DEFAULT, function);
    Dl_info info{};
    void* symbol = nullptr;
    if (is_probe_code(first) || dladdr1(first, &info, &symbol, RTLD_DL_SYMENT) == 0) continue;
    const bool only_a_jump_slot =
        symbol == nullptr || static_cast<const ElfW(Sym)*>(symbol)->st_shndx == SHN_UNDEF;
    if (only_a_jump_slot) continue;
    std::array<char, 512> text{};
    std::snprintf(text.data(), text.size(),
                  "%s defines %s itself, so hpcdiag may miss those calls; build it without its "
                  "profiling layer, or make that layer a shared library",
                  info.dli_fname, function);
    lose(Evidence::kLifetimes);
    note(Evidence::kLifetimes, text.data());
    return;
  }
}

void open_world() {
  world_is_open = true;
  record->world_rank = query::rank(abi.comm_world);
  record->world_size = query::size(abi.comm_world);
  record->thread_level = query::thread_level();
  record->spawned = query::has_parent() ? 1 : 0;
  Communicator::open_world();
}

void mark_running() {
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

HPCDIAG_COLLECTOR kMpi{.finish = at_exit};

}  // namespace

bool sends_are_unbuffered() {
  const char* value = std::getenv(format::kUnbufferedVariable);
  return value != nullptr && std::string_view(value) == "1";
}

void meet_library() {
  if (observe(record) != nullptr || !keep_process(format::kUsesMpi)) return;
  // The loader's lock is taken here, so ours comes after: two first callers may both do this work.
  const InsideProbe inside;
  const bool complete = query::prepare();
  constexpr size_t kLongestVersion = 8192;  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING
  std::array<char, kLongestVersion + 1> buffer{};
  const std::string_view version = query::library_version(buffer);
  const Abi found = complete ? detect_abi(version) : Abi{};
  {
    const Locked locked(library_lock);
    if (record != nullptr) return;
    format::MpiRecord first{};
    first.abi = found.name;
    first.world_rank = -1;
    first.world_size = -1;
    first.unbuffered = sends_are_unbuffered() ? 1 : 0;
    first.library = store_text(version);
    abi = found;
    publish(record, Table<format::MpiRecord>::append(first, Evidence::kCalls).record);
  }
  if (found.name != format::MpiAbi::kUnknown) {
    look_for_earlier_tool();
    return;
  }
  warn("this MPI (%.*s) has neither Open MPI's nor MPICH's ABI: its calls are not recorded",
       static_cast<int>(version.size()), version.data());
}

void notice_initialization() {
  if (observe(record->state) != MpiState::kNotInitialized) return;
  if (!query::initialized() || query::finalized()) return;
  const Locked locked(library_lock);
  open_world();
  mark_running();
}

void before_environment_call(Arguments arguments) {
  const Locked locked(library_lock);
  const Action action = arguments.spec.action;
  if (action == Action::kAbort) {
    record->abort_code = arguments.integer(arguments.spec.code);
    publish(record->state, MpiState::kAborted);
  } else if (action == Action::kFinalize || action == Action::kSessionFinalize) {
    record->finalizing_ns = clock_ns();
    if (record->state == MpiState::kRunning) publish(record->state, MpiState::kFinalizing);
  } else if (record->state == MpiState::kNotInitialized) {
    publish(record->state, MpiState::kInitializing);
    before_library_starts_threads();
  }
}

void after_environment_call(Arguments arguments) {
  Epoch::end();
  const Locked locked(library_lock);
  after_library_started_threads();
  switch (arguments.spec.action) {
    case Action::kInit:
      open_world();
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
