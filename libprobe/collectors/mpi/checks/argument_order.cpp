// When, and on which thread, a call may be made (MPI 4.1, 11.2 and 11.6).
#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/checks/argument_checks.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/writer/table.hpp"
#include "mpi_function_table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiState;

std::atomic<uint32_t> init_site{format::kNoIndex};
std::atomic<uint32_t> finalize_site{format::kNoIndex};
std::atomic<int> level_asked_for{Constants::kMultiple};  // of MPI_Init_thread
std::atomic<bool> has_had_sessions{false};               // each has a thread level of its own
HPCDIAG_THREAD_LOCAL bool is_main_thread = false;

// The site of a call that another thread is in at this moment, or kNoIndex.
uint32_t concurrent_call() {
  uint32_t site = format::kNoIndex;
  Table<format::MpiThreadRecord>::for_each([&site](const format::MpiThreadRecord& thread) {
    const uint32_t current = observe(thread.current_site);
    // An exception from an error handler leaves a thread in its callback, and in its call.
    if (&thread != thread_context.mpi_record && current != format::kNoIndex &&
        observe(thread.callback_state) % 2 == 0) {
      site = current;
    }
  });
  return site;
}

void check_thread(const CheckedCall& call) {
  const int level = observe(mpi_record().thread_level);
  const bool finalizes = call.arguments.spec.action == Action::kFinalize;
  const Argument provided{kAbsent, level};
  if (!is_main_thread) {
    if (level <= Constants::kFunneled) {
      reject(call, ArgumentFault::kOffMainThread, provided, {}, init_site);
      return;
    }
    if (finalizes) {
      reject(call, ArgumentFault::kFinalizeOffMain, provided, {}, init_site);
    } else if (level_asked_for <= Constants::kFunneled) {
      reject(call, ArgumentFault::kLevelNotAskedFor, {kAbsent, level_asked_for}, {level},
             init_site);
    }
  } else if (level == Constants::kSingle && call.site != format::kNoIndex &&
             thread_context.openmp != format::OpenMpState::kOutsideRegions) {
    reject(call, ArgumentFault::kInParallelRegion, provided, {}, init_site);
  }
  if (level == Constants::kSerialized || (level == Constants::kMultiple && finalizes)) {
    if (const uint32_t other = concurrent_call(); other != format::kNoIndex)
      reject(call, ArgumentFault::kConcurrentCalls, provided, {}, other);
  }
}

}  // namespace

bool world_is_initialized() {
  return init_site != format::kNoIndex && finalize_site == format::kNoIndex;
}

bool check_order(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  const MpiState state = observe(mpi_record().state);
  if (call.nested) return state == MpiState::kRunning || state == MpiState::kFinalizing;
  if (spec.action == Action::kInit) {
    return init_site == format::kNoIndex ||
           reject(call, ArgumentFault::kSecondInit, {}, {}, init_site);
  }
  if (state == MpiState::kRunning || state == MpiState::kFinalizing) [[likely]] {
    if (world_is_initialized() && !has_had_sessions && spec.action != Action::kAbort)
      check_thread(call);
    return true;
  }
  if (format::kMpiParameters[spec.id].any_time) return false;
  if (state == MpiState::kNotInitialized) return reject(call, ArgumentFault::kBeforeInit);
  return state == MpiState::kFinalized &&
         reject(call, ArgumentFault::kAfterFinalize, {}, {}, finalize_site);
}

void follow_order(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const Action action = arguments.spec.action;
  if (action == Action::kSessionInit) has_had_sessions = true;
  if (action == Action::kFinalize) finalize_site = call.site;
  if (action != Action::kInit) return;
  is_main_thread = true;
  init_site = call.site;
  const CheckedParameter required = format::kMpiParameters[arguments.spec.id].checked[0];
  if (required.check == ParameterCheck::kThreadLevel)
    level_asked_for = arguments.integer(arguments.fortran() ? 0 : required.position);
}

}  // namespace hpcdiag::probe::mpi
