// The calls that MPI refused, merged over ranks.
#pragma once

#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_errors.hpp"

namespace hpcdiag::misuse {

// A send that fits a receive's envelope, but not its buffer.
struct LongSend {
  int rank = 0;
  Call call;
  uint64_t bytes = 0;  // 0 if only the site's totals show that one was too long
  int order = 0;       // of several, the lowest is likeliest
};

// One that a failed call made, or waited for.
struct FailedReceive {
  Call call;
  uint64_t communicator = 0;  // its identity; 0 if unknown
  int source = format::kAnyPeer;
  int tag = format::kAnyTag;
  std::optional<uint64_t> room;
  std::optional<LongSend> send;
};

// One class of error on one line.
struct Error {
  bool is_fatal = false;
  std::string error_class;  // empty if MPI gave none
  Call call;
  RankSet ranks;
  uint64_t count = 0;
  // The rest is of the first occurrence in the lowest rank.
  int rank = 0;
  std::string message;
  std::string communicator;
  bool was_running = true;  // between MPI_Init and MPI_Finalize
  bool was_finalized = false;
  std::optional<format::MpiLogRecord> logged;
  std::vector<FailedReceive> receives;
};

// A call that a rank never returned from, with a null buffer where its earlier calls had one.
struct NullBuffer {
  Call call;
  format::Position parameter = format::kAbsent;
  int count = 0;
  RankSet ranks;
};

struct Errors {
  std::vector<Error> all;
  std::vector<NullBuffer> null_buffers;
  RankSet with_unseen_calls;
};

}  // namespace hpcdiag::misuse
