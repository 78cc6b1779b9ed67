#include "analyzers/engine/explanations.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace hpcdiag {
namespace {

// Memory that is lost on this scale can end a longer job, which matters more than its speed.
constexpr uint64_t kDangerousBytes = 100'000'000;

struct Tie {
  size_t symptom;
  size_t cause;
  bool gives_cost;
  auto operator<=>(const Tie&) const = default;
};

bool matches(const Link& link, const Finding& own, const Diagnosis& other) {
  if (!link.topic.empty() && link.topic != other.topic) return false;
  // Findings have no steps yet while one launch is judged.
  if (!own.steps.empty() &&
      std::ranges::find_first_of(own.steps, other.finding.steps) == own.steps.end()) {
    return false;
  }
  if (link.must_be_large &&
      2 * own.cost.seconds.value_or(0) < other.finding.cost.seconds.value_or(0)) {
    return false;
  }
  if (link.match == Link::Match::kAnyRanks) return true;
  if (link.match == Link::Match::kSharedRanks) return own.ranks.overlaps(other.finding.ranks);
  return own.site && own.site == other.finding.site;
}

std::vector<Tie> find_ties(const std::vector<Diagnosis>& diagnoses) {
  std::map<std::string_view, std::vector<size_t>> by_rule;
  for (size_t index = 0; index < diagnoses.size(); ++index) {
    by_rule[diagnoses[index].finding.rule].push_back(index);
  }
  std::vector<Tie> ties;
  for (size_t own = 0; own < diagnoses.size(); ++own) {
    for (const Link& link : diagnoses[own].links) {
      for (const size_t other : by_rule[link.rule]) {
        if (!matches(link, diagnoses[own].finding, diagnoses[other])) continue;
        ties.push_back(link.role == Link::Role::kExplainedBy ? Tie{own, other, link.gives_cost}
                                                             : Tie{other, own, link.gives_cost});
      }
    }
  }
  std::sort(ties.begin(), ties.end());
  return ties;
}

bool leads_to(const std::vector<Finding>& findings, std::optional<size_t> from, size_t to) {
  while (from && *from != to) from = findings[*from].explained_by;
  return from.has_value();
}

}  // namespace

bool is_worse(const Finding& finding, const Finding& other) {
  const auto weight = [](const Finding& it) {
    const bool endangers_job = !it.cost.seconds && it.cost.bytes >= kDangerousBytes;
    return std::tuple(it.ended_job, it.severity, endangers_job, it.cost.seconds, it.cost.bytes,
                      it.count);
  };
  return weight(finding) > weight(other);
}

std::vector<Finding> explain_and_order(std::vector<Diagnosis> diagnoses) {
  std::ranges::stable_sort(diagnoses, is_worse, &Diagnosis::finding);
  const std::vector<Tie> ties = find_ties(diagnoses);

  std::vector<Finding> findings;
  findings.reserve(diagnoses.size());
  for (Diagnosis& diagnosis : diagnoses) findings.push_back(std::move(diagnosis.finding));
  for (const Tie& tie : ties) {
    Finding& symptom = findings[tie.symptom];
    Finding& cause = findings[tie.cause];
    if (symptom.explained_by || leads_to(findings, tie.cause, tie.symptom)) continue;
    if (cause.severity == Severity::kNote && symptom.severity != Severity::kNote) continue;
    symptom.explained_by = tie.cause;
    if (tie.gives_cost && !cause.cost.bytes) {
      cause.cost.bytes = symptom.cost.bytes;
      cause.cost.text = symptom.cost.text;
    }
  }
  return findings;
}

}  // namespace hpcdiag
