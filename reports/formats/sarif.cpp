#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "analyzers/model/gate_result.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/remarks.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/formats/ci_formats.hpp"
#include "reports/json/json_text.hpp"
#include "reports/json/values.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/steps_text.hpp"

namespace hpcdiag::reports {
namespace {

using Object = Value::Object;

constexpr const char* kRootId = "%SRCROOT%";

std::string uri_path(std::string_view path) {
  std::string uri;
  for (const unsigned char byte : path) {
    const bool plain =
        std::isalnum(byte) != 0 ||
        std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    uri += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Value artifact(const std::string& path, const std::string& root) {
  // A compiler records the path it was given, which may go through a link to the checkout.
  std::error_code ignored;
  std::filesystem::path file = std::filesystem::path(path).lexically_normal();
  if (file.is_absolute()) {
    const auto inside = std::filesystem::weakly_canonical(file, ignored).lexically_relative(root);
    if (inside.empty() || *inside.begin() == "..") {
      return Object{{"uri", "file://" + uri_path(file.native())}};
    }
    file = inside;
  }
  return Object{{"uri", uri_path(file.native())}, {"uriBaseId", kRootId}};
}

// Code scanning refuses a result with no file, so without a line it is put on the binary.
Object location(const Location& place, const SarifOptions& options) {
  const std::string binary = place.library.empty() ? "job" : place.library;
  Object located{{"physicalLocation",
                  Object{{"artifactLocation",
                          artifact(place.path.empty() ? binary : place.path, options.source_root)},
                         {"region", Object{{"startLine", std::max(place.line, 1U)}}}}}};
  if (!place.function.empty()) {
    located.emplace_back("logicalLocations",
                         Value::List{Object{{"name", place.function}, {"kind", "function"}}});
  }
  return located;
}

// In a SARIF message, brackets would make a link and braces a placeholder.
Value message(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (character == '[' || character == ']' || character == '\\') escaped += '\\';
    if (character == '{' || character == '}') escaped += character;
    escaped += character;
  }
  return Object{{"text", escaped}};
}

// A region that ends where it starts is an insertion.
Value replacement(const Patch::Change& change) {
  std::string text;
  for (const std::string& line : change.inserted) text += line + '\n';
  const Object region{{"startLine", change.line},
                      {"startColumn", 1},
                      {"endLine", change.line + change.removed.size()},
                      {"endColumn", 1}};
  return Object{{"deletedRegion", region}, {"insertedContent", Object{{"text", text}}}};
}

Value fix(const Finding& finding, const Location& site, const SarifOptions& options) {
  const Object change{{"artifactLocation", artifact(site.path, options.source_root)},
                      {"replacements", list_json(finding.patch.changes, replacement)}};
  return Object{{"description", message(finding.fix)}, {"artifactChanges", Value::List{change}}};
}

Value result(const Report& report, const Finding& finding, const SarifOptions& options) {
  std::string text = finding.summary;
  if (const std::string scope = scope_text(report, finding); !scope.empty()) {
    text += " (" + scope + ')';
  }
  if (const std::string cost = cost_text(finding.cost); !cost.empty()) text += "\nCost: " + cost;
  if (!finding.fix.empty()) text += "\nFix: " + finding.fix;
  if (!distinct_workaround(finding).empty()) text += "\nWorkaround: " + finding.workaround;
  if (!finding.remedy.empty()) text += "\nTry: " + finding.remedy;
  if (finding.remedy_only_records) text += std::string("\n") + kOnlyRecords;
  if (finding.explained_by) text += "\nExplained by " + report.findings[*finding.explained_by].rule;
  Object members{{"ruleId", finding.rule},
                 {"level", std::string(severity_name(finding.severity))},
                 {"message", message(text)},
                 {"locations", Value::List{location(finding.site.value_or(Location{}), options)}},
                 {"partialFingerprints", Object{{"hpcdiag/v1", finding.fingerprint},
                                                {"primaryLocationLineHash", finding.fingerprint}}}};
  if (finding.site && finding.patch.certain && !finding.patch.changes.empty())
    members.emplace_back("fixes", Value::List{fix(finding, *finding.site, options)});
  if (!finding.related.empty()) {
    members.emplace_back("relatedLocations", list_json(finding.related, [&](const auto& other) {
                           Object located = location(other.site, options);
                           located.emplace_back("message", message(other.label));
                           return located;
                         }));
  }
  if (finding.stack.size() > 1) {
    const Value frames = list_json(finding.stack, [&](const Location& frame) {
      return Object{{"location", location(frame, options)}, {"module", frame.library}};
    });
    members.emplace_back("stacks", Value::List{Object{{"frames", frames}}});
  }
  return members;
}

Value descriptor(const RuleOutcome& rule, const SarifOptions& options) {
  const RuleHelp help = options.help(rule.rule);
  return Object{{"id", rule.rule},
                {"shortDescription", Object{{"text", help.summary}}},
                {"fullDescription", Object{{"text", help.summary}}},
                {"help", Object{{"text", help.summary}, {"markdown", help.page}}},
                {"defaultConfiguration", Object{{"level", std::string(severity_name(rule.worst))}}},
                {"properties", Object{{"tags", Value::List{rule.family}}}}};
}

Value invocation(const Report& report) {
  Value::List notifications;
  const auto notify = [&](const char* level, const std::string& text) {
    notifications.emplace_back(Object{{"level", level}, {"message", message(text)}});
  };
  const std::vector<std::string>& inconclusive = report.verdict.gate.inconclusive;
  for (const std::string& reason : inconclusive) notify("error", reason);
  for (const RuleOutcome& rule : report.rules) {
    const std::string text = rule.rule + " was not evaluated: " + rule.reason;
    if (rule.status == RuleStatus::kNotEvaluated && !is_one_of(text, inconclusive))
      notify("warning", text);
  }
  for (const std::string& remark : remarks_on(report)) notify("note", remark);
  return Object{{"executionSuccessful", inconclusive.empty()},
                {"toolExecutionNotifications", notifications}};
}

}  // namespace

std::string render_sarif(const Report& report, const SarifOptions& options) {
  const Object driver{{"name", "hpcdiag"},
                      {"semanticVersion", options.version},
                      {"rules", list_json(report.rules, [&](const auto& rule) {
                         return descriptor(rule, options);
                       })}};
  const std::string root = options.source_root + (options.source_root.ends_with('/') ? "" : "/");
  const Object run{
      {"tool", Object{{"driver", driver}}},
      {"invocations", Value::List{invocation(report)}},
      {"originalUriBaseIds", Object{{kRootId, Object{{"uri", "file://" + uri_path(root)}}}}},
      {"results", list_json(report.findings, [&](const auto& finding) {
         return result(report, finding, options);
       })}};
  const Object log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                   {"version", "2.1.0"},
                   {"runs", Value::List{run}}};
  return json_text(log, JsonLayout::kIndented) + '\n';
}

}  // namespace hpcdiag::reports
