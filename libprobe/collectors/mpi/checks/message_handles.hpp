// The messages that handles stand for, until they can be tallied. Any thread may use a handle.
#pragma once

#include "libprobe/collectors/mpi/checks/message_races.hpp"
#include "libprobe/collectors/mpi/objects/communicator.hpp"

namespace hpcdiag::probe::mpi {

// A send or receive that is not in a tally yet.
struct OpenTransfer {
  Transfer message;
  Communicator* communicator = nullptr;
  WildcardCall call;
};

namespace message_handles {

// What each start of a persistent request does.
void prepare(Handle request, const OpenTransfer& message);
bool find_prepared(Handle request, OpenTransfer& message);

// A receive with a wildcard, by its request; or a matching probe's message.
void hold(ObjectKind kind, Handle handle, const OpenTransfer& message);
// False if there is none, or if it is not certain which one is meant.
bool release(ObjectKind kind, Handle handle, OpenTransfer& message);

}  // namespace message_handles
}  // namespace hpcdiag::probe::mpi
