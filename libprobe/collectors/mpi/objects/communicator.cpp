#include "libprobe/collectors/mpi/objects/communicator.hpp"

#include <bit>
#include <cstring>
#include <numeric>

#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/objects/epoch.hpp"
#include "libprobe/collectors/mpi/objects/sessions.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiCommunicatorRecord;

constexpr auto kEvidence = format::Evidence::kWaits;
constexpr auto kCommunicator = ObjectKind::kCommunicator;

SpinLock lock{LockLevel::kTable};
std::atomic<bool> world_is_open{false};
HashMap<Communicator*> by_handle;
HashMap<uint64_t> created_with_members;
// The freed communicators. The oldest is reused first, so that a hung job still shows what was
// freed lately.
Communicator* oldest_retired = nullptr;
Communicator* newest_retired = nullptr;
size_t retired = 0;

uint64_t hash_of(int value) {
  return combine(0x5bd1e995, static_cast<uint32_t>(value));
}

void world_ranks(query::GroupOf members, std::span<const int> ranks, std::span<int> world) {
  std::fill(world.begin(), world.end(), -1);
  const bool by_world = world_is_open;
  const Handle session = by_world ? 0 : any_open_session();
  if (by_world || session != 0) query::world_ranks(session, members, ranks, world);
}

// Hashes the size and just three members, since translating all takes Open MPI quadratic time.
uint64_t partial_members_hash(Handle comm, bool remote, int size) {
  const std::array<int, 3> ranks = {0, size / 2, size - 1};
  std::array<int, 3> world{};
  world_ranks({kCommunicator, comm, remote}, ranks, world);
  uint64_t hash = hash_of(size);
  for (const int rank : world) hash = combine(hash, hash_of(rank));
  return hash;
}

// Hashes all the members, regardless of their order.
uint64_t members_hash(Handle comm, bool remote, int size) {
  constexpr int kBatch = 32;  // small, because the arrays are on the job's stack
  uint64_t sum = 0;
  std::array<int, kBatch> ranks{};
  std::array<int, kBatch> world{};
  for (int first = 0; first < size; first += kBatch) {
    const size_t count = std::min(kBatch, size - first);
    std::iota(ranks.begin(), ranks.end(), first);
    world_ranks({kCommunicator, comm, remote}, {ranks.data(), count}, {world.data(), count});
    for (size_t at = 0; at < count; ++at) sum += hash_of(world[at]);
  }
  return sum;
}

MpiCommunicatorRecord describe(Handle comm) {
  MpiCommunicatorRecord record{};
  record.collective_site = format::kNoIndex;
  record.creation_site = format::kNoIndex;
  record.rank = query::rank(comm);
  record.size = query::size(comm);
  record.remote_size = query::is_inter(comm) ? query::peers(comm) : 0;
  uint64_t group = partial_members_hash(comm, false, record.size);
  if (record.remote_size != 0) group += partial_members_hash(comm, true, record.remote_size);
  record.group = static_cast<uint32_t>(group >> 32) | 1;
  return record;
}

uint64_t identity_by_members(Handle comm, const MpiCommunicatorRecord& record, int tag) {
  const uint64_t members =
      combine(members_hash(comm, false, record.size) + members_hash(comm, true, record.remote_size),
              hash_of(tag));
  const LockedInCall locked(lock);
  uint64_t* made = created_with_members.find(members);
  if (made != nullptr) return combine(members, ++*made);
  return created_with_members.insert(members, 0) ? combine(members, 0) : 0;
}

// The sampler may be reading the first two members.
void overwrite(MpiCommunicatorRecord& stored, const MpiCommunicatorRecord& record) {
  constexpr size_t kRest = offsetof(MpiCommunicatorRecord, collective_site);
  publish(stored.identity, 0);
  publish(stored.collectives, record.collectives);
  std::memcpy(reinterpret_cast<char*>(&stored) + kRest,
              reinterpret_cast<const char*>(&record) + kRest, sizeof record - kRest);
  publish(stored.identity, record.identity);
}

}  // namespace

void Communicator::open_world() {
  world_is_open = true;
  MpiCommunicatorRecord world = describe(abi.comm_world);
  world.identity = MpiCommunicatorRecord::kWorld;
  install(abi.comm_world, kCommunicator, world, true);
  MpiCommunicatorRecord self = describe(abi.comm_self);
  self.identity = hash_of(world.rank);
  install(abi.comm_self, kCommunicator, self, false);
}

void Communicator::close_world() {
  world_is_open = false;
}

Communicator* Communicator::find(Handle handle, ObjectKind kind) {
  if (handle == 0) return nullptr;  // no key, and what Open MPI makes of an invalid Fortran handle
  const LockedInCall locked(lock);
  Communicator** known = by_handle.find(handle);
  return known != nullptr && (*known)->is(handle, kind) ? *known : nullptr;
}

Communicator* Communicator::created(Handle handle, const MpiFunction& spec,
                                    const Communicator* parent, int tag, uint32_t site) {
  const InsideProbe inside;
  const bool same_members = spec.duplicates || spec.makes.kind != kCommunicator;
  // A nonblocking call's new communicator may not be queried yet, so it needs a parent to copy.
  if (same_members ? parent == nullptr : static_cast<bool>(spec.also_makes)) return nullptr;
  MpiCommunicatorRecord record = same_members ? *parent->record_ : describe(handle);
  record.collectives = 0;
  record.collective_site = format::kNoIndex;
  record.creation_site = site;
  if (spec.by_members) {
    const bool has_world = world_is_open || any_open_session() != 0;
    record.identity = has_world ? identity_by_members(handle, record, tag) : 0;
  } else if (parent != nullptr && parent->record_->identity != 0) {
    const uint64_t creation =
        combine(hash_of(0) + parent->record_->identity, parent->collectives());
    record.identity = combine(creation, record.group);
  }
  Communicator* added =
      install(handle, spec.makes.kind, record, same_members && parent->ranks_as_in_world_ != 0);
  if (added != nullptr && record.remote_size != 0) {
    added->is_second_group_ = same_members
                                  ? parent->is_second_group_
                                  : partial_members_hash(handle, false, record.size) >
                                        partial_members_hash(handle, true, record.remote_size);
  }
  return added;
}

Communicator* Communicator::add_unseen(Handle handle) {
  const InsideProbe inside;
  if (handle == 0 || handle == abi[ObjectKind::kCommunicator].null) return nullptr;
  return install(handle, kCommunicator, describe(handle), false);
}

Communicator* Communicator::install(Handle handle, ObjectKind kind,
                                    const MpiCommunicatorRecord& record, bool as_in_world) {
  constexpr size_t kFreedBeforeReuse = 16;
  const LockedInCall locked(lock);
  Communicator** known = by_handle.find(handle);
  if (known != nullptr && (*known)->has_handle(handle)) (*known)->retire();

  Communicator* added = nullptr;
  if (retired > kFreedBeforeReuse) {
    added = oldest_retired;
    oldest_retired = added->next_retired_;
    --retired;
    overwrite(*added->record_, record);
  } else {
    added = create<Communicator>();
    if (added == nullptr) return nullptr;
    const auto appended = Table<MpiCommunicatorRecord>::append(record, kEvidence);
    added->record_ = appended.record;
    added->index_ = appended.index;
  }
  if (added->index_ < short_identities.size())
    publish(short_identities[added->index_], static_cast<uint32_t>(record.identity));
  added->ranks_as_in_world_ = as_in_world ? record.size : 0;
  added->kind_ = kind;
  added->is_second_group_ = false;
  added->translated_ = nullptr;
  publish(added->handle_, handle);
  if (known != nullptr) {
    *known = added;
  } else if (!by_handle.insert(handle, added)) {
    lose(kEvidence);
  }
  return added;
}

void Communicator::freed(Handle handle) {
  const LockedInCall locked(lock);
  if (has_handle(handle)) retire();
}

void Communicator::retire() {
  publish(handle_, kNoHandle);
  CacheEpoch::advance();
  record_->freed = 1;
  (retired++ == 0 ? oldest_retired : newest_retired->next_retired_) = this;
  newest_retired = this;
}

int32_t* Communicator::translations(size_t count) {
  const LockedInCall locked(lock);
  if (translated_ != nullptr) return translated_;
  if (count > capacity_) {
    storage_ = static_cast<int32_t*>(allocate(std::bit_ceil(count) * sizeof(int32_t)));
    capacity_ = storage_ == nullptr ? 0 : std::bit_ceil(count);
  }
  std::fill_n(storage_, capacity_, 0);
  publish(translated_, storage_);
  return storage_;
}

int32_t Communicator::translate(int rank) {
  if (rank == abi.proc_null) return format::kNoPeer;
  if (rank == abi.any_source) return format::kAnyPeer;
  const bool remote = record_->remote_size != 0;
  const int count = remote ? record_->remote_size : record_->size;
  if (rank < 0 || rank >= count) return format::kUnknownPeer;
  int32_t* table = observe(translated_);
  if (table == nullptr) table = translations(count);
  if (table == nullptr) return format::kUnknownPeer;
  if (observe(table[rank]) == 0) {
    const InsideProbe inside;
    const Handle handle = observe(handle_);
    int world = -1;
    if (handle != kNoHandle) world_ranks({kind_, handle, remote}, {&rank, 1}, {&world, 1});
    publish(table[rank], (world < 0 ? format::kUnknownPeer : world) + 1);
  }
  return observe(table[rank]) - 1;
}

Communicator* CommunicatorCache::look_up(Handle handle, ObjectKind kind) {
  Communicator*& recent = recent_[spread(handle) % recent_.size()];
  if (recent == nullptr || !recent->is(handle, kind)) recent = Communicator::find(handle, kind);
  latest_ = recent;
  return recent;
}

}  // namespace hpcdiag::probe::mpi
