// The MPI calls that the probe itself makes. All are local, and use PMPI so that no other tool sees
// them. They are given only handles that MPI has just accepted from the job.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "libprobe/base/storage.hpp"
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
std::optional<int> world_attribute(int key);

int topology(Handle comm);  // MPI_UNDEFINED, which is negative, if it has none

struct Neighbors {
  int incoming = 0;
  int outgoing = 0;
};
Neighbors neighbors(Handle comm);

// Of a Cartesian communicator. With more dimensions than fit, every one seems periodic.
struct Grid {
  static constexpr int kMostDimensions = 8;
  int dimensions = 0;
  std::array<int, kMostDimensions> sizes{};
  std::array<int, kMostDimensions> periodic{};
};
Grid grid(Handle comm);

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

int group_size(Handle group);
// Fills `in_window` with the rank in `window` of each of `ranks` in `group`.
bool window_ranks(Handle group, std::span<const int> ranks, Handle window,
                  std::span<int> in_window);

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

// Both ABIs number these alike, from MPI_COMBINER_NAMED on.
enum class Combiner : int {
  kDup = 1,
  kContiguous = 2,
  kVector = 3,
  kHvector = 5,
  kIndexed = 6,
  kHindexed = 8,
  kIndexedBlock = 9,
  kStruct = 11,
  kSubarray = 12,
  kResized = 17,
  kHindexedBlock = 18,
};

// The arguments with which a derived datatype was made.
class Contents {
 public:
  // False if there are too many. Otherwise `free_types` must follow.
  bool read(Handle type);
  void free_types();

  Combiner combiner() const { return combiner_; }
  bool has_large_counts() const { return large_counts_ != 0; }
  // The integers, then the addresses, then the large counts; 0 past them.
  int64_t operator[](int64_t index) const;
  int64_t types() const { return types_; }
  Handle type(int64_t index) const;

 private:
  int64_t* handles() const { return words_.begin() + addresses_ + large_counts_; }
  int* integers() const { return reinterpret_cast<int*>(handles() + types_); }

  Array<int64_t> words_;  // the addresses, large counts, handles and integers
  int64_t integers_ = 0;
  int64_t addresses_ = 0;
  int64_t large_counts_ = 0;
  int64_t types_ = 0;
  Combiner combiner_{};
};

}  // namespace hpcdiag::probe::mpi::query
