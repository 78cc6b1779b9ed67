#include "analyzers/studies/hangs/status.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <csignal>

#include "analyzers/capture/containers.hpp"
#include "analyzers/capture/job.hpp"
#include "analyzers/launch/secrets.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/deadlocks.hpp"
#include "analyzers/studies/hangs/groups.hpp"
#include "analyzers/studies/hangs/wait_graph.hpp"
#include "libprobe/format/ending.hpp"

namespace hpcdiag::hangs {
namespace {

constexpr double kPatiencePerTimeout = 10;
constexpr double kLeastPatienceS = 20;

// Whether the rank waits for a disk, or for something that the capture does not show: either may
// take any time.
bool waits_outside_the_job(const Rank& rank) {
  return std::any_of(rank.waits.begin(), rank.waits.end(), [](const Wait& wait) {
    return wait.needs_unknown || wait.call->traits().category == format::CallCategory::kIo ||
           std::any_of(wait.needs.begin(), wait.needs.end(), [](const Operation& need) {
             return need.peer == format::kUnknownPeer ||
                    need.call->traits().category == format::CallCategory::kIo;
           });
  });
}

size_t ranks_left_in(const World& world) {
  return std::ranges::count_if(world.ranks,
                               [&](const auto& entry) { return !world.has_left(entry.second); });
}

// Some ranks have waited in MPI for the time, and the others have finished no call in it.
bool is_held_up(const World& world, double timeout_s) {
  bool some_wait = false;
  for (const auto& [number, rank] : world.ranks) {
    if (rank.work.quiet_s < timeout_s) return false;
    some_wait = some_wait || rank.stalled_s >= timeout_s;
  }
  return some_wait;
}

// How long the world must have stalled to be hung; empty if no time is long enough.
std::optional<double> hung_after_s(const World& world, int size, double timeout_s) {
  Matcher matcher(world, size);
  const auto all_stuck = [&](Certainty certainty) {
    return find_stuck_ranks(world, matcher, certainty, timeout_s).size() == ranks_left_in(world);
  };
  if (all_stuck(Certainty::kProven)) return timeout_s;
  if (world.connected) return std::nullopt;
  double seconds = std::max(kPatiencePerTimeout * timeout_s, kLeastPatienceS);
  if (all_stuck(Certainty::kLikely)) return seconds;
  for (const auto& [number, rank] : world.ranks) {
    if (waits_outside_the_job(rank)) return std::nullopt;
    // The stall may be one long transfer, which can be no larger than the rank's memory.
    seconds = std::max(seconds, rank.resident_bytes / kSlowestBytesPerSecond);
  }
  return seconds;
}

double unix_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// After _exit or SIGKILL. A process that is only stopped, as by a debugger, may go on. The silence
// guards against a pid from another namespace.
bool is_dead(const Process& process, double silent_s) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  const format::ProcessRecord& info = process.info();
  return !process.sealed() && unix_now() - unix_seconds(process, info.last_ns) > silent_s &&
         gethostname(host.data(), HOST_NAME_MAX) == 0 && process.text(info.host) == host.data() &&
         kill(static_cast<pid_t>(info.pid), 0) != 0 && errno == ESRCH;
}

struct Reading {
  Snapshot snapshot;
  uint64_t unreadable = 0;
  std::optional<double> newest;  // sign of life of any process, with or without MPI
  bool all_ended = true;
  RankSet crashed;
  double silent_s = kSilentS;  // longer where nodes copy their records seldom
};

// Without `symbols`, it is for the watch of a job that is known to be running.
Reading read_capture(const CaptureIndex& index, Symbols* symbols) {
  Reading reading;
  reading.unreadable = index.newer.size() + index.damaged.size();
  for (const ProcessPlace& place : index.processes) {
    reading.silent_s = std::max(reading.silent_s, kSilentS + place.next_copy_ms * 2e-3);
    const Process process = load_process(place);
    if (!process.identified() || process.damaged()) {
      ++reading.unreadable;
      continue;
    }
    if (is_serial_step(process)) continue;  // it samples itself too seldom to seem alive
    if (symbols != nullptr && process.mpi_state() != format::MpiState::kFinalized) {
      symbols->resolve_all(process);
    }
    reading.snapshot.visit(process, symbols,
                           symbols == nullptr && is_dead(process, reading.silent_s));
    reading.newest =
        std::max(reading.newest.value_or(0), unix_seconds(process, process.info().last_ns));
    const auto* ending = process.record<format::EndingRecord>(0);
    const bool crashed = ending != nullptr && ending->kind == format::EndingKind::kSignal;
    if (crashed) reading.crashed.add(process.rank());
    reading.all_ended &=
        process.sealed() || crashed || (ending != nullptr && ending->stop_is_fatal != 0);
  }
  return reading;
}

void add_worlds(const Snapshot& snapshot, double now, JobStatus& status) {
  double newest = 0;
  for (const auto& [step, world] : snapshot.worlds()) newest = std::max(newest, world.last_seen);
  for (const auto& [step, world] : snapshot.worlds()) {
    if (world.ranks.empty() && world.finalized_and_running.empty() && world.last_seen < newest) {
      ++status.finished_worlds;
      continue;
    }
    status.worlds.push_back(describe_world(world, step, Grouping::kByStackAndPeers));
    for (const auto& [number, rank] : world.ranks) {
      if (rank.life != Rank::Life::kUnfinished) continue;
      status.oldest_age_s = std::max(status.oldest_age_s.value_or(0), now - rank.last_seen);
    }
  }
}

JobStatus::State state_of(const JobStatus& status, const Reading& reading) {
  using State = JobStatus::State;
  if (status.exit_status) return State::kEnded;
  if (!status.newest_age_s) return State::kStarting;
  if (reading.all_ended) return State::kEnded;
  if (*status.newest_age_s > reading.silent_s) return State::kSilent;
  return status.deadlocks.empty() ? State::kRunning : State::kDeadlocked;
}

}  // namespace

JobStatus read_status(const std::string& folder) {
  const CaptureIndex index = index_capture(folder);
  const std::optional<Job> job = read_job(folder);
  if (!job && index.containers == 0) {
    throw InputError(fmt::format(
        "{} is not a capture. Name the folder that `hpcdiag run` or `hpcdiag exec` is writing",
        folder));
  }
  Symbols symbols(folder);
  const double now = unix_now();
  const Reading reading = read_capture(index, &symbols);

  JobStatus status;
  if (job) {
    status.command = job->command;
    launch::mask_commands({&status.command});
    status.exit_status = job->exit_status;
  }
  if (reading.newest) status.newest_age_s = std::max(now - *reading.newest, 0.0);
  add_worlds(reading.snapshot, now, status);
  status.deadlocks = find_deadlocks(reading.snapshot);
  status.state = state_of(status, reading);
  status.problems = symbols.notes();
  if (!reading.crashed.empty()) {
    status.problems.push_back(fmt::format("{} died of a signal: `hpcdiag report` says where",
                                          ranks_text(reading.crashed)));
    if (status.worlds.size() == 1) status.worlds.front().progress = {};
  }
  if (reading.unreadable != 0) {
    status.problems.push_back(fmt::format(
        "{} of the records cannot be read: being written, damaged, or from a later hpcdiag",
        reading.unreadable));
  }
  return status;
}

bool HangDetector::confirms(Sightings now) {
  const auto unmoved = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.progress == b.second.progress;
  };
  if (!std::equal(now.begin(), now.end(), suspects_.begin(), suspects_.end(), unmoved)) {
    suspects_ = std::move(now);
    return false;
  }
  return std::equal(now.begin(), now.end(), suspects_.begin(),
                    [](const auto& a, const auto& b) { return a.second.seen > b.second.seen; });
}

HangDetector::State HangDetector::look() {
  const Reading reading = read_capture(index_capture(folder_), nullptr);
  Sightings sightings;
  bool all_seen = reading.unreadable == 0;
  bool all_hung = true;
  stalled_s_ = 0;
  for (const auto& [step, world] : reading.snapshot.worlds()) {
    const bool is_remnant = reading.newest.value_or(0) - world.last_seen > reading.silent_s;
    if (is_remnant) continue;
    const auto alive = [&, &world = world] {
      return is_held_up(world, timeout_s_) ? State::kHeldUp : State::kAlive;
    };
    if (!world.finalized_and_running.empty()) return alive();
    if (ranks_left_in(world) == 0) continue;
    for (const auto& [number, rank] : world.ranks) {
      if (world.has_left(rank)) continue;
      if (rank.stalled_s < timeout_s_) return alive();
      sightings[{step, number}] = {rank.progress, rank.last_seen};
    }
    all_seen =
        all_seen && world.ranks.size() + world.finalized.size() == static_cast<size_t>(step.size);
    const std::optional<double> needed_s = hung_after_s(world, step.size, timeout_s_);
    all_hung = all_hung && needed_s &&
               std::ranges::all_of(world.ranks, [&, &world = world](const auto& entry) {
                 return world.has_left(entry.second) || entry.second.alone_s >= *needed_s;
               });
    stalled_s_ = std::max(stalled_s_, needed_s.value_or(0));
  }
  if (sightings.empty()) return State::kAlive;
  if (!all_seen || !all_hung) return State::kUndecided;
  return confirms(std::move(sightings)) ? State::kHung : State::kAlive;
}

}  // namespace hpcdiag::hangs
