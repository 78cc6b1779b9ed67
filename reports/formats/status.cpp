#include "reports/formats/status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analyzers/model/stack_groups.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/json/json_text.hpp"
#include "reports/json/rank_group_json.hpp"
#include "reports/sections/section.hpp"
#include "reports/text/rank_group_text.hpp"

namespace hpcdiag::reports {

Section findings_section();

namespace {

using Activity = RankGroup::Activity;
using State = JobStatus::State;

constexpr size_t kGroupsInText = 24;
constexpr auto kStateNames =
    std::to_array<const char*>({"starting", "running", "deadlocked", "silent", "ended"});

Report report_of_deadlocks(const JobStatus& status) {
  Report report;
  report.findings = status.deadlocks;
  return report;
}

std::string activity_text(const RankGroup& group) {
  const std::string time = span_text(group.shortest_s, group.longest_s);
  if (group.activity == Activity::kInCall || group.activity == Activity::kPolling)
    return fmt::format("{}, for {}", where_text(group), time);
  if (group.activity != Activity::kOutsideMpi || group.call.empty()) return where_text(group);
  return fmt::format("outside MPI for {}, since {}{}", time, group.call,
                     group.site ? " at " + location_text(*group.site) : "");
}

std::string waiting_text(const RankGroup& group) {
  std::string text = fmt::format("{} {}{}", group.may_be_moving ? "exchanging with" : "waiting for",
                                 group.any_will_do ? "any of " : "", ranks_text(group.waits_for));
  const bool all_alike = std::all_of(
      group.first_pairs.begin(), group.first_pairs.end(),
      [&](const RankGroup::Pair& pair) { return pair.waits_for.size() == group.waits_for.size(); });
  if (all_alike) return text;
  const char* separator = ": ";
  for (const RankGroup::Pair& pair : group.first_pairs) {
    if (pair.waits_for.empty()) continue;
    text += fmt::format("{}{} {} {}", separator, pair.rank, group.may_be_moving ? "with" : "for",
                        pair.waits_for.text());
    separator = "; ";
  }
  return group.ranks.size() > group.first_pairs.size() ? text + "; ..." : text;
}

void write_group(const RankGroup& group, TextWriter& out) {
  const auto detail = [&out](std::string_view text) { out.write("  ").write(text).end_line(); };
  out.write(ranks_text(group.ranks) + ": ", Style::kStrong).write(activity_text(group)).end_line();
  if (group.activity == Activity::kOutsideMpi && !group.call.empty() && !group.threads.empty())
    detail(where_text(group));
  for (const std::string& line : stack_lines(group)) detail(line);
  if (!group.waits_for.empty()) {
    detail(waiting_text(group));
  } else if (group.may_be_moving) {
    detail("no rank is known to be missing from it");
  }
  if (group.in_callback) detail("running a callback of the program's");
  if (group.other_thread_active) detail("another thread is still at work, or may wake");
  if (group.silent) detail("silent while others are not: killed, stopped, or on a failed node");
}

std::string state_text(const JobStatus& status) {
  if (status.exit_status) return fmt::format("ended with status {}", *status.exit_status);
  if (status.state == State::kStarting) return "starting: no process has a record yet";
  if (status.state == State::kSilent) return "silent: killed or suspended";
  return kStateNames.at(static_cast<size_t>(status.state));
}

Value world_json(const WorldStatus& world) {
  return Value::Object{{"size", world.size},
                       {"spawned", world.spawned},
                       {"progress", progress_json(world.progress)},
                       {"groups", list_json(world.groups, group_json)}};
}

}  // namespace

std::string render_status_text(const JobStatus& status, const TextOptions& options) {
  TextWriter out(options.terminal);
  if (!status.command.empty()) out.summary_line("job", command_text(status.command));
  out.summary_line("state", state_text(status),
                   status.state == State::kDeadlocked ? Style::kError : Style::kPlain);
  if (const std::optional<double> age = status.newest_age_s) {
    out.summary_line("data",
                     span_text(*age, std::max(*age, status.oldest_age_s.value_or(0))) + " old");
    if (status.worlds.empty()) out.summary_line("note", "no process has called MPI");
  }
  if (status.finished_worlds != 0) {
    out.summary_line(
        "note", plural(status.finished_worlds, "earlier launch", "earlier launches") + " finished");
  }
  for (const std::string& problem : status.problems) out.summary_line("note", problem);

  for (const WorldStatus& world : status.worlds) {
    out.paragraph();
    if (status.worlds.size() > 1) {
      out.write(fmt::format("{} of {}", world.spawned ? "A spawn" : "A launch",
                            plural(world.size, "rank")))
          .end_line();
    }
    RankSet elsewhere;
    const size_t shown = std::min(world.groups.size(), kGroupsInText);
    for (const RankGroup& group : chief_groups(world.groups, shown, elsewhere))
      write_group(group, out);
    if (shown < world.groups.size()) {
      out.write(fmt::format("... and {}, which --format json lists",
                            plural(world.groups.size() - shown, "more group")))
          .end_line();
    }
    if (const JobProgress& progress = world.progress; !progress.brief.empty()) {
      out.paragraph();
      out.summary_line("progress",
                       progress.brief + (progress.reason.empty() ? "" : ": " + progress.reason));
    }
  }
  findings_section().write_text(report_of_deadlocks(status), out);
  return out.text();
}

std::string render_status_json(const JobStatus& status) {
  Value::Object members{{"schema", 1},
                        {"command", list_json(status.command)},
                        {"state", kStateNames.at(static_cast<size_t>(status.state))},
                        {"exit_status", or_null(status.exit_status)},
                        {"newest_age_s", or_null(status.newest_age_s)},
                        {"oldest_age_s", or_null(status.oldest_age_s)},
                        {"worlds", list_json(status.worlds, world_json)},
                        {"finished_worlds", status.finished_worlds},
                        {"notes", list_json(status.problems)}};
  findings_section().add_json(report_of_deadlocks(status), members);
  return json_text(members, JsonLayout::kIndented) + '\n';
}

}  // namespace hpcdiag::reports
