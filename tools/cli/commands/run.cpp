#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <ctime>

#include "analyzers/capture/calibration_file.hpp"
#include "analyzers/capture/containers.hpp"
#include "analyzers/capture/job.hpp"
#include "libprobe/base/clock.hpp"
#include "libprobe/format/environment.hpp"
#include "libprobe/format/staging.hpp"
#include "reports/formats/report.hpp"
#include "tools/cli/launch/application.hpp"
#include "tools/cli/launch/capture_folder.hpp"
#include "tools/cli/launch/forwarding.hpp"
#include "tools/cli/launch/hang_watch.hpp"
#include "tools/cli/launch/hosts.hpp"
#include "tools/cli/launch/memory_kills.hpp"
#include "tools/cli/launch/staged.hpp"
#include "tools/cli/launch/step.hpp"
#include "tools/cli/launch/supervisor.hpp"
#include "tools/cli/options/gate.hpp"
#include "tools/cli/options/recording.hpp"
#include "tools/cli/options/settings.hpp"
#include "tools/cli/support/execute.hpp"
#include "tools/cli/support/output.hpp"

namespace hpcdiag::cli {
namespace {

constexpr double kUnbufferedHangTimeoutS = 10;

struct RunOptions {
  Words command;
  OptionalText output;
  std::optional<double> hang_timeout_s;
  RecordingOptions recording;
  bool check = false;
  AnalysisOptions analysis;
};

double parse_hang_timeout(const std::string& text) {
  constexpr double kLongestS = 1e7;
  double seconds = 0;
  const char* end = text.data() + text.size();
  const bool parsed = std::from_chars(text.data(), end, seconds).ptr == end;
  if (parsed && seconds > 0 && seconds <= kLongestS) return seconds;
  throw Error(
      fmt::format("--hang-timeout cannot be '{}'. Give a number of seconds above 0 and up to 10 "
                  "million, such as 60",
                  text));
}

std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  return text.data();
}

CaptureFolder claim_folder(const std::optional<std::string>& chosen, const Words& command) {
  const std::string owner = unique_key();
  if (chosen) {
    if (const auto moved = move_aside_if_requeued(*chosen)) {
      say(fmt::format("the job was requeued: its earlier capture is now in '{}'", *moved));
    }
    if (auto folder = CaptureFolder::claim(*chosen, owner)) return *folder;
    throw Error(fmt::format(
        "'{}' is not empty, and a capture needs a folder of its own. Remove it, or choose another "
        "with -o",
        *chosen));
  }
  const std::string name = fmt::format("hpcdiag-{}-{}", application_name(command), time_stamp());
  for (int number = 1;; ++number) {
    const std::string path = number == 1 ? name : fmt::format("{}-{}", name, number);
    if (exists(path)) continue;
    if (auto folder = CaptureFolder::claim(path, owner)) return *folder;
  }
}

// Prints a failure and goes on: a full disk should not cost the user the diagnosis too.
bool succeeds(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    say(error.what());
    return false;
  }
}

// Fills in how `job` ended. If it never starts, throws and leaves no capture.
void run_job(Supervisor& supervisor, const CaptureFolder& folder, JobEnvironment environment,
             std::optional<double> timeout_s, Job& job) {
  try {
    environment.set(format::kOutputVariable, folder.absolute_path());
    environment.unset(format::kStepVariable);  // the command may hold many launches
    const ForwardedCommand command(job.command, std::move(environment));
    succeeds([&] { write_job(folder.absolute_path(), job); });

    job.start_unix_ns = probe::clock_ns(CLOCK_REALTIME);
    std::function<void()> watch;
    if (timeout_s) watch = [&folder, seconds = *timeout_s] { wait_for_hang(folder, seconds); };
    const auto start = std::chrono::steady_clock::now();
    const Supervisor::Ending ending = supervisor.run_job([&] { return command.execute(); }, watch);
    if (ending.start_error != 0) throw start_failure(job.command.front(), ending.start_error);
    job.wall_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    job.exit_status = ending.ended_by_watch ? kExitHung : ending.status;
    if (ending.signal != 0) job.signal = ending.signal;
    job.signal_sender = supervisor.stop_sender();
  } catch (...) {
    folder.abandon();
    throw;
  }
}

bool has_process_cut_short(const CaptureFolder& folder) {
  const std::vector<ProcessPlace> processes = index_capture(folder.absolute_path()).processes;
  return std::any_of(processes.begin(), processes.end(), [](const ProcessPlace& place) {
    const Process process = load_process(place);
    return process.info().uses != 0 && !process.is_worker() && !process.sealed();
  });
}

// Hydra's mpirun exits 0 after a signal that killed its ranks. A job may also answer SIGTERM by
// saving its state and ending normally, and that is a success.
void decide_if_interrupted(const CaptureFolder& folder, Job& job) {
  bool stopped = job.signal == SIGINT;
  if (!stopped) succeeds([&] { stopped = has_process_cut_short(folder); });
  if (stopped) {
    job.exit_status = kExitSignalBase + *job.signal;
  } else {
    job.signal.reset();
  }
}

int run_unrecorded(Supervisor& supervisor, const Words& command) {
  const Supervisor::Ending ending =
      supervisor.run_job([&] { return execute(command.front(), command); });
  if (ending.start_error != 0) throw start_failure(command.front(), ending.start_error);
  return ending.status;
}

// Returns the gate's exit status.
int diagnose(const CaptureFolder& folder, Settings& settings, bool gate) {
  Report report;
  const Verify verify = gate ? Verify::kAllTimelines : Verify::kDrawnTimelines;
  if (!succeeds([&] { report = settings.report_on(folder.absolute_path(), verify); }))
    return kExitBadInput;
  const bool has_page = succeeds(
      [&] { write_file(folder.absolute_path() + "/report.html", reports::render_html(report)); });
  const reports::TextOptions look{terminal_at(STDERR_FILENO), settings.verbose()};
  print_to_stderr("\n" + reports::render_text(report, look) + "\n");
  say(has_page ? fmt::format("the full report is {}/report.html", folder.name())
               : fmt::format("the capture is in {}", folder.name()));
  if (!gate) return kExitClean;
  const GateResult& result = report.verdict.gate;
  print_to_stderr(result_line(result));
  return exit_status(result);
}

// In a child, so that not even a crash or the out-of-memory killer costs the job its exit status.
int diagnose_in_child(Supervisor& supervisor, const CaptureFolder& folder, Settings& settings,
                      bool gate) {
  Supervisor::Ending ending{.status = kExitBadInput};
  succeeds([&] {
    ending = supervisor.run([&] {
      std::signal(SIGPIPE, SIG_IGN);
      std::signal(SIGXFSZ, SIG_IGN);
      return diagnose(folder, settings, gate);
    });
  });
  if (ending.status < kExitSignalBase) return ending.status;
  say(fmt::format("the analysis was stopped ({}). To try again: hpcdiag report {}",
                  strsignal(ending.signal), folder.name()));
  return kExitInconclusive;
}

// A script must not go on after Ctrl-C as if all were done, even if it came during the analysis.
int unless_interrupted(const Supervisor& supervisor, int status) {
  return status == 0 && supervisor.interrupted() ? kExitSignalBase + SIGINT : status;
}

int run(const RunOptions& given) {
  Settings settings(given.analysis);
  // A file in the working folder must not change the exit status of a job by itself.
  bool gate = given.check || given.analysis.gate.any_given();
  std::optional<double> timeout_s = given.hang_timeout_s;
  if (!timeout_s && (given.recording.unbuffered || given.recording.verify))
    timeout_s = kUnbufferedHangTimeoutS;
  JobEnvironment environment = given.recording.environment();
  Job job = describe_job(given.command);
  std::optional<Calibration> calibration;
  if (const auto& file = given.analysis.calibration) calibration = read_calibration(*file);
  job.hosts = hosts_given_to(job.command);
  job.staging = environment.edited(format::kStagingVariable, "");

  Supervisor supervisor;
  std::optional<CaptureFolder> claimed;
  try {
    claimed = claim_folder(given.output, job.command);
  } catch (const DiskFull& error) {
    say(fmt::format("running without recording: {}", error.what()));
    const int status = unless_interrupted(supervisor, run_unrecorded(supervisor, job.command));
    return status == 0 && gate ? kExitInconclusive : status;
  }
  const CaptureFolder& folder = *claimed;
  const uint64_t earlier_kills = kills_on_this_host();
  run_job(supervisor, folder, std::move(environment), timeout_s, job);
  succeeds([&] { write_job(folder.absolute_path(), job); });
  succeeds([&] { collect_staged(folder.absolute_path(), job.staging); });
  if (kills_on_this_host() != earlier_kills) {
    succeeds([&] {
      job.memory_kills = count_memory_kills(folder.absolute_path());
      write_job(folder.absolute_path(), job);
    });
  }
  if (job.exit_status == 0 && job.signal) {
    decide_if_interrupted(folder, job);
    succeeds([&] { write_job(folder.absolute_path(), job); });
  }
  if (calibration) {
    succeeds(
        [&] { write_calibration(folder.absolute_path() + '/' + kCalibrationFile, *calibration); });
  }

  if (job.exit_status != 0) gate = false;
  const int gate_status = diagnose_in_child(supervisor, folder, settings, gate);
  return unless_interrupted(supervisor, gate ? gate_status : *job.exit_status);
}

}  // namespace

Command run_command() {
  Command command{
      "run", "Run a job and diagnose it",
      "Example: hpcdiag run -- mpirun -n 4 ./app input.dat\n"
      "Exit status: the job's, or 124 if it hung and was ended. With --check, --fail-on or\n"
      "--max-growth, a job that succeeded gets that of 'check'."};
  RunOptions& given = command.runs(run);
  command.command_line("COMMAND", given.command, "The job, with its launcher, after --");
  command.output("DIR", given.output, "A new or empty folder (default: hpcdiag-PROGRAM-TIME)");
  command.number("--hang-timeout", "S", given.hang_timeout_s, parse_hang_timeout,
                 "End the job once every rank has been stuck in MPI for S seconds (default: never, "
                 "or 10 with --unbuffered or --verify)");
  given.analysis.declare_calibration(command);
  given.recording.declare(command);
  command.flag("--check", given.check, "Pass or fail the run as 'check' would");
  given.analysis.gate.declare(command);
  given.analysis.declare_config(command);
  given.analysis.declare_baseline(command);
  given.analysis.declare_no_source(command);
  given.analysis.declare_verbose(command);
  return command;
}

}  // namespace hpcdiag::cli
