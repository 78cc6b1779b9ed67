// Where the ranks of a job were when they were last seen. Ranks that finished take no room.
#pragma once

#include <map>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/model/fields.hpp"
#include "analyzers/studies/hangs/threads.hpp"

namespace hpcdiag::hangs {

// Seconds since 1970, the only clock that hosts share.
double unix_seconds(const Process& process, uint64_t time_ns);

inline constexpr uint64_t kUnknownCommunicator = 0;
inline constexpr uint64_t kUnknownBytes = UINT64_MAX;

struct Operation {
  format::OperationKind kind = format::OperationKind::kSend;
  CallPtr call;  // that posted it
  uint64_t communicator = kUnknownCommunicator;
  int peer = format::kNoPeer;  // of a collective, its root
  int tag = 0;
  uint64_t number = 0;  // of a collective, on its communicator
  uint64_t bytes = kUnknownBytes;
  bool blocking = false;
};

// One thread in a call, or in a loop of polls.
struct Wait {
  CallPtr call;
  double seconds = 0;
  bool polling = false;
  bool needs_all = true;       // else any one operation ends it
  bool needs_unknown = false;  // it may also be waiting for something that is not listed
  bool in_callback = false;    // it runs the job's own code, and so waits for nothing
  bool finalizes = false;      // the rank will make no MPI call after this one
  std::vector<Operation> needs;
  uint64_t window = kUnknownCommunicator;  // of a one-sided call
  uint64_t earlier_calls = 0;              // that have finished at its site
  double longest_earlier_s = 0;
};

struct EnteredCollective {
  uint64_t number = 0;
  CallPtr call;
  int root = format::kUnknownPeer;
};

struct PersistentCollective {
  CallPtr init;
  uint64_t starts = 0;
};

struct Membership {
  uint64_t collectives = 0;
  CallPtr latest;  // collective
  uint32_t group = 0;
  int64_t members = 0;
  bool is_inter = false;
  std::vector<EnteredCollective> recent = {};
  std::map<uint64_t, PersistentCollective> persistent = {};  // by the number of the _init call

  const EnteredCollective* entered(uint64_t number) const;
};

// A rank's finished one-sided calls, on all its windows.
struct OneSided {
  int64_t open_locks = 0;
  uint64_t posts = 0;
  uint64_t completes = 0;
  CallPtr lock;                // the latest
  double bytes_in_flight = 0;  // at most
};

// Point-to-point traffic with one peer.
struct Flow {
  uint64_t sent = 0;
  uint64_t sent_bytes = 0;
  uint64_t received = 0;
  uint64_t received_bytes = 0;
  std::vector<Operation> latest_sends;  // one for each site
};

struct Rank {
  enum class Life { kUnfinished, kExited, kAborted };
  enum class Sends { kAsWritten, kUnbuffered, kVerified };  // by the option of that name

  Life life = Life::kUnfinished;
  bool finalizing = false;
  Sends sends = Sends::kAsWritten;
  bool runs_python = false;
  bool flows_are_partial = false;
  bool has_hidden_operations = false;
  bool holds_messages = false;  // matched by a probe and counted, but not yet received
  double resident_bytes = 0;
  double started = 0;
  double last_seen = 0;
  double stalled_s = 0;  // before last_seen, without progress in MPI
  double alone_s = 0;    // the last part of that, in which no other thread could act
  uint64_t progress = 0;

  std::vector<Wait> waits;
  CallPtr last_call;  // when no thread waits
  double outside_s = 0;
  Work work;
  OneSided one_sided;

  std::vector<Operation> posted;  // blocking or not, and waited for or not
  std::map<uint64_t, Membership> communicators;
  std::map<int, Flow> flows;
  std::map<std::pair<uint32_t, std::string>, uint64_t> finished_collectives;  // by group and name
};

struct World {
  std::map<int, Rank> ranks;  // that have not returned from MPI_Finalize
  RankSet finalized;          // the ranks that have
  RankSet finalized_and_running;
  std::map<int, std::vector<Thread>> without_mpi;  // those, or the ranks of a job that has no MPI
  bool connected = false;  // to another program, whose state is not known here
  double last_finalized = 0;
  double last_seen = 0;

  // When the first of `ranks` was last seen: the latest moment at which all their states are known.
  double common_moment() const;
  // It has ended without MPI_Finalize, and the launcher has let the others go on.
  bool has_left(const Rank& rank) const;
};

class Snapshot {
 public:
  // Without `symbols`, calls have no place. `is_dead` is for a process that is known to be gone,
  // though its record does not say so.
  void visit(const Process& process, Symbols* symbols, bool is_dead = false);
  void merge(const Snapshot& other);

  const std::map<JobStep, World>& worlds() const { return worlds_; }
  // The unfinished processes that use no MPI.
  const World& others() const { return others_; }

 private:
  std::map<JobStep, World> worlds_;
  World others_;
  SharedCalls calls_;
  HPCDIAG_FIELDS(worlds_, others_, calls_)
};

}  // namespace hpcdiag::hangs
