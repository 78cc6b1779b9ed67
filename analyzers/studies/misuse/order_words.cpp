// The words for a call at the wrong time, or on the wrong thread.
#include <fmt/core.h>

#include "analyzers/studies/misuse/argument_words.hpp"

namespace hpcdiag::misuse {
namespace {

constexpr auto kThreadLevels = std::to_array<std::string_view>(
    {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"});

// A capture may hold any number.
std::string_view level_name(int64_t level) {
  return kThreadLevels[static_cast<uint64_t>(level) < kThreadLevels.size() ? level : 0];
}

}  // namespace

ArgumentWords words_for_order(const Fault& fault) {
  const std::string& function = function_of(fault);
  const std::string_view level = level_name(fault.values[0]);
  const std::string started = fault.other.function + " set the level";
  using enum format::ArgumentFault;
  switch (static_cast<format::ArgumentFault>(fault.kind)) {
    case kBeforeInit:
      return {"before-init", function + " is called before MPI_Init",
              "Call MPI_Init first. The constructor of a global object runs before it."};
    case kAfterFinalize:
      return {"after-finalize",
              function + (format::mpi_function(function).action == format::Action::kFinalize
                              ? " is called a second time"
                              : " is called after MPI_Finalize"),
              "Call MPI_Finalize once, after all other MPI calls. Look for destructors and exit "
              "handlers that run later; they can ask MPI_Finalized.",
              "MPI was finalized"};
    case kSecondInit:
      return {"second-init", function + " is called a second time",
              "Initialize MPI once, even after MPI_Finalize. A library can ask MPI_Initialized.",
              "MPI was initialized"};
    case kOffMainThread:
      // Both MPIs answer a query from any thread.
      return {"thread-level",
              fmt::format("{} is called off the main thread, under {}", function, level),
              "Call it on the thread that initialized MPI (`omp master`, not `omp single`), or ask "
              "MPI_Init_thread for MPI_THREAD_MULTIPLE and check what it provides.",
              started, fault.call.function.empty() ? Severity::kWarning : Severity::kError};
    case kLevelNotAskedFor:
      return {"thread-level",
              fmt::format("{} is called off the main thread, though only {} was asked for",
                          function, level),
              fmt::format("Ask for the level that the program needs. This MPI gave {}; another "
                          "may not.",
                          level_name(fault.values[2])),
              started, Severity::kNote};
    case kInParallelRegion:
      return {"thread-level",
              function + " is called inside an OpenMP region, under MPI_THREAD_SINGLE",
              "Ask MPI_Init_thread for MPI_THREAD_FUNNELED.", started, Severity::kNote};
    case kConcurrentCalls:
      return {"thread-level",
              fmt::format("{} is called while another thread is in {}, under {}", function,
                          fault.other.function, level),
              format::mpi_function(function).action == format::Action::kFinalize
                  ? "Join the other threads before MPI_Finalize."
                  : "Guard every MPI call with one lock, or ask for MPI_THREAD_MULTIPLE.",
              "the other thread's call"};
    case kFinalizeOffMain:
      return {"thread-level", "MPI_Finalize is called off the main thread",
              "Finalize on the thread that initialized MPI.", "MPI was initialized"};
    default:
      return {"unknown", function + " has an invalid argument",
              "Read this capture with the version of hpcdiag that recorded it."};
  }
}

}  // namespace hpcdiag::misuse
