// The result of analysing a capture, and all that a report may draw on.
#pragma once

#include <any>

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

struct RunSummary {
  std::vector<std::string> command;
  int ranks = 0;  // processes seen; a program without MPI counts as one
  int hosts = 0;
  std::optional<double> wall_s;
  std::optional<int> exit_status;     // as a shell gives it: 128 + n after signal n
  bool complete = false;              // every rank is there, whole, and ended in order
  std::vector<std::string> problems;  // why it is not complete, each with its remedy
  std::vector<std::string> notes;     // what else was dropped or is worth knowing
  std::string mpi_library;
  RankSet failed_ranks = {};  // exited with a status other than 0

  // In words, or empty. A job that failed may have skipped its work and still have ended in order,
  // as mpi4py does after an exception.
  std::string failure() const;
};

enum class RuleStatus { kPassed, kFound, kNotApplicable, kNotEvaluated };

struct RuleOutcome {
  std::string rule;
  std::string family;
  Severity worst = Severity::kWarning;  // the worst that this rule can report
  RuleStatus status = RuleStatus::kNotEvaluated;
  std::string reason;
};

struct CallTotals {
  std::string function;
  uint64_t count = 0;
  uint64_t bytes = 0;
  double seconds = 0;  // summed over ranks
};

struct SizeBin {
  uint64_t min_bytes = 0;
  uint64_t max_bytes = 0;
  uint64_t count = 0;
};

struct CallSite {
  CallTotals totals;
  Location site;
  RankSet ranks;
  std::vector<SizeBin> sizes;
};

struct MpiSummary {
  double rank_seconds = 0;        // from MPI_Init to MPI_Finalize, summed over ranks
  double mpi_seconds = 0;         // the part of that spent inside MPI
  std::vector<CallTotals> calls;  // longest first
  std::vector<CallSite> sites;    // longest first
};

struct Point {
  double time_s = 0;  // since the process started
  double value = 0;
};

struct NamedCurve {
  std::string name;
  std::vector<Point> points;
};

struct RankMemory {
  int rank = 0;
  std::vector<Point> resident_bytes;
  std::vector<Point> anonymous_bytes;    // without the probe's own
  std::vector<NamedCurve> live_objects;  // "requests", "communicators", ...
};

struct MemorySummary {
  std::optional<uint64_t> peak_resident_bytes;  // of the largest rank
  std::vector<RankMemory> ranks;                // the few that grew most
};

struct Report {
  RunSummary run;
  std::vector<Finding> findings;  // worst first
  std::vector<RuleOutcome> rules;
  MpiSummary mpi;
  MemorySummary memory;

  // Summaries that only some jobs have, at most one of each type. A summary's finish() adds its
  // own; the type is declared in analyzers/model, where rules and reports can both see it.
  std::vector<std::any> parts;

  template <class Part>
  const Part* part() const {
    for (const std::any& each : parts) {
      if (const Part* found = std::any_cast<Part>(&each)) return found;
    }
    return nullptr;
  }

  // Returns the part that is already there, if one is. Adding another may move it.
  template <class Part>
  Part& add_part() {
    for (std::any& each : parts) {
      if (Part* found = std::any_cast<Part>(&each)) return *found;
    }
    return parts.emplace_back().emplace<Part>();
  }
};

}  // namespace hpcdiag
