// The MPI calls that the probe itself makes. All are local, and use PMPI so that no other tool sees
// them. They are given only handles that MPI has just accepted from the job.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "libprobe/collectors/mpi/abi/abi.hpp"

namespace hpcdiag::probe::mpi::query {

// Looks the functions up. False if one that every MPI 3 library has is missing.
bool prepare(const Library& mpi);

// The first line of MPI_Get_library_version.
std::string_view library_version(std::span<char> buffer);

bool initialized();
bool finalized();
int thread_level();
bool has_parent();

int rank(Handle comm);
int size(Handle comm);
bool is_inter(Handle comm);
int peers(Handle comm);  // the size of the remote group, where there is one
int outgoing_neighbors(Handle comm);

// This process's rank in the session's "mpi://WORLD", and its size; -1 if they cannot be had.
std::pair<int, int> place_in_world(Handle session);

// The local or remote group of a communicator, or the group of a window or a file.
struct GroupOf {
  ObjectKind kind;
  Handle handle;
  bool remote;
};

// Fills `world` with the world ranks of `ranks` in that group. One that has none is negative.
// Without a `session`, MPI_COMM_WORLD must be open.
void world_ranks(Handle session, GroupOf members, std::span<const int> ranks, std::span<int> world);

uint64_t type_bytes(Handle type);

struct Extents {
  int64_t extent;
  int64_t true_lower_bound;
  int64_t true_extent;
};
Extents extents(Handle type);

inline constexpr size_t kLongestName = 129;  // MPICH's MPI_MAX_OBJECT_NAME, and a terminator
std::string_view type_name(Handle type, std::span<char, kLongestName> buffer);

struct Envelope {
  bool derived;
  int64_t datatypes;  // how many datatypes it was built from
};
Envelope envelope(Handle type);

}  // namespace hpcdiag::probe::mpi::query
