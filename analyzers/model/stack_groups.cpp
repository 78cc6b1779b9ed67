#include "analyzers/model/stack_groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

using Activity = RankGroup::Activity;

constexpr size_t kCallersInText = 4;

}  // namespace

std::vector<RankGroup> chief_groups(const std::vector<RankGroup>& groups, size_t most,
                                    RankSet& elsewhere) {
  if (groups.size() <= most) return groups;
  std::vector<size_t> by_size(groups.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(),
                           [&](size_t at) { return groups[at].ranks.size(); });
  std::vector<bool> chosen(groups.size());
  size_t count = 0;
  const auto choose = [&](size_t at, size_t limit) {
    if (count >= limit || chosen[at]) return;
    chosen[at] = true;
    ++count;
  };
  for (const size_t at : by_size) {
    if (groups[at].awaited) choose(at, most / 2);
  }
  for (const size_t at : by_size) choose(at, most - most / 4);
  for (auto at = by_size.rbegin(); at != by_size.rend(); ++at) choose(*at, most);

  std::vector<RankGroup> chief;
  for (size_t at = 0; at < groups.size(); ++at) {
    chosen[at] ? chief.push_back(groups[at]) : elsewhere.merge(groups[at].ranks);
  }
  return chief;
}

std::string place_text(const Location& frame) {
  if (frame.line == 0 || frame.function.empty()) return location_text(frame);
  return fmt::format("{} at {}:{}", frame.function, file_name(frame.path), frame.line);
}

std::string doing_text(const ThreadStack& thread) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"in MPI", "computing", "asleep", "blocked on a lock", "waiting for another thread",
       "blocked on a file", "waiting for a child process", "waiting on a socket or in poll",
       "blocked in the kernel"});
  const std::string words(kWords.at(static_cast<size_t>(thread.doing)));
  return thread.callee.empty() ? words : words + " in " + thread.callee;
}

std::string thread_text(const ThreadStack& thread) {
  if (thread.stack.empty()) return doing_text(thread);
  return fmt::format("in {}, {}{}", place_text(thread.stack.front()), doing_text(thread),
                     thread.main_thread ? "" : " (not the main thread)");
}

std::string where_text(const RankGroup& group) {
  const std::string call = group.call + (group.site ? " at " + location_text(*group.site) : "");
  switch (group.activity) {
    case Activity::kInCall:
      return "in " + call;
    case Activity::kPolling:
      return "polling with " + call;
    case Activity::kOutsideMpi:
      if (!group.threads.empty()) return thread_text(group.threads.front());
      return call.empty() ? "outside MPI" : "outside MPI, since " + call;
    case Activity::kFinalized:
      return "past MPI_Finalize" +
             (group.threads.empty() ? "" : ", " + thread_text(group.threads.front()));
    case Activity::kExited:
      return call.empty() ? "ended" : "ended without MPI_Finalize, after " + call;
    case Activity::kAborted:
      return call.empty() ? "aborted" : "aborted in " + call;
    case Activity::kUnseen:
      break;
  }
  return "no record: not yet in MPI_Init, or on a node that does not share the folder";
}

std::string callers_text(const std::vector<Location>& stack) {
  std::string text;
  for (size_t at = 1; at < stack.size(); ++at) {
    if (at > kCallersInText) return text + ", ...";
    text += (at == 1 ? "from " : ", from ") + place_text(stack[at]);
  }
  return text;
}

std::string opening_text(const StackGroups& stacks) {
  std::string text = stacks.is_live ? "The job is still running" : "The job was cut short";
  if (!stacks.stopped_by.empty()) text = "The job was stopped by " + stacks.stopped_by;
  if (!stacks.progress.brief.empty()) text += ": " + stacks.progress.brief;
  if (!stacks.progress.reason.empty()) text += " (" + stacks.progress.reason + ')';
  return text + '.';
}

}  // namespace hpcdiag
