#include "libprobe/mpi/handles.hpp"

#include "libprobe/mpi/queries.hpp"
#include "libprobe/mpi/requests.hpp"

namespace hpcdiag::probe::mpi {
namespace {

ObjectRef handle_ref(ObjectKind kind, Handle handle, const void* variable) {
  if (kind == ObjectKind::kRequest) return request_ref(handle, variable);
  // Both MPIs hand out references to the groups and types that they already have.
  return {kind, handle, variable, kind == ObjectKind::kGroup || kind == ObjectKind::kDatatype};
}

bool needs_freeing(const Arguments& arguments, ObjectKind kind, Handle handle) {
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

void begin(const Arguments& arguments, LiveObjects& objects, Site& site, ObjectKind kind,
           const void* variable, uint64_t bytes) {
  const Handle handle = arguments.handle_at(kind, variable);
  if (!needs_freeing(arguments, kind, handle)) return;
  const bool receives = arguments.spec.receives && !arguments.is_proc_null(arguments.spec.source);
  site.begin_object(objects, handle_ref(kind, handle, variable),
                    receives ? uint32_t{kUnsettledReceive} : 0, bytes);
}

}  // namespace

void follow_made(const Arguments& arguments, LiveObjects& objects, Site& site, uint64_t bytes) {
  const CallSpec& spec = arguments.spec;
  if (spec.flag != kAbsent && *arguments.address<int>(spec.flag) == 0) return;
  for (const HandleParameter& made : {spec.makes, spec.also_makes}) {
    if (made) begin(arguments, objects, site, made.kind, arguments.address(made.position), bytes);
  }
}

void follow_freed(const Arguments& arguments, LiveObjects& objects, Handle handle) {
  const HandleParameter& freed = arguments.spec.frees;
  if (freed.kind == ObjectKind::kDatatype) TypeSizeCache::type_was_freed();
  objects.end(handle_ref(freed.kind, handle, arguments.address(freed.position)));
}

void follow_type_contents(const Arguments& arguments, LiveObjects& objects, Site& site) {
  constexpr auto kKind = ObjectKind::kDatatype;
  const CallSpec& spec = arguments.spec;
  const int64_t returned = query::envelope(arguments.handle(kKind, spec.type)).datatypes;
  for (int64_t element = 0; element < returned; ++element) {
    begin(arguments, objects, site, kKind, arguments.variable(kKind, spec.types, element), 0);
  }
}

}  // namespace hpcdiag::probe::mpi
