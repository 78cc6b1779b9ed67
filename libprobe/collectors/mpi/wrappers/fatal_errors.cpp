// Learns of a fatal error before MPI ends the rank, in any function, wrapped or not. An error
// handler of the probe's own would show in MPI_Comm_get_errhandler, and change MPI's messages.
#include <sys/uio.h>

#include "libprobe/collectors/mpi/abi/definitions.hpp"
#include "libprobe/collectors/mpi/calls/failures.hpp"
#include "libprobe/collectors/mpi/calls/library.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"

namespace hpcdiag::probe::mpi {
namespace {

void on_fatal_error(const RaisedError& error) {
  static std::atomic<bool> has_failed{false};
  if (!recording() || InsideProbe::active() || has_failed.exchange(true)) return;
  const KeepsErrno keeps_errno;
  if (observe(library_record) == nullptr) {  // it is the job's first call
    if (const void* mpi = any_definition(kRealMpiSymbol)) register_library(mpi);
  }
  if (!library_is_recorded()) return;
  call_failed(error);
  run_hooks(&Collector::mpi_aborts, error.code, true);
}

// Open MPI reaches its predefined handlers through their exported names.
void run_open_mpis_handler(const char* symbol, void* object, int* code, const char* function) {
  on_fatal_error({code != nullptr ? *code : 0, true, function != nullptr ? function : ""});
  using Handler = void (*)(void*, int*, ...);
  if (const auto handler = reinterpret_cast<Handler>(next_definition(symbol)))
    handler(object, code, function, nullptr);
}

// What follows the first `marker` in `text`; empty without one.
std::string_view after(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + marker.size());  // substr may throw, which would link the C++ runtime
  return text;
}

// MPICH and its descendants export nothing on that path, but print one of these first:
//   Abort(CODE) on node 1 (rank 1 in comm 0): Fatal error in FUNCTION: MESSAGE
//   Attempting to use an MPI routine (FUNCTION) before initializing or after finalizing MPICH
void read_mpichs_message(const iovec* parts, int count) {
  constexpr size_t kLongestHeading = 256;
  constexpr size_t kLongestMessage = 4096;
  constexpr std::string_view kUninitialized = "Attempting to use an MPI routine";
  if (count != 1) return;
  const std::string_view text(static_cast<const char*>(parts->iov_base), parts->iov_len);
  if (text.starts_with(kUninitialized)) {
    std::string_view function = after(text, " (");
    return on_fatal_error({0, true, take_until(function, ')')});
  }
  if (!library_is_recorded() || abi.name != format::MpiAbi::kMpich) return;
  std::string_view code = after(text.substr(0, kLongestHeading), "Abort(");
  std::string_view function = after(code, "): Fatal error in ");
  if (function.empty()) return;
  std::string_view message = after(text.substr(0, kLongestMessage), "): Fatal error in ");
  function = take_until(message, ':');
  // The last line of the error stack is the innermost.
  while (message.ends_with('\n')) message.remove_suffix(1);
  message.remove_prefix(message.rfind('\n') + 1);
  if (const std::string_view reason = after(message, ": "); !reason.empty()) message = reason;
  on_fatal_error(
      {static_cast<int>(take_number(code)), true, function, message.substr(0, kLongestHeading)});
}

HPCDIAG_COLLECTOR kFatalErrors{.job_writes_error = read_mpichs_message};

}  // namespace
}  // namespace hpcdiag::probe::mpi

// The first of their variable arguments is the function's name, and the list ends after it.
#define HPCDIAG_FATAL_HANDLER(name)                                            \
  HPCDIAG_EXPORT void name(void* object, int* code, const char* function) {    \
    hpcdiag::probe::mpi::run_open_mpis_handler(#name, object, code, function); \
  }

HPCDIAG_FATAL_HANDLER(ompi_mpi_errors_are_fatal_comm_handler)
HPCDIAG_FATAL_HANDLER(ompi_mpi_errors_are_fatal_file_handler)
HPCDIAG_FATAL_HANDLER(ompi_mpi_errors_are_fatal_win_handler)
