#include "reports/formats/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "analyzers/model/wording.hpp"
#include "reports/formats/changes.hpp"
#include "reports/formats/markdown_text.hpp"
#include "reports/formats/page.hpp"
#include "reports/json/budget_json.hpp"
#include "reports/json/finding_json.hpp"
#include "reports/json/json_text.hpp"
#include "reports/json/values.hpp"
#include "reports/text/phrases.hpp"

namespace hpcdiag::reports {
namespace {

constexpr int kDiffSchema = 1;
constexpr size_t kMostSites = 5;
constexpr double kLeastShareOfWall = 0.01;  // for a part of the budget
constexpr size_t kWidestValue = 40;         // that fits in a column beside another

using Row = TextTable::Row;
using Unit = std::string (*)(double);
using Result = Explanation::Result;

Row figures_row(std::optional<double> before, std::optional<double> after, Unit unit) {
  const double change = after.value_or(0) - before.value_or(0);
  return {before ? unit(*before) : "-", after ? unit(*after) : "-",
          (change < 0 ? "-" : "+") + unit(std::abs(change))};
}

std::string diff_headline(const Comparison& comparison) {
  const Explanation& time = comparison.time;
  if (time.result == Result::kUnknown) {
    return "The times cannot be compared, because a run failed or is incomplete";
  }
  const double difference_s = time.after - time.before;
  const std::string percent = fmt::format("{:+.1f}%", 100 * comparison.slowdown.value_or(0));
  if (time.result == Result::kWithinNoise) {
    return fmt::format("No change {}beyond noise: {} ({})",
                       time.changes.empty() ? "" : "in wall time ", signed_duration(difference_s),
                       percent);
  }
  if (time.result == Result::kDisturbed) {
    return fmt::format(
        "No change in the program: {} ({}), as other programs took the {} run's cores",
        signed_duration(difference_s), percent, difference_s > 0 ? "new" : "old");
  }
  std::string text = fmt::format("{} by {} ({})", difference_s > 0 ? "Slower" : "Faster",
                                 duration_text(std::abs(difference_s)), percent);
  const auto cause = std::ranges::find_if(
      time.changes, [&](const TimeChange& change) { return change.seconds() * difference_s > 0; });
  if (cause == time.changes.end()) return text;
  return fmt::format("{}, with {} {} in {}", text, duration_text(std::abs(cause->seconds())),
                     difference_s > 0 ? "more" : "less", subject_text(*cause));
}

std::string noise_text(const Comparison& comparison) {
  const Explanation& time = comparison.time;
  if (time.result == Result::kUnknown) return "";
  const std::string noise =
      fmt::format("{} ({})", duration_text(time.noise_s), percent_text(time.noise_s / time.before));
  if (comparison.before.captures.size() + comparison.after.captures.size() > 2) {
    return fmt::format("Judging by the repeated runs, the wall times may differ by {} by chance.",
                       noise);
  }
  if (time.result != Result::kWithinNoise) return "";
  return fmt::format(
      "Single runs on a shared machine may differ by {}. To see less, repeat each a few times: "
      "hpcdiag diff OLD... --vs NEW...",
      noise);
}

TextTable changes_table(const Explanation& time) {
  const bool is_noise = time.result == Result::kWithinNoise;
  TextTable table{is_noise ? "Changes beyond noise, in time a rank"
                           : "What explains the difference, in time a rank",
                  change_rows(time.changes), Style::kStrong, 3};
  if (time.changes.empty()) {
    table.title = "Where the difference lies, if it is more than noise";
    table.rows = change_rows(time.possible_changes);
  } else {
    table.rows.push_back({signed_duration(time.rest_s), "", "", "everything else"});
  }
  table.rows.insert(table.rows.begin(), Row{"Change", "Old", "New", "What"});
  return table;
}

// `for_terminal` gives long values a line each.
TextTable setup_table(const std::vector<SetupChange>& changes, bool for_terminal) {
  TextTable table{"What changed around the code",
                  {for_terminal ? Row{"What", "Old -> new"} : Row{"What", "Old", "New"}}};
  for (const SetupChange& change : changes) {
    const char* absent = change.topic == "variable" ? "(not set)" : "(none)";
    const std::string before = change.before.empty() ? absent : change.before;
    const std::string after = change.after.empty() ? absent : change.after;
    if (!for_terminal) {
      table.rows.push_back({change.name, before, after});
    } else if (before.size() + after.size() <= 2 * kWidestValue) {
      table.rows.push_back({change.name, before + " -> " + after});
    } else {
      table.rows.push_back({change.name, before});
      table.rows.push_back({"", "-> " + after});
    }
  }
  return table;
}

TextTable totals_table(const Comparison& comparison) {
  TextTable table{"The run", {{"Old", "New", "Change", ""}}, Style::kStrong, 3};
  const auto add = [&table](const std::string& name, double before, double after, Unit unit) {
    table.rows.push_back(figures_row(before, after, unit));
    table.rows.back().push_back(name);
  };
  const ComparedSide& before = comparison.before;
  const ComparedSide& after = comparison.after;
  if (comparison.slowdown) {
    add("wall time", before.budget.wall_s, after.budget.wall_s, duration_text);
    std::map<std::pair<TimeKind, std::string>, std::pair<double, double>> parts;
    for (const auto& part : before.budget.parts) {
      parts[{part.kind, part.label()}].first = part.seconds;
    }
    for (const auto& part : after.budget.parts) {
      parts[{part.kind, part.label()}].second = part.seconds;
    }
    for (const auto& [name, seconds] : parts) {
      if (seconds.first >= kLeastShareOfWall * before.budget.wall_s ||
          seconds.second >= kLeastShareOfWall * after.budget.wall_s) {
        add("  " + name.second, seconds.first, seconds.second, duration_text);
      }
    }
  }
  if (before.peak_bytes && after.peak_bytes) {
    add("peak memory", static_cast<double>(*before.peak_bytes),
        static_cast<double>(*after.peak_bytes), bytes_text);
  }
  return table;
}

TextTable findings_table(const char* title, const std::vector<Finding>& findings, Style style) {
  TextTable table{title, {{"Severity", "Rule", "Where", "Finding"}}, style};
  for (const Finding& finding : findings) {
    table.rows.push_back({std::string(severity_name(finding.severity)), finding.rule,
                          finding.site ? location_text(*finding.site) : "-", finding.summary});
  }
  return table;
}

TextTable unverified_table(const std::vector<UnverifiedFix>& fixes) {
  TextTable table{"Not seen again, but not shown to be fixed",
                  {{"Severity", "Rule", "Where", "Why not"}},
                  Style::kWarning};
  for (const auto& [finding, reason] : fixes) {
    table.rows.push_back({std::string(severity_name(finding.severity)), finding.rule,
                          finding.site ? location_text(*finding.site) : "-", reason});
  }
  return table;
}

TextTable sites_table(const char* title, const std::vector<SiteChange>& changes, Unit unit) {
  TextTable table{title, {{"Old", "New", "Change", "What", "Where"}}, Style::kStrong, 3};
  for (size_t at = 0; at < std::min(changes.size(), kMostSites); ++at) {
    Row row = figures_row(changes[at].before, changes[at].after, unit);
    row.insert(row.end(), {changes[at].what, location_text(changes[at].site)});
    table.rows.push_back(row);
  }
  return table;
}

std::vector<TextTable> tables(const Comparison& comparison, bool for_terminal) {
  std::vector<TextTable> all{
      changes_table(comparison.time),
      setup_table(comparison.setup, for_terminal),
      totals_table(comparison),
      findings_table("New findings", comparison.added, Style::kError),
      findings_table("Fixed", comparison.fixed, Style::kGood),
      unverified_table(comparison.unverified),
      findings_table("Still there", comparison.remaining, Style::kStrong),
      sites_table("MPI time a rank, largest changes", comparison.seconds, duration_text),
      sites_table("Memory held a rank, largest changes", comparison.bytes, bytes_text)};
  std::erase_if(all, [](const TextTable& table) { return table.rows.size() == 1; });
  return all;
}

std::string run_line(const ComparedSide& side) {
  std::string text = fmt::format("{} ({}{})", command_text(side.run.command), run_figures(side.run),
                                 side.run.complete ? "" : ", INCOMPLETE");
  if (side.walls_s.size() < 2) return text;
  const auto [least, most] = std::ranges::minmax(side.walls_s);
  return fmt::format("{}, one of {} runs from {} to {}", text, side.walls_s.size(),
                     duration_text(least), duration_text(most));
}

std::string tally(const Comparison& comparison) {
  const size_t unverified = comparison.unverified.size();
  return fmt::format("{}, {} fixed, {} still there{}",
                     plural(comparison.added.size(), "new finding"), comparison.fixed.size(),
                     comparison.remaining.size(),
                     unverified > 0 ? fmt::format(", {} not seen again", unverified) : "");
}

Value side_json(const ComparedSide& side) {
  const RunSummary& run = side.run;
  return Value::Object{{"command", list_json(run.command)},
                       {"ranks", run.ranks},
                       {"wall_s", run.wall_s ? Value(side.budget.wall_s) : Value()},
                       {"complete", run.complete},
                       {"peak_resident_bytes", or_null(side.peak_bytes)},
                       {"description", run_line(side)},
                       {"captures", list_json(side.captures)},
                       {"walls_s", list_json(side.walls_s)},
                       {"budget", side.budget.wall_s > 0 ? budget_json(side.budget) : Value()}};
}

Value setup_json(const SetupChange& change) {
  return Value::Object{{"topic", change.topic},
                       {"name", change.name},
                       {"old", or_null(change.before)},
                       {"new", or_null(change.after)}};
}

Value unverified_json(const UnverifiedFix& fix) {
  Value::Object members = finding_identity_json(fix.finding);
  members.emplace_back("reason", fix.reason);
  return members;
}

Value change_json(const SiteChange& change) {
  return Value::Object{{"what", change.what},
                       {"site", location_json(change.site)},
                       {"old", or_null(change.before)},
                       {"new", or_null(change.after)}};
}

Value diff_document(const Comparison& comparison) {
  constexpr std::array kResults = {"slower", "faster", "within-noise", "disturbed", "unknown"};
  const auto findings = [](const std::vector<Finding>& list) {
    return list_json(list, finding_identity_json);
  };
  const Explanation& time = comparison.time;
  const bool is_timed = time.result != Result::kUnknown;
  return Value::Object{
      {"schema", kDiffSchema},
      {"old", side_json(comparison.before)},
      {"new", side_json(comparison.after)},
      {"slowdown_percent", comparison.slowdown ? Value(100 * *comparison.slowdown) : Value()},
      {"result", kResults.at(static_cast<size_t>(time.result))},
      {"summary", diff_headline(comparison)},
      {"noise_s", is_timed ? Value(time.noise_s) : Value()},
      {"noise_text", or_null(noise_text(comparison))},
      {"changes", list_json(time.changes, time_change_json)},
      {"possible_changes", list_json(time.possible_changes, time_change_json)},
      {"rest_s", is_timed ? Value(time.rest_s) : Value()},
      {"setup", list_json(comparison.setup, setup_json)},
      {"notes", list_json(comparison.notes)},
      {"findings", Value::Object{{"new", findings(comparison.added)},
                                 {"fixed", findings(comparison.fixed)},
                                 {"unverified", list_json(comparison.unverified, unverified_json)},
                                 {"remaining", findings(comparison.remaining)}}},
      {"seconds_by_site", list_json(comparison.seconds, change_json)},
      {"bytes_by_site", list_json(comparison.bytes, change_json)}};
}

}  // namespace

std::string render_diff_text(const Comparison& comparison, Terminal terminal) {
  constexpr std::array kStyles = {Style::kWarning, Style::kGood, Style::kStrong, Style::kStrong,
                                  Style::kWarning};
  TextWriter out(terminal);
  out.write("old: ", Style::kStrong).write(run_line(comparison.before)).end_line();
  out.write("new: ", Style::kStrong).write(run_line(comparison.after)).end_line();
  out.paragraph();
  out.write(diff_headline(comparison), kStyles.at(static_cast<size_t>(comparison.time.result)));
  out.end_line();
  if (const std::string noise = noise_text(comparison); !noise.empty()) out.write(noise).end_line();
  for (const std::string& note : comparison.notes) {
    out.write("note: ", Style::kNote).write(note).end_line();
  }
  for (const TextTable& table : tables(comparison, true)) write_table(table, out);
  out.paragraph();
  out.write(tally(comparison), Style::kStrong).end_line();
  return out.text();
}

std::string render_diff_markdown(const Comparison& comparison) {
  std::string text = fmt::format(
      "## hpcdiag diff: {}\n\n**{}.** {}\n\n- **Old:** {}\n- **New:** {}\n", tally(comparison),
      markdown_text(diff_headline(comparison)), markdown_text(noise_text(comparison)),
      markdown_text(run_line(comparison.before)), markdown_text(run_line(comparison.after)));
  for (const std::string& note : comparison.notes) text += "- " + markdown_text(note) + '\n';
  text += '\n';
  for (const TextTable& table : tables(comparison, false)) {
    text += "### " + table.title + "\n\n" + markdown_table(table.rows);
  }
  return text;
}

std::string render_diff_json(const Comparison& comparison) {
  return json_text(diff_document(comparison), JsonLayout::kIndented) + '\n';
}

std::string render_diff_html(const Comparison& comparison) {
  return page_with(kDiffPage, diff_document(comparison));
}

}  // namespace hpcdiag::reports
