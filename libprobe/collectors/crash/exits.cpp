// The endings that the job asks for: exit, MPI_Abort, and Fortran's STOP and runtime errors.
#include <sys/uio.h>

#include "libprobe/collectors/crash/details.hpp"
#include "libprobe/collectors/crash/faults.hpp"
#include "libprobe/collectors/crash/python_exceptions.hpp"
#include "libprobe/format/mpi.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::crash {
namespace {

using format::EndingKind;
using format::EndingText;

// gfortran's runtime raises the errors of I/O statements by internal calls, which no wrapper sees.
// But it passes each message to writev in parts, of which the first two tell what it is.
constexpr std::string_view kRuntimeError = "Fortran runtime error: ";
constexpr std::string_view kErrorStop = "ERROR STOP ";
constexpr std::string_view kStop = "STOP ";

std::string_view text_of(const iovec& part) {
  return {static_cast<const char*>(part.iov_base), part.iov_len};
}

bool is_fortran_ending(std::span<const iovec> parts) {
  if (parts.size() < 3) return false;
  const std::string_view first = text_of(parts[0]);
  const std::string_view second = text_of(parts[1]);
  return first == kRuntimeError || first == kErrorStop || first == kStop ||
         (second.starts_with('\n') && second.substr(1) == kRuntimeError) ||
         first == "Operating system error: " || (first.starts_with("In file '") && second == ": ");
}

bool mpi_is_open() {
  const format::MpiRecord* mpi = Table<format::MpiRecord>::at(0);
  return mpi != nullptr && mpi->state != format::MpiState::kNotInitialized &&
         mpi->state != format::MpiState::kFinalized;
}

// STOP with a text is also how a program ends well, so its message waits for the exit.
std::array<char, kLongestMessage> stop_message;
size_t stop_message_length = 0;

void on_error_output(const iovec* first, int count) {
  const std::span parts(first, count);
  if (!is_fortran_ending(parts) || InsideProbe::active() || ending_record() == nullptr) return;
  on_probe_stack([parts] {
    std::array<char, kLongestMessage> buffer;
    size_t length = 0;
    for (const iovec& part : parts)
      length += text_of(part).copy(buffer.data() + length, buffer.size() - length);
    if (text_of(parts[0]) == kStop) {
      stop_message = buffer;
      stop_message_length = length;
    } else if (Ending ending{EndingKind::kFortranError, true}) {
      ending.commit();
      ending.set_own_stack();
      ending.set_text(EndingText::kFortranMessage, {buffer.data(), length});
    }
  });
}

void on_exit(int status, bool at_once) {
  format::EndingRecord* record = ending_record();
  // A command's status is its answer, as grep's is, and must cost no unwinding.
  const bool is_command = is_script_command();
  if (record == nullptr || (is_command && !has_handled_a_fault())) return;
  if (at_once && status != 0 && !is_command) record_handled_exception(EndingKind::kExit, status);
  on_probe_stack([&] {
    if (blame_handled_fault()) return;
    if (is_command || (status == 0 && !at_once && !mpi_is_open())) {
      if (record->kind == EndingKind::kHandledSignal) publish(record->kind, EndingKind::kNone);
    } else if (Ending ending{EndingKind::kExit, true}) {
      ending->code = status & 0xff;
      if (at_once) ending->flags |= format::EndingRecord::kAtOnce;
      ending.commit();
      ending.set_own_stack();
      if (stop_message_length != 0)
        ending.set_text(EndingText::kFortranMessage, {stop_message.data(), stop_message_length});
    }
  });
}

void on_mpi_abort(int code, bool by_error) {
  const bool may_lock = !InsideProbe::active();
  if (may_lock && !by_error) record_handled_exception(EndingKind::kMpiAbort, code);
  on_probe_stack([&] {
    if (blame_handled_fault()) return;
    if (Ending ending{by_error ? EndingKind::kMpiError : EndingKind::kMpiAbort, may_lock}) {
      ending->code = code;
      ending.commit();
      ending.set_own_stack();
      if (!by_error) describe_exception(ending);
    }
  });
}

HPCDIAG_COLLECTOR kExits{
    .exits = on_exit, .mpi_aborts = on_mpi_abort, .job_writes_error = on_error_output};

}  // namespace
}  // namespace hpcdiag::probe::crash
