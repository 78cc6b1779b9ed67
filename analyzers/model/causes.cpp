#include "analyzers/model/causes.hpp"

#include <algorithm>
#include <numeric>

namespace hpcdiag {
namespace {

class Folder {
 public:
  Folder(const std::vector<Finding>& findings, const std::vector<size_t>& selected)
      : findings_(findings), nodes_(findings.size()) {
    for (const size_t index : selected) nodes_.at(index).selected = true;
    for (size_t index = findings.size(); index-- > 0;) {
      if (is_explained(index)) nodes_[*findings[index].explained_by].explains.push_back(index);
    }
  }

  std::vector<Cause> fold() {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (!is_explained(index)) descend(index);
    }
    // The findings that are left explain each other in a cycle.
    for (size_t index = 0; index < nodes_.size(); ++index) descend(index);
    return std::move(causes_);
  }

 private:
  struct Node {
    bool selected = false;
    bool visited = false;
    std::vector<size_t> explains;  // last first, the order in which to push them
  };

  struct Step {
    size_t finding;
    std::optional<size_t> cause;
  };

  bool is_explained(size_t index) const {
    return findings_[index].explained_by.value_or(nodes_.size()) < nodes_.size();
  }

  void descend(size_t root) {
    std::vector<Step> pending{{root, std::nullopt}};
    while (!pending.empty()) {
      Step step = pending.back();
      pending.pop_back();
      Node& node = nodes_[step.finding];
      if (node.visited) continue;
      node.visited = true;
      if (node.selected) step.cause = place(step);
      for (const size_t symptom : node.explains) pending.push_back({symptom, step.cause});
    }
  }

  // Returns the cause that the step's finding now belongs to.
  size_t place(const Step& step) {
    const Severity severity = findings_[step.finding].severity;
    if (!step.cause) {
      causes_.push_back({step.finding, severity, {}});
      return causes_.size() - 1;
    }
    Cause& cause = causes_[*step.cause];
    cause.symptoms.push_back(step.finding);
    cause.severity = std::max(cause.severity, severity);
    return *step.cause;
  }

  const std::vector<Finding>& findings_;
  std::vector<Node> nodes_;
  std::vector<Cause> causes_;
};

}  // namespace

bool ended_job(const Report& report, const Cause& cause) {
  const auto did = [&report](size_t index) { return report.findings[index].ended_job; };
  return did(cause.finding) || std::ranges::any_of(cause.symptoms, did);
}

std::vector<Cause> find_causes(const Report& report, const std::vector<size_t>& selected) {
  std::vector<Cause> causes = Folder(report.findings, selected).fold();
  std::sort(causes.begin(), causes.end(), [&](const Cause& a, const Cause& b) {
    if (ended_job(report, a) != ended_job(report, b)) return ended_job(report, a);
    return a.severity != b.severity ? a.severity > b.severity : a.finding < b.finding;
  });
  return causes;
}

std::vector<Cause> find_causes(const Report& report) {
  std::vector<size_t> all(report.findings.size());
  std::iota(all.begin(), all.end(), 0);
  return find_causes(report, all);
}

}  // namespace hpcdiag
