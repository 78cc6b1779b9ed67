#include "analyzers/engine/judging.hpp"

#include <algorithm>

#include "analyzers/engine/explanations.hpp"
#include "analyzers/framework/other_findings.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag {
namespace {

Results finish_studies(Accumulators& states, const Job& job, Report& report) {
  Results results;
  results.add(job);
  results.add(report.run);
  if (report.calibration) {
    results.add(*report.calibration);
  } else {
    results.missing[typeid(Calibration)] = {.not_applicable = "it needs `hpcdiag calibrate`"};
  }
  for (size_t at = 0; at < states.studies.size(); ++at) {
    const Study& study = registered_studies()[at].definition;
    if (const Missing* why = study.missing_input(results)) {
      results.missing[study.result] = *why;
    } else {
      study.finish(*states.studies[at], results, report);
    }
  }
  return results;
}

bool reads_other_findings(const Rule& rule) {
  return std::ranges::any_of(rule.judge.inputs,
                             [](Input input) { return input.type == typeid(OtherFindings); });
}

}  // namespace

std::vector<RuleResult> judge(Accumulators& states, const Job& job, Report& report,
                              const Amend& amend) {
  Results results = finish_studies(states, job, report);
  if (const void* endings = results.find(typeid(ending::Endings)))
    states.completeness.explain_endings(static_cast<const ending::Endings*>(endings)->account);
  std::vector<RuleResult> judged(states.rules.size());
  std::vector<Diagnosis> diagnoses;
  for (const bool last : {false, true}) {
    if (last) results.add(OtherFindings{explain_and_order(diagnoses)});
    for (size_t at = 0; at < judged.size(); ++at) {
      const RegisteredRule& rule = registered_rules()[at];
      if (reads_other_findings(rule.definition) != last) continue;
      const Missing* why = rule.definition.judge.missing_input(results);
      judged[at] = why != nullptr ? RuleResult{{}, why->not_evaluated, why->not_applicable}
                                  : rule.definition.judge.finish(*states.rules[at], results);
      if (amend) amend(at, judged[at]);
      for (Diagnosis& diagnosis : judged[at].diagnoses) {
        diagnosis.finding.rule = rule.name;
        diagnoses.push_back(diagnosis);
      }
    }
  }
  return judged;
}

}  // namespace hpcdiag
