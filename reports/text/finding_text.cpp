#include "reports/text/finding_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "analyzers/model/wording.hpp"
#include "reports/text/patch_text.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/steps_text.hpp"

namespace hpcdiag::reports {
namespace {

constexpr size_t kFullPerRule = 5;  // further findings of a rule take one line each
constexpr size_t kFullNotes = 2;    // with more notes than this, all take one line
constexpr size_t kListedNotesPerRule = 3;
constexpr size_t kListedBesideFailure = 5;  // warnings and notes
constexpr size_t kStackFrames = 5;
constexpr size_t kLabelWidth = 6;  // "cost: "

void write_field(std::string_view indent, std::string_view label, std::string_view text,
                 TextWriter& out) {
  if (text.empty()) return;
  out.write(indent).write(fmt::format("{:<{}} ", label, kLabelWidth - 1), Style::kStrong);
  out.hang().write(text).end_line();
}

TextWriter& write_headline(const Report& report, const Finding& finding, Style style,
                           TextWriter& out) {
  out.write(fmt::format("{}[{}]", severity_name(finding.severity), finding.rule),
            severity_style(finding.severity));
  out.write(": " + finding.summary, style);
  if (const std::string scope = scope_text(report, finding); !scope.empty()) {
    out.write(" (" + scope + ')');
  }
  return out;
}

void write_one_line(const Report& report, const Finding& finding, TextWriter& out) {
  write_headline(report, finding, Style::kPlain, out);
  if (finding.site) out.write(" at " + location_text(*finding.site));
  out.end_line();
}

void write_source(const Location& site, const std::string& line, TextWriter& out) {
  const std::string source = tidy_source(line);
  if (source.empty()) return;
  out.write(fmt::format("{:>5} |   ", site.line), Style::kNote).write_code(source).end_line();
}

void write_sites(const Finding& finding, TextWriter& out) {
  if (finding.site) {
    out.write("  --> ", Style::kNote).hang().write(location_text(*finding.site)).end_line();
    write_source(*finding.site, finding.source_line, out);
  }
  for (const RelatedPlace& other : finding.related) {
    out.write("  ::: ", Style::kNote).hang().write(related_text(other)).end_line();
    write_source(other.site, other.source_line, out);
  }
}

void write_patch(const Finding& finding, TextWriter& out) {
  if (finding.patch.changes.empty()) return;
  write_field("  ", "edit:", patch_heading(finding), out);
  for (const PatchLine& line : patch_lines(finding.patch)) {
    out.write(fmt::format("{:>5} ", line.number), Style::kNote);
    out.write_code(fmt::format("{} {}", line.mark, line.text),
                   line.mark == '+' ? Style::kGood : Style::kPlain);
    out.end_line();
  }
}

void write_remedy(const Finding& finding, TextWriter& out) {
  if (finding.remedy.empty()) return;
  out.write("  ").write("try:  ", Style::kStrong).write_code(finding.remedy).end_line();
  if (finding.remedy_only_records) write_field("  ", "", kOnlyRecords, out);
}

void write_last_calls(const Finding& finding, TextWriter& out) {
  if (finding.last_calls.empty()) return;
  out.write("  ").write("its last MPI calls:", Style::kStrong).end_line();
  for (const RecentCall& call : finding.last_calls)
    write_field("  ", "", call.text + " at " + location_text(call.site), out);
}

// The stack adds something where the call went through a library, or the site has no line.
void write_stack(const Finding& finding, TextWriter& out) {
  const std::vector<Location>& stack = finding.stack;
  const auto blamed = std::find_if(stack.begin(), stack.end(), [&](const Location& frame) {
    return finding.site && location_text(frame) == location_text(*finding.site);
  });
  if (blamed == stack.begin() && (stack.size() <= 1 || finding.site->line != 0)) return;

  // If the blamed frame is deep in the stack, the frames in the middle are left out.
  const size_t depth = blamed == stack.end() ? 0 : blamed - stack.begin();
  const size_t hidden = depth > kStackFrames ? depth + 1 - kStackFrames : 0;
  const size_t end = std::min(stack.size(), std::max(kStackFrames, depth + 1));
  for (size_t at = 0; at < end; ++at) {
    if (hidden > 0 && at == kStackFrames / 2) {
      write_field("  ", "", fmt::format("... {} ...", plural(hidden, "frame")), out);
      at += hidden;
    }
    write_field("  ", at == 0 ? "via:" : "", (at == 0 ? "" : "from ") + location_text(stack[at]),
                out);
  }
}

// A failure's whole stack, but for the middle of a library's frames and the repeats of a recursion.
void write_failed_stack(const Finding& finding, TextWriter& out) {
  constexpr size_t kMostLines = 8;
  std::vector<std::string> lines;
  size_t blamed = 0;
  for (auto frame = finding.stack.begin(); frame != finding.stack.end();) {
    const std::string text = location_text(*frame);
    const auto next = std::find_if(frame, finding.stack.end(),
                                   [&](const Location& it) { return location_text(it) != text; });
    if (blamed == 0 && finding.site && text == location_text(*finding.site))
      blamed = lines.size() + 1;
    lines.push_back(next - frame > 1 ? fmt::format("{} ({} times)", text, next - frame) : text);
    frame = next;
  }
  if (blamed > kStackFrames) {
    const auto first = lines.begin() + kStackFrames / 2;
    *first = fmt::format("... {} ...", plural(blamed - kStackFrames + 1, "frame"));
    lines.erase(first + 1, first + 1 + static_cast<ptrdiff_t>(blamed - kStackFrames));
  }
  if (lines.size() > kMostLines) {
    lines.resize(kMostLines);
    lines.back() = "... and their callers";
  }
  for (size_t at = 0; at < lines.size(); ++at) {
    const char* from = at == 0 || lines[at].starts_with("...") ? "" : "from ";
    write_field("  ", at == 0 ? "stack:" : "      ", from + lines[at], out);
  }
}

void write_symptom(const Report& report, const Finding& symptom, const Finding& cause,
                   TextWriter& out) {
  out.write("  ").write("explains ", Style::kStrong);
  write_headline(report, symptom, Style::kPlain, out);
  if (symptom.site && symptom.site != cause.site) out.write(" at " + location_text(*symptom.site));
  out.end_line();
  if (symptom.cost.text != cause.cost.text && !cause.ended_job) {
    write_field("    ", "cost:", cost_text(symptom.cost), out);
  }
}

void write_in_full(const Report& report, const Cause& cause, TextWriter& out) {
  const Finding& finding = report.findings[cause.finding];
  out.paragraph();
  write_headline(report, finding, Style::kStrong, out).end_line();
  write_sites(finding, out);
  for (const std::string& note : finding.notes) write_field("  ", "note:", note, out);
  finding.ended_job ? write_failed_stack(finding, out) : write_stack(finding, out);
  write_last_calls(finding, out);
  write_field("  ", "cost:", cost_text(finding.cost), out);
  write_field("  ", "fix:", finding.fix, out);
  write_patch(finding, out);
  write_field("  ", "workaround:", distinct_workaround(finding), out);
  write_remedy(finding, out);
  for (const size_t symptom : cause.symptoms)
    write_symptom(report, report.findings[symptom], finding, out);
  out.paragraph();
}

void write_condensed(const Report& report, const Cause& cause, TextWriter& out) {
  const Finding& finding = report.findings[cause.finding];
  write_one_line(report, finding, out);
  for (const size_t symptom : cause.symptoms)
    write_symptom(report, report.findings[symptom], finding, out);
}

void write_unlisted(size_t count, std::string_view what, TextWriter& out) {
  out.write(fmt::format("... and {}, which the HTML and JSON reports list", plural(count, what)),
            Style::kFaint);
  out.end_line();
}

}  // namespace

Style severity_style(Severity severity) {
  if (severity == Severity::kError) return Style::kError;
  return severity == Severity::kWarning ? Style::kWarning : Style::kNote;
}

void write_failure(const Report& report, TextWriter& out) {
  for (const Cause& cause : find_causes(report)) {
    if (ended_job(report, cause)) write_in_full(report, cause, out);
  }
}

void write_beside_failure(const Report& report, TextWriter& out) {
  std::vector<Cause> errors;
  std::vector<Cause> others;
  for (const Cause& cause : find_causes(report)) {
    if (!ended_job(report, cause))
      (cause.severity == Severity::kError ? errors : others).push_back(cause);
  }
  write_causes(report, errors, Notes::kListAll, out);
  for (const Cause& cause : std::span(others).first(std::min(others.size(), kListedBesideFailure)))
    write_one_line(report, report.findings[cause.finding], out);
  if (others.size() > kListedBesideFailure)
    write_unlisted(others.size() - kListedBesideFailure, "more finding", out);
  out.paragraph();
}

void write_causes(const Report& report, const std::vector<Cause>& causes, Notes notes,
                  TextWriter& out) {
  const size_t note_count = std::count_if(causes.begin(), causes.end(), [](const Cause& cause) {
    return cause.severity == Severity::kNote;
  });
  std::map<std::string, size_t> faults_of_rule;
  std::map<std::string, size_t> notes_of_rule;
  size_t unlisted = 0;
  out.paragraph();
  for (const Cause& cause : causes) {
    const bool is_note = cause.severity == Severity::kNote;
    const std::string& rule = report.findings[cause.finding].rule;
    const size_t place = ++(is_note ? notes_of_rule : faults_of_rule)[rule];
    if (is_note ? note_count <= kFullNotes : place <= kFullPerRule) {
      write_in_full(report, cause, out);
    } else if (is_note && notes == Notes::kListFirstFew && place > kListedNotesPerRule) {
      ++unlisted;
    } else {
      write_condensed(report, cause, out);
    }
  }
  if (unlisted > 0) write_unlisted(unlisted, "more note", out);
  out.paragraph();
}

}  // namespace hpcdiag::reports
