#include "libprobe/collectors/mpi/calls/handles.hpp"

#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/collectives.hpp"
#include "libprobe/collectors/mpi/checks/windows.hpp"

namespace hpcdiag::probe::mpi {
namespace {

ObjectRef handle_ref(ObjectKind kind, Handle handle, const void* variable) {
  // Both MPIs may return an existing group or datatype again, under the same handle.
  return {kind, handle, variable, kind == ObjectKind::kGroup || kind == ObjectKind::kDatatype};
}

bool needs_freeing(Arguments arguments, ObjectKind kind, Handle handle) {
  if (handle == abi[kind].null) return false;
  switch (kind) {
    case ObjectKind::kGroup:
      return handle != abi.group_empty;
    case ObjectKind::kDatatype:
      return query::envelope(handle).derived;
    case ObjectKind::kMessage:
      return !arguments.is_proc_null(arguments.spec.source);
    default:
      return true;
  }
}

void begin(Arguments arguments, Thread& thread, Site& site, ObjectKind kind, const void* variable) {
  const Handle handle = arguments.handle_at(kind, variable);
  if (!needs_freeing(arguments, kind, handle)) return;
  site.begin_object(*thread.objects, handle_ref(kind, handle, variable), 0, 0);
  if (!format::has_members(kind)) return;
  const MpiFunction& spec = arguments.spec;
  const Communicator* parent =
      spec.comm == kAbsent ? nullptr : thread.communicators.of_call(arguments);
  Communicator* made =
      Communicator::created(handle, spec, parent, arguments.integer_or_0(spec.tag), site.index());
  if (made != nullptr) collectives::created(*made, spec.by_members ? nullptr : parent);
  if (kind == ObjectKind::kWindow)
    windows::created({arguments, site.index(), made, thread.call.frame, true});
}

}  // namespace

void track_created(Arguments arguments, Thread& thread, Site& site, HandleParameter made) {
  begin(arguments, thread, site, made.kind, arguments.address(made.position));
}

Freed handle_to_free(Arguments arguments, Thread& thread) {
  const HandleParameter& freed = arguments.spec.frees;
  if (arguments.address(freed.position) == nullptr) return {};
  const Handle handle = arguments.handle_at(freed.kind, arguments.address(freed.position));
  return {handle, format::has_members(freed.kind) ? thread.communicators.find(handle, freed.kind)
                                                  : nullptr};
}

void before_free(const MpiFunction& spec, Thread& thread) {
  thread.call.latest_serial = LiveObjects::latest_serial();
  // Another thread may use the handle for a new datatype before this call has returned.
  if (spec.frees.kind == ObjectKind::kDatatype) CacheEpoch::advance();
}

void track_freed(Arguments arguments, Thread& thread, Freed freed) {
  const HandleParameter& parameter = arguments.spec.frees;
  if (freed.communicator != nullptr && freed.communicator->has_handle(freed.handle)) {
    collectives::freed(*freed.communicator);
    freed.communicator->freed(freed.handle);
  }
  ObjectRef ref = handle_ref(parameter.kind, freed.handle, arguments.address(parameter.position));
  ref.as_of = thread.call.latest_serial;
  thread.objects->end(ref);
}

void track_type_contents(Arguments arguments, Thread& thread, Site& site) {
  constexpr auto kKind = ObjectKind::kDatatype;
  const MpiFunction& spec = arguments.spec;
  const int64_t returned = query::envelope(arguments.handle(kKind, spec.queried_type)).datatypes;
  for (int64_t element = 0; element < returned; ++element) {
    begin(arguments, thread, site, kKind, arguments.variable(kKind, spec.returned_types, element));
  }
}

}  // namespace hpcdiag::probe::mpi
