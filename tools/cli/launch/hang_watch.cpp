#include "tools/cli/launch/hang_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "analyzers/model/stack_groups.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/status.hpp"
#include "reports/formats/status.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"

namespace hpcdiag::cli {
namespace {

using HangState = hangs::HangDetector::State;

constexpr double kChecksPerTimeout = 8;
constexpr double kShortestPauseS = 0.1;
constexpr double kLongestPauseS = 30;
constexpr size_t kMostPlacesNamed = 3;
constexpr int kPausePerCheckTime = 20;  // so that a large capture takes little of a core

HangState look(hangs::HangDetector& detector) {
  try {
    return detector.look();
  } catch (const std::exception&) {
    return HangState::kAlive;  // a file came or went during the check
  }
}

// False if it is not known yet.
bool say_who_is_awaited(const CaptureFolder& folder, double timeout_s) {
  std::vector<std::string> places;
  try {
    for (const WorldStatus& world : hangs::read_status(folder.absolute_path()).worlds) {
      for (const RankGroup& group : world.groups) {
        if (!group.awaited && group.activity != RankGroup::Activity::kFinalized) continue;
        places.push_back(ranks_text(group.ranks) + ' ' + where_text(group));
      }
    }
  } catch (const std::exception&) {
    return false;  // a file came or went
  }
  if (places.empty()) return false;
  if (places.size() > kMostPlacesNamed) {
    places.resize(kMostPlacesNamed);
    places.emplace_back("others");
  }
  say(
      fmt::format("the ranks in MPI have been waiting for over {} for {}. The job goes on. See: "
                  "hpcdiag status {}",
                  duration_text(timeout_s), fmt::join(places, "; "), folder.name()));
  return true;
}

void record_hang(const CaptureFolder& folder) {
  try {
    const JobStatus status = hangs::read_status(folder.absolute_path());
    const std::string text = reports::render_status_text(status);
    if (status.deadlocks.empty()) print_to_stderr(text);  // the report will have no finding
    write_file(folder.absolute_path() + "/hang.txt", text);
  } catch (const std::exception& error) {
    say(error.what());
  }
}

}  // namespace

void wait_for_hang(const CaptureFolder& folder, double timeout_s) {
  using Seconds = std::chrono::duration<double>;
  const Seconds pause(std::clamp(timeout_s / kChecksPerTimeout, kShortestPauseS, kLongestPauseS));
  hangs::HangDetector detector(folder.absolute_path(), timeout_s);
  Seconds check_time{};
  int undecided_checks = 0;
  bool has_named_awaited = false;
  for (;;) {
    std::this_thread::sleep_for(std::max(pause, kPausePerCheckTime * check_time));
    const auto start = std::chrono::steady_clock::now();
    const HangState state = look(detector);
    if (state == HangState::kHeldUp && !has_named_awaited)
      has_named_awaited = say_who_is_awaited(folder, timeout_s);
    check_time = std::chrono::steady_clock::now() - start;
    if (state == HangState::kHung) {
      say(fmt::format("every rank has been stuck in MPI for {}: ending the job",
                      duration_text(detector.stalled_s())));
      return record_hang(folder);
    }
    if (state == HangState::kUndecided && ++undecided_checks == kChecksPerTimeout) {
      say(
          fmt::format("every rank has been in MPI for over {}, but no deadlock is proven, "
                      "so the job goes on. See: hpcdiag status {}",
                      duration_text(timeout_s), folder.name()));
    }
  }
}

}  // namespace hpcdiag::cli
