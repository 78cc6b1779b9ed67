// One rank's collectives, as far as its records tell them: see format/mpi_collectives.hpp.
#pragma once

#include "analyzers/studies/matching/collective_mismatches.hpp"

namespace hpcdiag::collectives {

// The calls of one site with the same arguments.
struct Calls {
  format::MpiCollectiveCallsRecord record;
  const format::MpiFunction* traits;
  std::optional<format::MpiSignatureRecord> signature;
  bool from_callback = false;
  // These are set by History::describe.
  misuse::Call call = {};
  std::vector<Blame> callers = {};
  std::string communicator = {};

  bool is_typed() const { return signature && format::is_typed(&*signature); }
  // Whether no rank may go on from it to a collective that another makes before it.
  bool keeps_order() const {
    return traits->is_blocking_collective() && traits->shape != format::Shape::kNeighbors;
  }
};

// One call.
struct Entered {
  const Calls* calls = nullptr;
  format::CollectiveArguments arguments;
};

using CallId = std::pair<uint64_t, uint64_t>;  // a communicator's identity, and a number

struct Communicator {
  uint64_t set = 0;
  uint64_t collectives = 0;
  bool freed = false;
  bool is_inter = false;
  std::string name;
};

struct CommunicatorSet {
  uint64_t communicators = 0;
  uint64_t identities = 0;
  uint32_t group = 0;
  std::vector<const Calls*> calls;
  // False if some call is missing from `calls`, as when the rank was killed while counting one.
  bool is_whole = false;
  bool has_unknown_amounts = false;
};

class History {
 public:
  explicit History(const Process& process);
  History(const History&) = delete;

  // Reads the single calls, and resolves the lines.
  void describe(const Process& process, Symbols& symbols);

  // Whether the rank will make no further collective on it, but from a callback of MPI_Finalize.
  bool has_ended(const Communicator& communicator) const { return communicator.freed || finalizes; }
  const Entered* find(CallId id) const;
  Side side(const Calls& calls) const;
  Side side(CallId id, const Entered& entered) const;

  int rank = 0;
  bool finalizes = false;  // it is in MPI_Finalize, or past it
  bool finalized = false;
  bool has_one_thread = false;  // that makes MPI calls at a time
  std::vector<Calls> all_calls;
  std::map<uint64_t, CommunicatorSet> sets;        // by key
  std::map<uint64_t, Communicator> communicators;  // by identity; those long freed are gone
  std::map<CallId, Entered> known_calls;           // the latest, and the first of each Calls
  std::map<CallId, format::PositionSums> checkpoints;
  std::set<CallId> awaited;  // the rank is blocked in these, or in a wait for them

 private:
  void read_state(const Process& process);
  void read_waits(const Process& process, const format::MpiThreadRecord& thread);
  void read_sets(const Process& process);
  void read_slots(const Process& process, const format::MpiCollectiveLogRecord& log);
};

// As misuse::communicator_text, for one whose record may be gone.
std::string communicator_name(const Process& process, Symbols& symbols,
                              const format::MpiCollectiveCallsRecord& calls);

}  // namespace hpcdiag::collectives
