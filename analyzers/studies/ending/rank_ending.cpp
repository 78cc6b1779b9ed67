#include "analyzers/studies/ending/rank_ending.hpp"

#include <cxxabi.h>
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <csignal>
#include <fstream>
#include <thread>

#include "analyzers/capture/containers.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/ending/last_calls.hpp"
#include "analyzers/studies/misuse/calls.hpp"
#include "analyzers/symbols/ownership.hpp"

namespace hpcdiag::ending {
namespace {

using format::EndingKind;
using format::EndingRecord;
using format::EndingText;

constexpr size_t kLongestMessage = 300;
// A sanitizer takes seconds to print its report, and then exits by a bare system call.
constexpr uint64_t kLongestHandlerNs = 30'000'000'000;
constexpr std::chrono::seconds kLongestSampleInterval{1};
constexpr std::chrono::seconds kLongestSilenceElsewhere{30};

std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const bool is_space = letter == '\n' || letter == '\t' || letter == ' ';
    if (!is_space || (!line.empty() && line.back() != ' ')) line += is_space ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  if (line.size() <= kLongestMessage) return line;
  // Between words if there are any, so that no secret is cut out of its recognizable form.
  line.resize(std::min(line.rfind(' ', kLongestMessage), kLongestMessage));
  return line + " ...";
}

std::string demangled(std::string_view type) {
  if (type.starts_with('*')) type.remove_prefix(1);  // local to its file
  const std::string name(type);
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

void read_texts(const Process& process, Failure& failure) {
  const EndingRecord& record = failure.record;
  const std::string_view text = process.text(record.text);
  if (record.text_kind == EndingText::kMappedFile || record.text_kind == EndingText::kInstruction) {
    failure.detail = text;
  } else if (record.text_kind != EndingText::kNone) {
    failure.message = one_line(text);
  }
  if (record.text_kind != EndingText::kException) return;
  const std::string_view type = process.text(record.type);
  failure.exception = record.kind == EndingKind::kPythonException ? type : demangled(type);
}

bool passes_through(const Blame& blame, std::initializer_list<std::string_view> functions) {
  return std::ranges::any_of(
      blame.stack, [&](const Location& frame) { return contains_any(frame.function, functions); });
}

bool mpi_is_open(const Process& process) {
  return process.mpi_state() != format::MpiState::kNotInitialized &&
         process.mpi_state() != format::MpiState::kFinalized;
}

// Empty for an exit that is no failure by itself. `by_mpi` is set if MPI's own code ended the rank.
std::optional<Cause> cause_of(const Process& process, const Failure& failure, bool by_mpi) {
  const EndingRecord& record = failure.record;
  switch (record.kind) {
    case EndingKind::kSignal:
    case EndingKind::kHandledSignal:
      if ((record.flags & record.kOwnSignal) == 0 ||
          (record.signal != SIGABRT && record.signal != SIGTERM && record.signal != SIGINT)) {
        return Cause::kCrash;
      }
      return by_mpi && record.text_kind == EndingText::kNone ? Cause::kMpiError : Cause::kAbort;
    case EndingKind::kMpiAbort:
      return Cause::kMpiAbort;
    case EndingKind::kMpiError:
      return Cause::kMpiError;
    case EndingKind::kPythonException:
    case EndingKind::kFortranError:
      return Cause::kAbort;
    case EndingKind::kExit:
      if (by_mpi) return Cause::kMpiError;
      if (passes_through(failure.blame, {"_gfortran_error_stop"})) return Cause::kAbort;
      if (mpi_is_open(process) || !failure.exception.empty()) return Cause::kExit;
      break;
    case EndingKind::kNone:
      break;
  }
  return std::nullopt;
}

Failure blank_failure(const Process& process, uint64_t time_ns) {
  Failure failure;
  failure.rank = process.rank();
  failure.alike.add(failure.rank);
  failure.host = process.text(process.info().host);
  failure.after_s = process.since_start_s(time_ns);
  return failure;
}

// Some other event of the rank shows that its handler of the fault is over.
bool outlived_fault(const Process& process, const EndingRecord& record) {
  const auto* thread = process.record<format::MpiThreadRecord>(record.mpi_thread);
  return last_seen_ns(process) > record.time_ns + kLongestHandlerNs ||
         (thread != nullptr &&
          (thread->progress != record.mpi_progress ||
           (thread->current_site != format::kNoIndex && record.mpi_site == format::kNoIndex)));
}

std::optional<Failure> read_failure(const Process& process, Symbols& symbols,
                                    const EndingRecord& record) {
  Failure failure = blank_failure(process, record.time_ns);
  failure.record = record;
  failure.signal = record.signal;
  failure.in_main_thread = record.tid == process.info().pid;
  read_texts(process, failure);
  Blame& blame = failure.blame;
  if (record.stack != format::kNoIndex) blame = symbols.blame(process, record.stack, {});
  failure.is_uncaught = record.kind == EndingKind::kPythonException ||
                        passes_through(blame, {"std::terminate", "__cxa_throw", "__cxa_rethrow"});

  misuse::Call call = misuse::call_at(process, symbols, record.mpi_site);
  failure.mpi_call = call.function;
  const bool lacks_line = blame.stack.empty() || blame.in_middleware;
  // A signal handler of the job's may have interrupted the call, and exited.
  const bool by_mpi =
      !call.function.empty() && (lacks_line || blame.site == call.blame.site ||
                                 std::ranges::any_of(blame.stack, [](const Location& frame) {
                                   return starts_with_any(frame.library, {"libmpi.", "libmpich."});
                                 }));
  const std::optional<Cause> cause = cause_of(process, failure, by_mpi);
  if (!cause) return std::nullopt;
  failure.cause = *cause;
  if (lacks_line && !call.function.empty()) blame = std::move(call.blame);

  const size_t depth = blamed_depth(blame);
  if (depth > 0 && depth < blame.stack.size()) failure.raised_by = blame.stack[depth - 1].function;
  // The way from abort or exit to the kernel is always the same.
  const auto caller =
      std::ranges::find_if_not(blame.stack, is_language_runtime, &Location::library);
  if (*cause != Cause::kCrash && caller != blame.stack.begin() && caller != blame.stack.end())
    blame.stack.erase(blame.stack.begin(), caller - 1);
  if (*cause == Cause::kExit && blame.in_middleware) blame = {};  // main has returned
  return failure;
}

}  // namespace

std::optional<Failure> recorded_failure(const Process& process, Symbols& symbols,
                                        const EndingRecord& record) {
  if (record.kind == EndingKind::kNone) return std::nullopt;
  if (record.kind == EndingKind::kHandledSignal &&
      (record.signal != SIGABRT || process.sealed() || outlived_fault(process, record))) {
    return std::nullopt;
  }
  return read_failure(process, symbols, record);
}

Failure silent_failure(const Process& process, Symbols& symbols, const EndingRecord& record) {
  if (record.kind == EndingKind::kHandledSignal && !outlived_fault(process, record)) {
    Failure failure = *read_failure(process, symbols, record);
    failure.last_calls = last_calls(process, symbols, &record);
    return failure;
  }
  Failure failure = blank_failure(process, last_seen_ns(process));
  failure.last_calls = last_calls(process, symbols, nullptr);
  for (const auto& thread : process.records<format::MpiThreadRecord>()) {
    if (const auto* site = process.record<format::MpiSiteRecord>(thread.current_site))
      failure.mpi_call = process.text(site->function);
  }
  return failure;
}

// CPython goes through Py_Exit for a SystemExit, and not at the script's last line.
std::optional<Failure> script_exit(const Process& process, Symbols& symbols) {
  for (const auto& thread : process.records<format::MpiThreadRecord>()) {
    const auto* site = process.record<format::MpiSiteRecord>(thread.current_site);
    if (site == nullptr || process.function(*site).action != format::Action::kFinalize) continue;
    const Blame blame = misuse::call_at(process, symbols, thread.current_site).blame;
    if (std::ranges::find(blame.stack, "Py_Exit", &Location::function) == blame.stack.end()) break;
    Failure failure = blank_failure(process, process.mpi()->finalizing_ns);
    failure.cause = Cause::kExit;
    failure.last_calls = last_calls(process, symbols, nullptr, Callers::kScript);
    // The script's frames are gone by now, so its last call stands for the place.
    const size_t sites =
        failure.last_calls.empty() ? 0 : process.records<format::MpiSiteRecord>().size();
    for (uint32_t index = 0; index < sites; ++index) {
      Blame last = misuse::call_at(process, symbols, index).blame;
      if (last.site == failure.last_calls.back().site) failure.blame = std::move(last);
    }
    return failure;
  }
  return std::nullopt;
}

bool is_in_mpi(const Process& process) {
  return std::ranges::any_of(process.records<format::MpiThreadRecord>(), [](const auto& thread) {
    return thread.current_site != format::kNoIndex || thread.polls != 0;
  });
}

uint64_t last_seen_ns(const Process& process) {
  const format::ProcessRecord& info = process.info();
  uint64_t ticks = info.last_ticks;
  for (const auto& thread : process.records<format::MpiThreadRecord>())
    ticks = std::max({ticks, thread.entered_ticks, thread.left_ticks});
  return info.last_ns + process.ns(ticks - info.last_ticks);
}

Pulse Pulse::of(const Process& process) {
  const format::ProcessRecord& info = process.info();
  return {process.place(), std::string(process.text(info.host)), info.pid, info.last_ns,
          info.start_unix_ns + (info.last_ns - info.start_ns)};
}

bool Pulse::is_alive() const {
  const auto silence = std::chrono::system_clock::now().time_since_epoch() -
                       std::chrono::nanoseconds(last_unix_ns % INT64_MAX);
  std::array<char, HOST_NAME_MAX + 1> own{};
  gethostname(own.data(), own.size() - 1);
  if (host != own.data())
    return std::chrono::abs(silence) <
           kLongestSilenceElsewhere + std::chrono::milliseconds(place.next_copy_ms);
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  const std::string name = fmt::format("/{}-{}-", host, pid);
  for (std::string line; std::getline(maps, line);) {
    if (contains(line, name)) return true;
  }
  // In a container the process has another id, so its record must tell.
  if (std::chrono::abs(silence) > kLongestSampleInterval) return false;
  std::this_thread::sleep_for(kLongestSampleInterval - silence);
  return load_process(place).info().last_ns != last_ns;
}

}  // namespace hpcdiag::ending
