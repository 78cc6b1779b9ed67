// The test and its thresholds are in studies/hangs/holdups.cpp, since a stopped job's groups and
// `hpcdiag status` say the same of its progress.
#include <fmt/core.h>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/endings.hpp"
#include "analyzers/model/stack_groups.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/hung_job.hpp"
#include "analyzers/studies/hangs/holdups.hpp"

namespace hpcdiag::rules::stuck_rank {
namespace {

using Doing = ThreadStack::Doing;
using hangs::Holdup;
using hangs::Pace;

constexpr size_t kMostFindings = 8;

struct Advice {
  const char* name;
  const char* verb;  // after "has been"
  const char* fix;
  const char* workaround;
};

constexpr const char* kCompareInputs =
    "See what this rank printed last, and what is special in its part of the input.";

constexpr Advice kUnsampled{"unknown", "outside MPI",
                            "Run it without --no-stacks, to see where this rank is.",
                            "Run it without --no-stacks, to see where this rank is."};

Advice advice_for(Doing doing) {
  switch (doing) {
    case Doing::kAsleep:
      return {
          "sleep", "asleep",
          "Find what this sleep waits for. Give the loop a deadline, and call MPI_Abort after it.",
          "Check that the file or program that this rank waits for is there, on its host."};
    case Doing::kOnLock:
      return {"lock", "blocked on a lock",
              "Find who holds this lock. Look for a path that returns without releasing it, or for "
              "two locks that are taken in opposite orders.",
              "If it is a file's lock, end its holder or use a folder of your own. If not, try "
              "one thread for each rank."};
    case Doing::kOnThread:
      return {"thread", "waiting for another thread",
              "Find the thread that should signal this wait: it has ended, waits too, or "
              "signalled before the wait began.",
              "Try one thread for each rank."};
    case Doing::kOnFile:
      return {"file", "blocked on a file",
              "If this is a pipe or standard input, make sure that its other end is open and "
              "writes. If it is a file, check its file system from that host.",
              "Give the job its input in a regular file, on a file system that answers."};
    case Doing::kOnChild:
      return {"child", "waiting for a child process",
              "Run the child's command by itself, to see why it does not end.", kCompareInputs};
    case Doing::kOnSocket:
      return {"socket", "waiting on a socket or in poll",
              "Check that its peer is running and can be reached, and give this call a timeout.",
              "Check that the service that this rank talks to can be reached from its host."};
    case Doing::kBlocked:
      return {
          "kernel", "blocked in the kernel",
          "Check this host for swapping, a failed device or a file system that does not answer.",
          "Run the job without this host."};
    default:
      return {"loop", "computing",
              "Look in this stack for a loop whose condition never comes true, as when a residual "
              "is not a number. Give it a limit, and call MPI_Abort there.",
              kCompareInputs};
  }
}

// Ranks that are stuck in the same way on the same line.
struct Alike {
  const hangs::Rank* first = nullptr;
  Holdup::Awaited awaited;
  RankSet ranks;
};

void add_threads(const hangs::Rank& rank, Finding& finding) {
  const std::vector<hangs::Thread>& threads = rank.work.threads;
  if (threads.empty()) {
    if (!rank.last_call) return;
    place(finding, rank.last_call->own_blame());
    finding.notes.push_back(fmt::format("This is its last MPI call, {}: it has no sampled stack.",
                                        rank.last_call->function));
    return;
  }
  const hangs::Thread& thread = threads.front();
  place(finding, thread.place->blame);
  if (!thread.main) finding.notes.emplace_back("This is not its main thread.");
  if (!thread.file.empty()) finding.notes.push_back(fmt::format("The file is {}.", thread.file));
  if (rank.last_call) {
    finding.notes.push_back(fmt::format("Its last MPI call was {}.", call_text(*rank.last_call)));
  }
  if (threads.size() > 1) {
    const hangs::Thread& other = threads.back();
    finding.related.push_back({fmt::format("{} thread is {}", other.main ? "its main" : "another",
                                           doing_text(other.shown())),
                               other.place->blame.site, other.place->blame.source_line});
  }
}

Finding describe(const Alike& stuck, const Holdup& holdup) {
  const hangs::Rank& rank = *stuck.first;
  const std::vector<hangs::Thread>& threads = rank.work.threads;
  const Advice advice = threads.empty() ? kUnsampled : advice_for(threads.front().doing);
  const std::string function = threads.empty() ? "" : threads.front().place->blame.site.function;
  Finding finding;
  finding.severity = stuck.awaited.pace == Pace::kStuck ? Severity::kWarning : Severity::kNote;
  finding.ranks = stuck.ranks;
  finding.summary = fmt::format(
      "{} been {}{} for {}, while the others wait",
      stuck.ranks.size() == 1 ? "a rank has" : count_text(stuck.ranks.size()) + " ranks have",
      advice.verb, function.empty() ? "" : " in " + function, duration_text(stuck.awaited.still_s));
  add_threads(rank, finding);
  if (const hangs::Wait* wait = holdup.commonest_wait) {
    finding.related.push_back({fmt::format("the others wait in {}", wait->call->function),
                               wait->call->blame.site, wait->call->blame.source_line});
  }
  const double stopped_s = rank.last_seen - rank.started - stuck.awaited.still_s;
  std::string history = fmt::format("No progress since {} into the run.", duration_text(stopped_s));
  if (holdup.earlier_calls != 0) {
    history +=
        fmt::format(" Before that, the longest of {} there took {}.",
                    plural(holdup.earlier_calls, "wait"), duration_text(holdup.longest_earlier_s));
  }
  if (stuck.awaited.pace == Pace::kDoubtful) {
    history =
        "This may be a serial phase that would have ended: no earlier pass says how long it takes.";
  }
  finding.notes.push_back(std::move(history));
  finding.cost.text = fmt::format("{} waited for {}", plural(holdup.waiting.size(), "rank"),
                                  duration_text(holdup.waited_s));
  finding.fix = advice.fix;
  finding.workaround = advice.workaround;
  finding.evidence = {{"cause", advice.name},
                      {"no_progress_s", stuck.awaited.still_s},
                      {"waiting_ranks", holdup.waiting.text()},
                      {"earlier_waits", holdup.earlier_calls},
                      {"longest_earlier_wait_s", holdup.longest_earlier_s}};
  if (!threads.empty() && !threads.front().file.empty() && threads.front().file != "a pipe")
    finding.evidence.emplace_back(kBlamedFile, threads.front().file);
  return finding;
}

void add_findings(const hangs::World& world, const Holdup& holdup, const ending::Endings& endings,
                  RuleResult& result) {
  std::map<std::pair<Location, Doing>, Alike> by_place;
  for (const Holdup::Awaited& awaited : holdup.awaited) {
    const hangs::Rank& rank = world.ranks.at(awaited.rank);
    const std::vector<hangs::Thread>& threads = rank.work.threads;
    Alike& alike = threads.empty()
                       ? by_place[{}]
                       : by_place[{threads.front().place->blame.site, threads.front().doing}];
    if (alike.first == nullptr) alike = {&rank, awaited, {}};
    alike.ranks.add(awaited.rank);
  }
  for (const auto& [where, alike] : by_place) {
    if (result.diagnoses.size() == kMostFindings) break;
    result.diagnoses.push_back(as_hang(describe(alike, holdup), endings, Link::Match::kAnyRanks));
    result.diagnoses.back().links.push_back(explains("lock-contention", Link::Match::kSameSite));
  }
}

RuleResult judge(const hangs::Snapshot& snapshot, const ending::Endings& endings) {
  const bool vanished = endings.first && endings.first->cause == ending::Cause::kVanished;
  if (endings.first && !vanished) return {.not_applicable = "a rank failed first"};
  // A rank that dies alone, as for want of memory, is often in a long phase of its own.
  const Pace least = vanished && endings.first->is_certain ? Pace::kStuck : Pace::kDoubtful;
  RuleResult result;
  for (const auto& [step, world] : snapshot.worlds()) {
    if (world.ranks.empty()) continue;
    hangs::Matcher matcher(world, step.size);
    const std::optional<Holdup> holdup = hangs::find_holdup(world, matcher);
    if (!holdup) continue;
    if (holdup->pace() >= least) {
      add_findings(world, *holdup, endings, result);
    } else if (holdup->pace() >= Pace::kUnknown) {
      result.not_evaluated =
          fmt::format("the wait for {}, of {}, is too short to judge",
                      ranks_text(holdup->awaited_ranks), duration_text(holdup->waited_s));
    }
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kWarning,
          .summary = "A rank loops, sleeps or blocks while the others wait for it",
          .needs = format::kUsesMpi};
}

}  // namespace hpcdiag::rules::stuck_rank
