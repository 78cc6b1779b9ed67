// Where the ranks were when the job was cut short.
#include "reports/json/rank_group_json.hpp"
#include "reports/sections/section.hpp"
#include "reports/text/rank_group_text.hpp"

namespace hpcdiag::reports {
namespace {

void write_stack_groups_text(const Report& report, TextWriter& out) {
  if (!report.stack_groups) return;
  out.paragraph();
  out.write(opening_text(*report.stack_groups), Style::kWarning).end_line();
  for (const GroupText& group : groups_text(*report.stack_groups)) {
    out.write("  ").write(group.ranks, Style::kStrong).write(' ' + group.where).end_line();
    for (const std::string& line : group.details) out.write("      " + line).end_line();
  }
  out.paragraph();
}

Value stack_groups_json(const StackGroups& stacks) {
  return Value::Object{{"text", opening_text(stacks)},
                       {"stopped_by", or_null(stacks.stopped_by)},
                       {"progress", progress_json(stacks.progress)},
                       {"groups", list_json(stacks.groups, group_json)},
                       {"elsewhere", or_null(stacks.elsewhere.text())}};
}

void add_stack_groups_json(const Report& report, Value::Object& members) {
  members.emplace_back("stack_groups",
                       report.stack_groups ? stack_groups_json(*report.stack_groups) : Value());
}

}  // namespace

Section stack_groups_section() {
  return {.order = kRunOrder + 1,
          .write_text = write_stack_groups_text,
          .add_json = add_stack_groups_json,
          .covers = Covers::kJob};
}

}  // namespace hpcdiag::reports
