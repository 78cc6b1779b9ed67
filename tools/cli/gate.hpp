// The decision of `check` and of `run --fail-on`.
#pragma once

#include <functional>

#include "analyzers/model/report.hpp"
#include "tools/cli/command.hpp"

namespace hpcdiag::cli {

struct Verdict {
  std::vector<size_t> findings;       // those selected, as indices in Report::findings
  std::vector<std::string> failures;  // each fails the gate: "2 findings match error"
  std::vector<std::string> doubts;    // each keeps it from vouching for the run
  std::vector<std::string> passes;    // what held, for a run that passes

  int exit_status() const;
  std::string line() const;
};

using Judge = std::function<void(const Report&, Verdict&)>;

struct Criterion {
  std::vector<Option> options;
  // Called before the job starts, whether or not an option was given. Throws to refuse a value, and
  // returns an empty Judge if there is nothing to judge.
  Judge (*prepare)(const Arguments&) = nullptr;
};

// Each criteria/NAME.cpp defines `Criterion NAME_criterion()`.
std::vector<Criterion> all_criteria();

class Gate {
 public:
  static std::vector<Option> options();

  explicit Gate(const Arguments& arguments);
  Verdict judge(const Report& report) const;

 private:
  std::vector<Judge> judges_;
};

}  // namespace hpcdiag::cli
