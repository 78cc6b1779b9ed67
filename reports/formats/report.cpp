#include "reports/formats/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "reports/formats/page.hpp"
#include "reports/json/json_text.hpp"
#include "reports/sections/section.hpp"
#include "reports/text/finding_text.hpp"

namespace hpcdiag::reports {
namespace {

constexpr int kReportSchema = 1;

std::vector<Section> ordered_sections() {
  std::vector<Section> sections = all_sections();
  std::stable_sort(sections.begin(), sections.end(),
                   [](const Section& a, const Section& b) { return a.order < b.order; });
  return sections;
}

Value::Object document(const Report& report) {
  Value::Object members{{"schema", kReportSchema}};
  for (const Section& section : ordered_sections()) {
    if (section.add_json) section.add_json(report, members);
  }
  return members;
}

void write_section(const Section& section, const Report& report, const TextOptions& options,
                   TextWriter& out) {
  if (section.write_text) section.write_text(report, out);
  if (options.verbose && section.write_verbose_text) section.write_verbose_text(report, out);
}

void write_shown_step(const Report& report, const TextOptions& options, TextWriter& out) {
  const Steps& steps = report.steps;
  out.paragraph();
  out.write(
      fmt::format("In {}{}", steps.list[steps.shown].launches > 1 ? "the longest launch of " : "",
                  steps.label(steps.shown)),
      Style::kStrong);
  if (steps.list.size() > 1) out.write("; `hpcdiag report --step N` shows another");
  out.write(":").end_line();
  for (const Section& section : ordered_sections()) {
    if (section.covers == Covers::kJob) continue;
    write_section(section, report.of_step(steps.shown), options, out);
  }
  out.paragraph();
}

// The page has the shown step's members already, but for those that are the whole job's.
Value step_details(const Report& report, size_t step) {
  const Report& own = report.of_step(step);
  Value::Object members;
  for (const Section& section : ordered_sections()) {
    if (section.covers == Covers::kJob && section.order != kRunOrder) continue;
    if (section.add_json) section.add_json(own, members);
    if (section.add_page_json && step != report.steps.shown) section.add_page_json(own, members);
  }
  return Value::Object{{"step", step}, {"members", std::move(members)}};
}

}  // namespace

std::string render_text(const Report& report, const TextOptions& options) {
  TextWriter out(options.terminal);
  bool awaits_step = report.steps.several();
  for (const Section& section : ordered_sections()) {
    if (report.steps.several() && section.covers == Covers::kStep) continue;
    if (section.order >= kRulesOrder && std::exchange(awaits_step, false)) {
      write_shown_step(report, options, out);
    }
    write_section(section, report, options, out);
  }
  return out.text();
}

std::string render_findings(const Report& report, const std::vector<size_t>& selected,
                            const TextOptions& options) {
  TextWriter out(options.terminal);
  write_causes(report, find_causes(report, selected), Notes::kListAll, out);
  return out.text();
}

std::string render_json(const Report& report) {
  return json_text(document(report), JsonLayout::kIndented) + '\n';
}

std::string render_html(const Report& report) {
  Value::Object members = document(report);
  for (const Section& section : ordered_sections()) {
    if (section.add_page_json) section.add_page_json(report, members);
  }
  Value::List details;
  for (size_t step = 0; step < report.step_reports.size(); ++step) {
    // A step whose details were dropped has no budget in its own report.
    if (report.step_reports[step].budget) details.push_back(step_details(report, step));
  }
  members.emplace_back("step_details", std::move(details));
  return page_with(kReportPage, std::move(members));
}

}  // namespace hpcdiag::reports
