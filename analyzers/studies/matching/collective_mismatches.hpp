// Where the members of a communicator, window or file differ in their collectives.
#pragma once

#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_collectives.hpp"

namespace hpcdiag::collectives {

// The ranks on one side of a mismatch, and what `rank` among them did.
struct Side {
  int rank = 0;
  RankSet ranks;
  misuse::Call call;            // its function is empty if the rank made none
  std::vector<Blame> callers;   // the user's frames above the call, innermost first
  bool stack_is_exact = false;  // otherwise it is that of the first call with these arguments
  std::string communicator;
  format::CollectiveArguments arguments;
  bool has_values = false;  // `bytes` and `root` are this call's
  std::optional<format::MpiSignatureRecord> signature;
  uint64_t times = 0;  // how often the rank has made this call
  // In a pairwise collective: with kPairAmount to or from the other side, else in all.
  uint64_t sent_bytes = 0;
  uint64_t expected_bytes = 0;
};

enum class Difference {
  kExtraCall,  // `other` did not make the call that `first` did
  kFunction,
  kOrder,              // the same two calls, swapped
  kCommunicator,       // each side is in a collective that the other has not entered
  kCommunicatorOrder,  // as the last, but MPI let both pass
  kRoot,
  kOperation,
  kAmount,
  kCounts,  // of MPI_Reduce_scatter
  kSetting,
  kInPlace,
  kSignature,
  kSignedness,
  kPairAmount,   // `first` sends `other` more or less than it expects
  kPairAmounts,  // several pairs do
  kPairSignatures,
  kUnknown,  // in some argument of some call on that line
};

struct Mismatch {
  Difference difference = Difference::kUnknown;
  Side first;
  Side other;
  uint64_t identity = 0;  // of the communicator; 0 if it is unknown
  // The first collective that differs has a number from `earliest` to `latest`; 0 if unknown.
  uint64_t earliest = 0;
  uint64_t latest = 0;
  int64_t excess = 0;    // of the first side's bytes or root, where the sides have no values
  bool is_last = false;  // some rank got hardly any further
  RankSet further;       // ranks that differ from both sides there
  std::vector<Side> examples = {};  // with kPairAmounts

  bool is_exact() const { return latest != 0 && earliest == latest; }
};

struct Mismatches {
  std::vector<Mismatch> all;
  RankSet unfinished;        // these did not finish MPI_Finalize
  std::string not_compared;  // why some collectives were not
};

}  // namespace hpcdiag::collectives
