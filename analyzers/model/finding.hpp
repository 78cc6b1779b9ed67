// One fault, as every report shows it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/model/launch_edit.hpp"
#include "analyzers/model/patch.hpp"
#include "analyzers/model/rank_set.hpp"
#include "analyzers/model/value.hpp"

namespace hpcdiag {

enum class Severity { kNote, kWarning, kError };

// A place in the program. What is unknown is empty, or line 0.
struct Location {
  std::string path;  // of the source file, as the compiler recorded it
  uint32_t line = 0;
  std::string function;
  std::string library;       // file name of the executable or shared library
  uint64_t address = 0;      // in that library; tells sites apart when there are no lines
  uint32_t region_line = 0;  // where the OpenMP region of `function` that holds this place starts
  // What the binary calls the function, if not `function`. Fingerprints use it, so that they do
  // not depend on how names are tidied.
  std::optional<std::string> compiler_name = {};

  auto operator<=>(const Location&) const = default;
};

struct SecondsRange {
  double least = 0;
  double most = 0;
};

struct Cost {
  std::optional<double> seconds;           // wall time that the fix is predicted to save
  std::optional<uint64_t> bytes;           // summed over ranks
  std::string text;                        // in the user's terms: "4.1 MB a minute on each rank"
  std::optional<SecondsRange> range = {};  // around `seconds`, where no point can be known
};

// Another place that takes part in a finding, such as the send that a receive does not fit.
struct RelatedPlace {
  std::string label;  // "rank 0's MPI_Send of 110 MPI_DOUBLE"
  Location site;
  std::string source_line;
};

struct RecentCall {
  std::string text;  // "MPI_Send of 110 MPI_DOUBLE to rank 1, tag 7"
  Location site;
};

struct Finding {
  std::string rule;
  Severity severity = Severity::kWarning;
  std::string summary;  // without the ranks, which reports add
  RankSet ranks;
  RankSet ranks_to_act_on;  // for the heading, where `ranks` are those that wait for them
  // Indexes in Report::steps, set by the engine. The summary's words are those of the first.
  std::vector<size_t> steps;
  std::optional<Location> site;
  std::string source_line;      // the text at `site`, if the file could be read
  std::vector<Location> stack;  // innermost first
  std::vector<RelatedPlace> related;
  bool ended_job = false;              // it opens the report, with its stack
  std::vector<RecentCall> last_calls;  // of the rank that failed, oldest first
  std::optional<uint64_t> count;
  Cost cost;
  std::string fix;
  Repair repair;
  Patch patch;
  std::string workaround;            // for a user who can change only the input and the launch line
  std::string remedy;                // a command or setting to paste, where the fix is one
  bool remedy_only_records = false;  // it gathers evidence, and cures nothing
  std::optional<LaunchEdit> launch_edit;  // analyzers/launch prints it as the remedy
  std::vector<std::string> notes;
  Value::Object evidence;
  std::optional<size_t> explained_by;  // index in Report::findings
  std::string fingerprint;
};

}  // namespace hpcdiag
