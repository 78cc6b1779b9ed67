#include "analyzers/launch/redaction.hpp"

#include "analyzers/launch/editing.hpp"
#include "analyzers/launch/secrets.hpp"
#include "analyzers/model/calibration.hpp"
#include "analyzers/model/cpu.hpp"
#include "analyzers/model/endings.hpp"
#include "analyzers/model/setup.hpp"
#include "analyzers/model/suppressed.hpp"
#include "analyzers/model/wording.hpp"

namespace hpcdiag::launch {
namespace {

constexpr const char* kMaskedNote =
    "In the command to try, *** stands for what looked like a secret: put it back.";
constexpr const char* kScriptNote =
    "The command to try is for the script's launch line: keep the launcher's name that it has.";

void print_remedy(const Report& report, UsersWords words, Finding& finding) {
  if (!finding.launch_edit) return;
  const Report& step = finding.steps.empty() ? report : report.of_step(finding.steps.front());
  finding.remedy = command_text(edited_command({step.run, step.cpu}, *finding.launch_edit, words));
  std::erase(finding.notes, kMaskedNote);
  std::erase(finding.notes, kScriptNote);
  if (words == UsersWords::kKept &&
      is_line_for_script({step.run, step.cpu}, *finding.launch_edit)) {
    finding.notes.emplace_back(kScriptNote);
  }
  if (finding.remedy.find(kMask) != std::string::npos) finding.notes.emplace_back(kMaskedNote);
}

void print_remedies(Report& report, UsersWords words) {
  for (Finding& finding : report.findings) print_remedy(report, words, finding);
  for (Suppressed::Entry& entry : report.suppressed.entries) {
    print_remedy(report, words, entry.finding);
  }
}

// The job's own words end the summary. Without them it ends before their colon.
void treat_job_message(UsersWords words, Finding& finding) {
  const auto entry =
      std::ranges::find(finding.evidence, kJobMessage, &Value::Object::value_type::first);
  const auto* message =
      entry != finding.evidence.end() ? std::get_if<std::string>(&entry->second.data) : nullptr;
  if (message == nullptr || !finding.summary.ends_with(": " + *message)) return;
  finding.summary.resize(finding.summary.size() - message->size() - 2);
  if (words == UsersWords::kLeftOut) {
    finding.evidence.erase(entry);
  } else {
    const std::string masked = masked_text(*message);
    finding.summary += ": " + masked;
    entry->second = masked;
  }
}

// Such a path is often one of the job's arguments.
void treat_job_file(UsersWords words, Finding& finding) {
  const auto entry =
      std::ranges::find(finding.evidence, kBlamedFile, &Value::Object::value_type::first);
  if (entry == finding.evidence.end()) return;
  const std::string path = std::get<std::string>(entry->second.data);
  const std::string shown = words == UsersWords::kLeftOut ? "FILE" : masked_text(path);
  // A relative path may be any word, so it counts only as the last of a sentence.
  const auto replace_in = [&](std::string& text) {
    if (const size_t at = text.rfind(path);
        at != std::string::npos && (path.starts_with('/') || text.ends_with(' ' + path + '.')))
      text.replace(at, path.size(), shown);
  };
  replace_in(finding.summary);
  std::ranges::for_each(finding.notes, replace_in);
  entry->second = shown;
}

void treat_job_messages(Report& report, UsersWords words) {
  const auto treat = [words](Finding& finding) {
    treat_job_message(words, finding);
    treat_job_file(words, finding);
  };
  std::ranges::for_each(report.findings, treat);
  std::ranges::for_each(report.suppressed.entries, treat, &Suppressed::Entry::finding);
}

std::vector<Report*> with_steps(Report& report) {
  std::vector<Report*> all = {&report};
  for (Report& step : report.step_reports) all.push_back(&step);
  return all;
}

using Variables = std::map<std::string, std::string>;

// All at once, since a secret that one command names may stand bare in another.
void mask_all_commands(const std::vector<Report*>& reports, Variables& setup_variables) {
  std::vector<Variables*> lists{&setup_variables};
  std::vector<Words*> commands;
  for (Report* report : reports) {
    lists.push_back(&report->cpu.variables);
    commands.insert(commands.end(), {&report->run.command, &report->cpu.arguments});
    if (report->calibration) commands.push_back(&report->calibration->launcher);
  }
  std::vector<Words> settings(lists.size());
  for (size_t at = 0; at < lists.size(); ++at) {
    for (const auto& [name, value] : *lists[at]) settings[at].push_back(name + '=' + value);
    commands.push_back(&settings[at]);
  }
  mask_commands(commands);
  for (size_t at = 0; at < lists.size(); ++at) {
    auto setting = settings[at].begin();
    for (auto& [name, value] : *lists[at]) {
      value = setting->starts_with(name + '=') ? setting->substr(name.size() + 1) : kMask;
      ++setting;
    }
  }
}

}  // namespace

void redact(Report& report) {
  Setup setup = report.setup ? *report.setup : Setup();
  mask_all_commands(with_steps(report), setup.settings);
  if (report.setup) report.setup = std::make_shared<const Setup>(std::move(setup));
  for (Report* each : with_steps(report)) {
    for (Words* messages : {&each->run.problems, &each->run.notes}) {
      for (std::string& message : *messages) message = masked_text(message);
    }
  }
  treat_job_messages(report, UsersWords::kKept);
  print_remedies(report, UsersWords::kKept);
}

void leave_out_arguments(Report& report, const std::string& name) {
  treat_job_messages(report, UsersWords::kLeftOut);
  print_remedies(report, UsersWords::kLeftOut);
  for (Report* each : with_steps(report)) {
    if (!each->run.command.empty()) each->run.command = {name};
    each->cpu.arguments.clear();
    if (!each->calibration) continue;
    Words& launcher = each->calibration->launcher;
    if (!launcher.empty()) launcher.resize(1);
  }
}

}  // namespace hpcdiag::launch
