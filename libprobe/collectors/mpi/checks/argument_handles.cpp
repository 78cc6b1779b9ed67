#include "libprobe/collectors/mpi/checks/argument_handles.hpp"

#include "libprobe/stacks/memory_reader.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr size_t kMostSeenHandles = 16384;  // any further handle is never taken to be freed

SpinLock seen_handles_lock{LockLevel::kTable};
HashMap<SeenHandle*> seen_handles;

uint64_t key_of_handle(ObjectKind kind, Handle handle) {
  return handle ^ (static_cast<uint64_t>(kind) << 56);
}

SeenHandle* seen_handle(ObjectKind kind, Handle handle) {
  SeenHandle** found = handle == 0 ? nullptr : seen_handles.find(key_of_handle(kind, handle));
  return found == nullptr ? nullptr : *found;
}

bool is_predefined(ObjectKind kind, Handle handle) {
  switch (kind) {
    case ObjectKind::kCommunicator:
      return handle == abi.comm_world || handle == abi.comm_self;
    case ObjectKind::kOp:
      return datatypes::reduction_op(handle) != format::ReductionOp::kUserDefined;
    default:
      return kind == ObjectKind::kGroup && handle == abi.group_empty;
  }
}

// For a handle that the probe did not see made. An object of Open MPI starts with its class.
bool may_be_handle(ObjectKind kind, Handle handle) {
  if (!has_form_of(kind, handle)) return false;
  if (!abi[kind].is_address) return true;
  MemoryReader memory;
  if (!memory.can_read(handle)) return false;
  const bool has_class_of_null = kind == ObjectKind::kCommunicator || kind == ObjectKind::kGroup ||
                                 kind == ObjectKind::kOp || kind == ObjectKind::kWindow;
  return !has_class_of_null || memory.read(handle) == memory.read(abi[kind].null);
}

bool reject_handle(const CheckedCall& call, ArgumentFault fault, ObjectKind kind, Argument handle,
                   uint32_t other_site = format::kNoIndex) {
  return reject(call, fault, handle, {static_cast<int64_t>(kind)}, other_site);
}

}  // namespace

SeenHandle* live_handle(ObjectKind kind, Handle handle) {
  SeenHandle* seen = seen_handle(kind, handle);
  return seen != nullptr && observe(seen->references) != 0 ? seen : nullptr;
}

bool has_form_of(ObjectKind kind, Handle handle) {
  if (abi[kind].is_address) return handle >= MemoryReader::kPage && handle % sizeof(Word) == 0;
  // In MPICH's ABI the top two bits say where an object is stored, and the next four its kind.
  constexpr Handle kKindBits = 0x3c000000;
  return handle >> 30 != 0 && (handle & kKindBits) == abi[kind].null;
}

bool check_handle(const CheckedCall& call, ObjectKind kind, Argument handle) {
  const auto value = static_cast<Handle>(handle.value);
  if (call.communicator != nullptr && call.communicator->is(value, kind)) return true;
  if (value == abi[kind].null) return reject_handle(call, ArgumentFault::kNullHandle, kind, handle);
  if (const SeenHandle* seen = seen_handle(kind, value)) {
    // A callback is given handles that the job has freed, and that MPI still uses.
    return observe(seen->references) != 0 || call.nested ||
           reject_handle(call, ArgumentFault::kFreedHandle, kind, handle, seen->site);
  }
  return (value != 0 && is_predefined(kind, value)) || kind == ObjectKind::kSession ||
         may_be_handle(kind, value) ||
         reject_handle(call, ArgumentFault::kNotAHandle, kind, handle);
}

bool check_datatype(const CheckedCall& call, Argument handle, const Datatype& type,
                    bool must_be_committed) {
  constexpr auto kKind = ObjectKind::kDatatype;
  switch (type.state) {
    case Datatype::State::kNull:
      return reject_handle(call, ArgumentFault::kNullHandle, kKind, handle);
    case Datatype::State::kFreed:
      return call.nested ||
             reject_handle(call, ArgumentFault::kFreedHandle, kKind, handle, type.site);
    case Datatype::State::kUncommitted:
      return !must_be_committed || reject(call, ArgumentFault::kUncommitted, handle, {}, type.site);
    case Datatype::State::kUnknown:
      return may_be_handle(kKind, handle.value) ||
             reject_handle(call, ArgumentFault::kNotAHandle, kKind, handle);
    default:
      return true;
  }
}

bool check_handle_to_free(const CheckedCall& call) {
  const auto [position, kind] = call.arguments.spec.frees;
  if (!check_pointer(call, position)) return false;
  const Handle value = call.arguments.handle_at(kind, call.arguments.address(position));
  const Argument handle{position, static_cast<int64_t>(value)};
  bool predefined = false;
  if (kind == ObjectKind::kDatatype) {
    const Datatype type = datatypes::find(value);
    if (!check_datatype(call, handle, type, false)) return false;
    predefined = type.state == Datatype::State::kPredefined;
  } else {
    if (!check_handle(call, kind, handle)) return false;
    // Constructors return MPI_GROUP_EMPTY, so programs free it, and both MPIs let them.
    predefined = kind != ObjectKind::kGroup && is_predefined(kind, value);
  }
  return !predefined || reject_handle(call, ArgumentFault::kPredefinedFreed, kind, handle);
}

SeenHandle* handle_made(ObjectKind kind, Handle handle, uint32_t site) {
  if (handle == 0 || handle == abi[kind].null) return nullptr;
  SeenHandle* seen = seen_handle(kind, handle);
  if (seen == nullptr) {
    const LockedInCall locked(seen_handles_lock);
    seen = seen_handle(kind, handle);
    if (seen == nullptr) {
      seen = seen_handles.size() < kMostSeenHandles ? create<SeenHandle>() : nullptr;
      if (seen == nullptr || !seen_handles.insert(key_of_handle(kind, handle), seen))
        return nullptr;
    }
  }
  __atomic_fetch_add(&seen->references, 1, __ATOMIC_RELAXED);
  publish(seen->site, site);
  return seen;
}

void handle_freed(ObjectKind kind, Handle handle, uint32_t site) {
  SeenHandle* seen = live_handle(kind, handle);
  if (seen == nullptr || is_predefined(kind, handle)) return;
  if (__atomic_sub_fetch(&seen->references, 1, __ATOMIC_RELAXED) == 0) publish(seen->site, site);
}

}  // namespace hpcdiag::probe::mpi
