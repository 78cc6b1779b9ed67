#include "tools/cli/launch/step.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <climits>

#include "libprobe/format/environment.hpp"
#include "libprobe/format/launch.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

int number(std::string_view text) {
  int value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

int parent_of(int pid) {
  const std::string status = read_small_file(fmt::format("/proc/{}/status", pid));
  constexpr std::string_view kField = "\nPPid:\t";
  const size_t at = status.find(kField);
  return at == std::string::npos ? 0 : number(status.substr(at + kField.size()));
}

// Hydra names a launch nowhere in the environment, but its proxies all call the same address.
std::string hydra_control_port() {
  for (int pid = getppid(); pid > 0; pid = parent_of(pid)) {
    const Words words = split(read_small_file(fmt::format("/proc/{}/cmdline", pid)), {"\0", 1});
    if (words.empty() || !file_name(words[0]).starts_with("hydra_pmi_proxy")) continue;
    const auto option = std::find(words.begin(), words.end() - 1, "--control-port");
    if (option != words.end() - 1) return *(option + 1);
  }
  return "";
}

// Empty if no launcher names the launch. The innermost one decides.
std::string launcher_key() {
  const std::string name_space = variable("PMIX_NAMESPACE");
  if (!variable("OMPI_COMM_WORLD_RANK").empty()) {
    // A job id has only 16 bits that vary; the transport key is random for each launch.
    return "openmpi-" + digest(name_space + variable("OMPI_MCA_ess_base_jobid") +
                               variable("OMPI_MCA_orte_precondition_transports"));
  }
  if (const std::string port = hydra_control_port(); !port.empty()) return "hydra-" + digest(port);
  if (!variable("SLURM_STEP_ID").empty()) {
    // A one-task step may be an interactive shell, in which each program is a job of its own.
    if (variable("SLURM_STEP_NUM_TASKS") == "1") return "";
    const int restarts = number(variable("SLURM_RESTART_COUNT"));
    return fmt::format("slurm-{}.{}{}", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"),
                       restarts > 0 ? fmt::format("-restart{}", restarts) : "");
  }
  return name_space.empty() ? "" : "pmix-" + digest(name_space);
}

int launcher_rank() {
  for (const format::LauncherVariables& launcher : format::kLauncherVariables) {
    if (const std::string rank = variable(launcher.rank); !rank.empty()) return number(rank);
  }
  return 0;
}

}  // namespace

std::string unique_key() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return fmt::format("process-{}-{}", getpid(), digest(fmt::format("{} {}", host.data(), now)));
}

Step current_step() {
  std::string key = launcher_key();
  if (key.empty()) key = variable(format::kStepVariable);
  if (key.empty()) key = unique_key();
  std::replace(key.begin(), key.end(), '/', '_');
  return {key, launcher_rank()};
}

}  // namespace hpcdiag::cli
