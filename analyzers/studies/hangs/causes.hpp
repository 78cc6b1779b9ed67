// The kinds of deadlock, and what to do about each.
#pragma once

#include "analyzers/framework/workarounds.hpp"

namespace hpcdiag::hangs {

struct Cause {
  const char* name;
  const char* summary;
  const char* fix;
  const char* workaround = kOnlyAuthorsCanFix;
};

inline constexpr Cause kSendSend{
    "send-send", "each rank waits for the next to receive what it sends",
    "A send may wait for its receive, and above the eager limit it does. Use MPI_Sendrecv, or post "
    "MPI_Irecv before the send and wait for it afterwards.",
    "Raise the eager limit above the size of these messages. For Open MPI 4 that is `--mca "
    "btl_vader_eager_limit BYTES` within a host and `--mca btl_tcp_eager_limit BYTES` between "
    "hosts; for any MPI over UCX, UCX_RNDV_THRESH=inf."};
inline constexpr Cause kReceiveReceive{
    "receive-receive", "each rank waits to receive before it sends",
    "Use MPI_Sendrecv, or post MPI_Irecv, then send, then wait. If no send follows, the ranks "
    "disagree on how many messages there are."};
inline constexpr Cause kWrongTag{
    "tag-mismatch", "a receive waits for another tag than was sent",
    "Give the send and the receive the same tag. If both tags are meant, "
    "receive the messages in the order in which they are sent."};
inline constexpr Cause kWrongCommunicator{
    "communicator-mismatch", "a receive waits on another communicator than was sent on",
    "Give the send and the receive the same communicator."};
inline constexpr Cause kCollectiveOrder{
    "collective-order", "ranks are in collectives that do not match",
    "Call the same collectives in the same order, with the same root, on every rank of a "
    "communicator. Look for a branch or a loop count that depends on the rank."};
inline constexpr Cause kEarlyFinalize{
    "early-finalize", "a rank went to MPI_Finalize while others still wait for it",
    "On an error path call MPI_Abort, or let all ranks agree to stop, with an MPI_Allreduce of "
    "the error flag, before any of them finalizes.",
    "Read that rank's last messages: it probably gave up on an error, such as one in the input."};
inline constexpr Cause kEarlyExit{
    "early-exit", "a rank ended while others still wait for it",
    "On an error path call MPI_Abort, which ends all ranks, and not exit, STOP or return.",
    kEarlyFinalize.workaround};
inline constexpr Cause kSkippedCollective{
    "skipped-collective", "a rank skipped a collective that others wait in",
    "Every rank of the file or window must make this call, with a count of 0 if it has no data. "
    "For a read or write by only some ranks, use the form without _all."};
inline constexpr Cause kWindowSynchronization{
    "window-synchronization", "ranks wait for each other's epochs on a window",
    "Call MPI_Win_post before MPI_Win_start, and MPI_Win_complete before MPI_Win_wait, with groups "
    "that name each other. Release a lock before any call that waits for another rank, and take "
    "several locks in the same order on all ranks."};
inline constexpr Cause kMixed{
    "mixed", "ranks wait for each other in a cycle",
    "Put these calls in the same order on both sides, or make one of them "
    "nonblocking and wait for it after the other."};

}  // namespace hpcdiag::hangs
