// Tells a valid handle from one that is null, freed or none at all, without giving it to MPI.
#pragma once

#include "libprobe/collectors/mpi/checks/argument_checks.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"

namespace hpcdiag::probe::mpi {

// What the probe keeps of a handle other than a datatype or an ordinary request.
struct SeenHandle {
  uint32_t references;  // MPI may return one handle several times, and each is freed by itself
  uint32_t site;        // that made it, or that freed it
  // Of a persistent request.
  bool was_started;
  uint32_t early_wait;  // the site that waited for it before any start, or kNoIndex
  int32_t peer;
  int32_t tag;
};

// Null unless the probe saw it made, and it has not been freed.
SeenHandle* live_handle(ObjectKind kind, Handle handle);

// `handle.value` is a C handle, as Arguments::handle gives.
bool check_handle(const CheckedCall& call, ObjectKind kind, Argument handle);
bool check_datatype(const CheckedCall& call, Argument handle, const Datatype& type,
                    bool must_be_committed);
bool check_handle_to_free(const CheckedCall& call);

// False if the bits alone show that this is no such handle.
bool has_form_of(ObjectKind kind, Handle handle);

// Null if the table is full.
SeenHandle* handle_made(ObjectKind kind, Handle handle, uint32_t site);
void handle_freed(ObjectKind kind, Handle handle, uint32_t site);

}  // namespace hpcdiag::probe::mpi
