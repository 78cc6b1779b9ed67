#include "analyzers/engine/registry.hpp"

#include <algorithm>
#include <stdexcept>

#include "analyzers/capture/job.hpp"
#include "analyzers/framework/other_findings.hpp"
#include "analyzers/model/calibration.hpp"

namespace hpcdiag {

std::vector<RegisteredStudy> order_studies(std::vector<RegisteredStudy> studies,
                                           const std::vector<RegisteredRule>& rules) {
  for (const RegisteredRule& rule : rules) {
    if (rule.definition.shared_test) studies.push_back({rule.name, *rule.definition.shared_test});
  }
  // The engine supplies these.
  std::set<std::type_index> returned = {typeid(RunSummary), typeid(Calibration), typeid(Job)};
  const auto is_ready = [&](const Analysis& analysis) {
    return std::ranges::all_of(analysis.inputs,
                               [&](Input input) { return returned.contains(input.type); });
  };
  const auto refuse = [](std::string_view name, const char* mistake) {
    throw std::logic_error(std::string(name) + mistake);
  };
  for (auto next = studies.begin(); next != studies.end(); ++next) {
    const auto ready = std::find_if(next, studies.end(), [&](const RegisteredStudy& study) {
      return is_ready(study.definition);
    });
    if (ready == studies.end()) {
      refuse(next->name, " reads a type that no study returns, or studies that read each other");
    }
    std::iter_swap(next, ready);
    if (!returned.insert(next->definition.result).second) {
      refuse(next->name, " returns the same type as another study");
    }
  }
  returned.insert(typeid(OtherFindings));
  for (const RegisteredRule& rule : rules) {
    if (!is_ready(rule.definition.judge)) refuse(rule.name, " reads a type that no study returns");
  }
  return studies;
}

}  // namespace hpcdiag
