#include "libprobe/collectors/mpi/calls/caching.hpp"

#include "libprobe/collectors/mpi/hangs/request_list.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// The counts whose bytes are in the same class of size as this call's.
void set_counts(CachedCall& cached, int64_t count, uint64_t bytes) {
  const MpiFunction& spec = *cached.spec;
  cached.counts = {static_cast<uint64_t>(count), 0};
  cached.element_bytes = bytes;
  if (has_bytes_in_status(spec)) {
    cached.counts = {0, INT32_MAX};
  } else if (bytes != 0 && root_buffer(spec) == nullptr) {
    const uint64_t element = cached.element_bytes = bytes / count;
    const Range sizes = Range::of_size_class(format::size_class(bytes));
    const uint64_t first = (sizes.first + element - 1) / element;
    cached.counts = {first, (sizes.first + sizes.span) / element - first};
  }
}

void set_request_pattern(RequestPattern& pattern, LiveObjects& objects, ObjectSite& site,
                         const PendingOperation& operation) {
  static ObjectSite never_routine;
  const PendingOperation& before = pattern.operation;
  if (pattern.site != nullptr &&
      (before.flags != operation.flags || before.communicator != operation.communicator ||
       before.record.communicator != operation.record.communicator ||
       before.record.peer != operation.record.peer)) {
    objects.index_all_recent();
    pattern.site = nullptr;
  }
  if (pattern.site != nullptr) return;  // live requests, which other threads may end, refer to it
  const bool by_context = thread_context.region != 0 || python::has_started();
  pattern = {.routine_site = by_context ? &never_routine : &site,
             .site = &site,
             .totals = site.totals,
             .recent = objects.recent(),
             .operation = operation};
  if ((operation.flags & kReceivesMessage) != 0) {
    pattern.uncounted_value = 1;
  } else if ((operation.flags & (kSendsMessage | kJoinsCollective)) != 0) {
    pattern.uncounted_mask = abi.shared_request_mask;
    pattern.uncounted_value = abi.shared_request_value;
  }
}

}  // namespace

CachedCall* fill_cache_entry(Arguments arguments, Thread& thread, uint64_t hash,
                             const LookedUp& call) {
  const MpiFunction& spec = arguments.spec;
  const Envelope& envelope = call.operation.envelope;
  const uint64_t bytes = call.operation.bytes;
  const int64_t count = element_count(arguments);
  LiveObjects& objects = *thread.objects;
  ObjectSite* requests =
      spec.makes ? call.site->object_site(objects, ObjectKind::kRequest) : nullptr;
  if (bytes > INT32_MAX || count < 0 || count > INT32_MAX ||
      ((spec.comm != kAbsent || is_numbered_collective(spec)) &&
       envelope.communicator == nullptr) ||
      (spec.makes && requests == nullptr) ||
      ((spec.makes || spec.request != kAbsent) && !objects.prepare_for_recent())) {
    return nullptr;
  }
  CachedCall* cached = thread.call_site_cache.find_or_add(hash);
  if (cached == nullptr) return nullptr;
  cached->repeat_key = 0;
  cached->key = call.key;
  cached->spec = &spec;
  cached->arguments = CachedArguments::of(arguments);
  set_counts(*cached, count, bytes);
  cached->function = call.function;
  cached->place = {call.site->index(), envelope.communicator_index, envelope.dest, envelope.source};
  cached->communicator = envelope.communicator;
  cached->access = {};
  cached->sends = cached->receives = {};
  cached->site = call.site;
  cached->gap_record = call.gap_record;
  cached->collective.clear();
  if (spec.request != kAbsent) cached->request.recent = objects.recent();
  if (spec.makes) {
    expect_recent_requests();
    set_request_pattern(cached->request, objects, *requests,
                        pending_of(operation_of(arguments, envelope, bytes), call.site->index()));
  }
  return cached;
}

}  // namespace hpcdiag::probe::mpi
