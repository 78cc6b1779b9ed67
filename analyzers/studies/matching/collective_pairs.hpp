// Adds up, over ranks, the sums that cancel if all members agree.
#pragma once

#include "analyzers/model/fields.hpp"
#include "analyzers/studies/matching/collective_history.hpp"

namespace hpcdiag::collectives {

// The pairwise collectives that the ranks have kept: see format::MpiPairwiseRecord.
class PairwiseCalls {
 public:
  void visit(const Process& process, Symbols& symbols, const History& history);
  void merge(const PairwiseCalls& other);
  // The first on each communicator. One that is not `is_exact` may have been on another line.
  std::vector<Mismatch> mismatches() const;

 private:
  struct Call {
    uint32_t seen = 0;
    format::PairSums sums;
    // By line and signatures. These two are dropped once the members are known to agree.
    std::map<std::tuple<Location, uint64_t, uint64_t>, Side> sides;
    std::map<int, std::pair<uint64_t, uint64_t>> lowest_ranks;  // their sent and expected bytes
  };
  struct Communicator {
    uint32_t members = 0;
    bool has_stopped = false;                     // some member did not finish MPI_Finalize
    std::vector<std::pair<uint32_t, int>> ranks;  // each member's
    std::map<uint64_t, Call> calls;               // by number
  };

  static void add(Call& sum, const Call& more, uint32_t members);
  static Mismatch of_amounts(const Communicator& on, const Call& call,
                             const format::PairSums& sums);
  static Mismatch of_signatures(const Call& call);

  std::map<uint64_t, Communicator> communicators_;
  HPCDIAG_FIELDS(communicators_)
};

// MpiCollectiveCallsRecord::imbalance by line, with the hashes of all other calls. It tells little
// of a mismatch, but misses none in a job whose ranks have all finished.
class LineBalances {
 public:
  void visit(const Process& process, Symbols& symbols, const History& history);
  void merge(const LineBalances& other);
  // The line that is likeliest to be at fault, among the functions that have had all of `flags`.
  std::optional<Mismatch> mismatch(uint8_t flags = 0) const;

 private:
  struct Line {
    Side side;
    uint64_t first_number = UINT64_MAX;
    uint64_t amounts = 0;
    uint64_t types = 0;
  };
  struct Function {
    uint8_t flags = 0;  // CollectiveArguments::flags of any call
    std::map<Location, Line> lines;
  };

  static void add(Line& sum, const Line& more);

  std::map<uint32_t, Function> functions_;
  HPCDIAG_FIELDS(functions_)
};

}  // namespace hpcdiag::collectives
