// Identifies communicators across ranks, and translates their ranks to those of MPI_COMM_WORLD. The
// probe sends no message, so each member works out the same identity on its own. A window or a file
// is a Communicator too: see format/mpi_members.hpp.
#pragma once

#include "libprobe/base/hash_map.hpp"
#include "libprobe/base/locks.hpp"
#include "libprobe/collectors/mpi/abi/abi.hpp"

namespace hpcdiag::probe::mpi {

struct CollectiveLog;

// A Communicator is never deallocated. After MPI_Comm_free it is reused for another handle.
class Communicator {
 public:
  static void open_world();
  static void close_world();

  // Null unless the probe knows the handle.
  static Communicator* find(Handle handle, ObjectKind kind = ObjectKind::kCommunicator);
  // Registers the communicator, window or file that `spec` has created from `parent`, which may be
  // null.
  static Communicator* created(Handle handle, const MpiFunction& spec, const Communicator* parent,
                               int tag, uint32_t site);
  // Registers a handle that MPI has accepted, although the probe did not see its creation.
  static Communicator* add_unseen(Handle handle);
  void freed(Handle handle);

  // The low half of the identity of the communicator with that record; 0 if it is unknown.
  static uint32_t short_identity(uint32_t index) {
    return index < short_identities.size() ? observe(short_identities[index]) : 0;
  }

  bool has_handle(Handle handle) const { return observe(handle_) == handle; }
  bool is(Handle handle, ObjectKind kind) const { return has_handle(handle) && kind_ == kind; }
  ObjectKind kind() const { return kind_; }
  // True in one of an intercommunicator's two groups.
  bool is_second_group() const { return is_second_group_; }
  const format::MpiCommunicatorRecord& record() const { return *record_; }
  uint32_t index() const { return index_; }
  uint32_t group() const { return record_->group; }
  uint64_t collectives() const { return record_->collectives; }

  // Returns the collective's number.
  uint64_t enter_collective(uint32_t site) {
    format::MpiCommunicatorRecord& record = *record_;
    const uint64_t number = record.collectives + 1;
    record.collective_site = site;
    __atomic_store_n(&record.collectives, number, __ATOMIC_RELAXED);
    return number;
  }

  // Translates a call's `dest`, `source` or `target` to a world rank, or to format::kNoPeer or its
  // like.
  int32_t peer(int rank) {
    return static_cast<uint32_t>(rank) < ranks_as_in_world_ ? rank : translate(rank);
  }

  CollectiveLog* collective_log = nullptr;  // belongs to checks/collectives.cpp

 private:
  static constexpr Handle kNoHandle = UINT64_MAX;

  static Communicator* install(Handle handle, ObjectKind kind,
                               const format::MpiCommunicatorRecord& record, bool as_in_world);
  void retire();
  int32_t translate(int rank);
  int32_t* translations(size_t count);

  static inline std::array<uint32_t, 16384> short_identities{};
  Handle handle_ = kNoHandle;
  format::MpiCommunicatorRecord* record_ = nullptr;
  ObjectKind kind_ = ObjectKind::kCommunicator;
  bool is_second_group_ = false;
  uint32_t index_ = format::kNoIndex;
  uint32_t ranks_as_in_world_ = 0;  // the size of the world and its duplicates; else 0
  int32_t* translated_ = nullptr;   // each rank's world rank plus 1, where it has been asked for
  int32_t* storage_ = nullptr;
  size_t capacity_ = 0;
  Communicator* next_retired_ = nullptr;
};

// One thread's recently used communicators, which it finds without taking a lock.
class CommunicatorCache {
 public:
  Communicator* find(Handle handle, ObjectKind kind = ObjectKind::kCommunicator) {
    return latest_ != nullptr && latest_->is(handle, kind) ? latest_ : look_up(handle, kind);
  }

  // That which a call is made on. Its handles must be readable.
  Communicator* of_call(auto arguments) {
    const auto [position, kind] = made_on(arguments.spec);
    if (!arguments.spec.frees) return find(arguments.handle(kind, position), kind);
    const void* variable = arguments.address(position);
    return variable == nullptr ? nullptr : find(arguments.handle_at(kind, variable), kind);
  }

 private:
  Communicator* look_up(Handle handle, ObjectKind kind);

  Communicator* latest_ = nullptr;
  std::array<Communicator*, 64> recent_{};
};

}  // namespace hpcdiag::probe::mpi
