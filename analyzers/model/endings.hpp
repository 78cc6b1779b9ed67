// What a report says of a job that failed or was stopped.
#pragma once

#include "analyzers/model/report.hpp"

namespace hpcdiag {

// The member of a finding's evidence that has the job's own words, which also end its summary.
inline constexpr const char* kJobMessage = "message";
// The member with the path of a file that the job hung or crashed on, which its texts name.
inline constexpr const char* kBlamedFile = "blamed_file";
// How the problem of a job that was ended from outside begins.
inline constexpr const char* kStoppedBy = "the job was stopped by ";

// The finding that says why the job failed; null if there is none.
inline const Finding* failed_finding(const Report& report) {
  const Finding* symptom = nullptr;
  for (const Finding& finding : report.findings) {
    if (finding.ended_job && !finding.explained_by) return &finding;
    if (finding.ended_job && symptom == nullptr) symptom = &finding;
  }
  return symptom;
}

// Null unless the job was ended from outside.
inline const std::string* stop_problem(const Report& report) {
  for (const std::string& problem : report.run.problems) {
    if (problem.find(kStoppedBy) != std::string::npos) return &problem;
  }
  return nullptr;
}

inline bool ending_is_known(const Report& report) {
  return failed_finding(report) != nullptr || stop_problem(report) != nullptr;
}

}  // namespace hpcdiag
