#include "libprobe/process/serial.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/descriptors.hpp"
#include "libprobe/base/system.hpp"
#include "libprobe/node/node_folder.hpp"
#include "libprobe/node/step.hpp"
#include "libprobe/process/ancestry.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/staging.hpp"

namespace hpcdiag::probe::serial {
namespace {

using Serial = format::AncestryRecord::Serial;

// A step lasts this long, and this share of the job so far: so a long script leaves few files.
constexpr uint64_t kShortestStepNs = 100'000'000;
constexpr uint64_t kJobPerStep = 1000;
constexpr uint64_t kAlwaysStepNs = 30'000'000'000;
constexpr int kMostUnstagedTasks = 64;  // each has a file of its own on a shared file system

enum class State : uint8_t { kYoung, kDeciding, kFileNow, kFileAtExit, kHasAsked, kNoStep };

std::atomic<State> state{State::kYoung};
std::atomic<Serial> found_kind{Serial::kNo};
std::atomic<uint64_t> shortest_ns{kShortestStepNs};
HPCDIAG_INHERITED std::atomic<bool> given_up{false};

// The manifest is written as the job starts.
uint64_t job_age_ns() {
  struct stat manifest {};
  if (stat(path_of("%s/job.json", output_folder()).data(), &manifest) != 0) return 0;
  const uint64_t now = clock_ns(CLOCK_REALTIME);
  return now - std::min(now, static_cast<uint64_t>(manifest.st_mtim.tv_sec + 1) * 1'000'000'000);
}

// A batch script has Slurm's for task 0, and `hpcdiag exec` names a step where no launcher does.
bool has_launchers_variables() {
  const format::LauncherVariables* launcher = find_launcher();
  if (launcher != nullptr && (number_in(launcher->rank) > 0 || number_in(launcher->size) > 1)) {
    return true;
  }
  const StepKey key = step_key();
  return key[0] != '\0' && !std::string_view(key.data()).starts_with("process-");
}

bool is_one_of_many_tasks() {
  const format::LauncherVariables* launcher = find_launcher();
  return launcher != nullptr &&
         std::max(number_in(launcher->rank) + 1, number_in(launcher->size)) > kMostUnstagedTasks;
}

// What a rank or its wrapper script starts is part of that launch.
Serial find_kind() {
  if (belongs_to_launcher(file_name(program_path()))) return Serial::kNo;
  if (!has_launchers_variables()) return Serial::kInScript;
  const Ancestry ancestry = read_ancestry();
  if (ancestry.directly_under_run) return Serial::kInScript;
  return ancestry.parent_is_launcher ? Serial::kLaunched : Serial::kNo;
}

// A launcher's task may yet start MPI, and a staged job's rank must not have a file in the capture.
// Nor can a step be staged: one that outlived the ranks would hold back their node's last copy.
State decide() {
  const bool is_shared = staging::is_wanted(output_folder());
  const Serial kind = find_kind();
  if (kind == Serial::kNo || (kind == Serial::kLaunched && is_shared && is_one_of_many_tasks())) {
    return State::kNoStep;
  }
  found_kind = kind;
  if (kind == Serial::kLaunched) return State::kFileAtExit;
  shortest_ns = std::clamp(job_age_ns() / kJobPerStep, kShortestStepNs, kAlwaysStepNs);
  return is_shared ? State::kFileAtExit : State::kFileNow;
}

State decided() {
  if (State young = State::kYoung; state.compare_exchange_strong(young, State::kDeciding)) {
    with_spare_descriptors([] { state = decide(); });
  }
  return state;
}

}  // namespace

bool is_old_enough() {
  return !given_up && clock_ns() - process_record().start_ns >= shortest_ns;
}

void start() {
  wiped_on_fork.next_sample_ticks = process_record().start_ticks + kIntervalTicks;
}

bool wants_file(bool at_exit) {
  if (!is_old_enough()) return false;
  State now = decided();
  return (now == State::kFileNow || (now == State::kFileAtExit && at_exit)) && is_old_enough() &&
         state.compare_exchange_strong(now, State::kHasAsked);
}

bool wants_file_for_failure() {
  if (given_up) return false;
  State now = decided();
  return found_kind == Serial::kInScript && (now == State::kFileNow || now == State::kFileAtExit) &&
         state.compare_exchange_strong(now, State::kHasAsked);
}

bool is_launchers_task() {
  bool is_task = false;
  if (!given_up) with_spare_descriptors([&] { is_task = find_kind() == Serial::kLaunched; });
  return is_task;
}

Serial kind() {
  return found_kind;
}

bool needs_samples() {
  return !given_up && state != State::kNoStep && found_kind != Serial::kLaunched;
}

void give_up() {
  given_up = true;
  wiped_on_fork.next_sample_ticks = 0;
}

bool has_given_up() {
  return given_up;
}

}  // namespace hpcdiag::probe::serial
