#include "reports/formats/scaling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analyzers/model/wording.hpp"
#include "reports/formats/changes.hpp"
#include "reports/formats/page.hpp"
#include "reports/json/budget_json.hpp"
#include "reports/json/json_text.hpp"

namespace hpcdiag::reports {
namespace {

constexpr int kScalingSchema = 1;
constexpr double kBarWidth = 20;

// "64 cores", or "64 cores (8 ranks of 8 threads)".
std::string size_text(const ScalingSize& size) {
  const std::string cores = plural(size.cores, "core");
  if (size.cores == static_cast<uint32_t>(size.ranks)) return cores;
  return fmt::format("{} ({} of {})", cores, plural(size.ranks, "rank"),
                     plural(size.threads, "thread"));
}

std::string core_hours_text(double hours) {
  constexpr double kWhole = 100;
  if (hours >= kWhole || hours <= 0) return count_text(std::llround(hours));
  return fmt::format("{:.{}f}", hours, 2 - static_cast<int>(std::floor(std::log10(hours))));
}

std::string size_advice(const Scaling& scaling) {
  const ScalingSize& size = scaling.sizes[*scaling.advised];
  const ScalingSize& base = scaling.sizes[*scaling.baseline];
  if (&size == &base) {
    return fmt::format("Ask for {}: {}", size_text(size),
                       scaling.limited ? fmt::format("no larger size is {} efficient",
                                                     percent_text(scaling.least_efficiency))
                                       : "no other run is faster");
  }
  const std::string efficiency = percent_text(*size.efficiency);
  if (scaling.weak) {
    return fmt::format("Ask for up to {}: {} efficient against {}", size_text(size), efficiency,
                       count_text(base.cores));
  }
  return fmt::format("Ask for {}: {:.1f} times as fast as {}, and {} efficient", size_text(size),
                     *size.speedup, count_text(base.cores), efficiency);
}

std::string scaling_headline(const Scaling& scaling) {
  if (!scaling.advised) return "Scaling cannot be judged: it takes runs of two sizes that count";
  return (scaling.disturbed ? "In doubt, as other programs took the cores. " : "") +
         size_advice(scaling);
}

// What a larger size would bring, and why no more.
std::string limit_text(const Scaling& scaling) {
  if (!scaling.advised) return "";
  const ScalingSize& advised = scaling.sizes[*scaling.advised];
  std::string text;
  if (scaling.limited && scaling.limited != scaling.advised) {
    const ScalingSize& next = scaling.sizes[*scaling.limited];
    text = fmt::format("On {} it is {} efficient", size_text(next), percent_text(*next.efficiency));
    const double saved = 1 - next.wall_s / advised.wall_s;
    text += scaling.weak ? "."
                         : fmt::format(": {} {} time for {:.1f} times the core-hours.",
                                       percent_text(std::abs(saved)), saved >= 0 ? "less" : "more",
                                       next.core_hours() / advised.core_hours());
  } else if (scaling.advised != scaling.baseline) {
    text = "That is the largest size that counts, so a larger one may pay too.";
  }
  if (scaling.limited && !scaling.sizes[*scaling.limited].losses.empty()) {
    text += fmt::format(" The part that scales worst is {}.",
                        subject_text(scaling.sizes[*scaling.limited].losses.front()));
  }
  return text;
}

TextTable::Row size_row(const Scaling& scaling, const ScalingSize& size) {
  std::string wall = duration_text(size.wall_s);
  if (size.captures.size() > 1) {
    wall +=
        fmt::format(" ({} to {})", duration_text(size.range.least), duration_text(size.range.most));
  }
  std::string plot = size.why_unused.empty() ? "" : "not counted: " + size.why_unused;
  if (size.efficiency) {
    plot.assign(static_cast<size_t>(std::lround(kBarWidth * std::min(*size.efficiency, 1.0))), '#');
    plot.resize(static_cast<size_t>(kBarWidth), '.');
    if (&size == &scaling.sizes[*scaling.advised]) plot += "  <- ask for this";
  }
  return {count_text(size.cores),
          count_text(size.ranks),
          count_text(size.threads),
          count_text(size.captures.size()),
          wall,
          size.speedup ? fmt::format("{:.2f}", *size.speedup) : "-",
          core_hours_text(size.core_hours()),
          size.efficiency ? percent_text(*size.efficiency) : "-",
          plot};
}

Value scaling_size_json(const ScalingSize& size) {
  constexpr std::array kUses = {"counted", "oversubscribed", "failed"};
  return Value::Object{{"cores", size.cores},
                       {"ranks", size.ranks},
                       {"threads", size.threads},
                       {"hosts", size.hosts},
                       {"label", size_text(size)},
                       {"captures", list_json(size.captures)},
                       {"status", kUses.at(static_cast<size_t>(size.use))},
                       {"reason", or_null(size.why_unused)},
                       {"wall_s", size.wall_s},
                       {"least_wall_s", size.range.least},
                       {"most_wall_s", size.range.most},
                       {"speedup", or_null(size.speedup)},
                       {"efficiency", or_null(size.efficiency)},
                       {"core_hours", size.core_hours()},
                       {"budget", budget_json(size.budget)},
                       {"losses", list_json(size.losses, time_change_json)}};
}

Value scaling_document(const Scaling& scaling) {
  return Value::Object{{"schema", kScalingSchema},
                       {"mode", scaling.weak ? "weak" : "strong"},
                       {"program", or_null(scaling.program)},
                       {"min_efficiency", scaling.least_efficiency},
                       {"summary", scaling_headline(scaling)},
                       {"limit", or_null(limit_text(scaling))},
                       {"baseline", or_null(scaling.baseline)},
                       {"advised", or_null(scaling.advised)},
                       {"limited", or_null(scaling.limited)},
                       {"sizes", list_json(scaling.sizes, scaling_size_json)},
                       {"notes", list_json(scaling.notes)}};
}

}  // namespace

std::string render_scaling_text(const Scaling& scaling, Terminal terminal) {
  TextWriter out(terminal);
  out.write(scaling_headline(scaling), scaling.advised ? Style::kStrong : Style::kWarning);
  out.end_line();
  if (const std::string limit = limit_text(scaling); !limit.empty()) out.write(limit).end_line();

  TextTable sizes{fmt::format("{} scaling of {}", scaling.weak ? "Weak" : "Strong",
                              scaling.program.empty() ? "the job" : scaling.program),
                  {{"Cores", "Ranks", "Threads", "Runs", "Wall time", "Speed-up", "Core-hours",
                    "Efficiency", ""}}};
  sizes.numeric_columns = sizes.rows.front().size() - 1;
  for (const ScalingSize& size : scaling.sizes) sizes.rows.push_back(size_row(scaling, size));
  write_table(sizes, out);

  if (scaling.limited && !scaling.sizes[*scaling.limited].losses.empty()) {
    const ScalingSize& size = scaling.sizes[*scaling.limited];
    TextTable losses{
        fmt::format("What stops scaling on {}: {} a rank over the ideal {}", size_text(size),
                    duration_text(size.wall_s - size.ideal_s), duration_text(size.ideal_s)),
        change_rows(size.losses), Style::kStrong, 3};
    losses.rows.insert(losses.rows.begin(), TextTable::Row{"Lost", "Ideal", "Actual", "What"});
    write_table(losses, out);
  }
  out.paragraph();
  for (const std::string& note : scaling.notes) {
    out.write("note: ", Style::kNote).write(note).end_line();
  }
  return out.text();
}

std::string render_scaling_json(const Scaling& scaling) {
  return json_text(scaling_document(scaling), JsonLayout::kIndented) + '\n';
}

std::string render_scaling_html(const Scaling& scaling) {
  return page_with(kScalingPage, scaling_document(scaling));
}

}  // namespace hpcdiag::reports
