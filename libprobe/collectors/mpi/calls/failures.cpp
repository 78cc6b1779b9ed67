#include "libprobe/collectors/mpi/calls/failures.hpp"

#include <utility>

#include "libprobe/collectors/mpi/calls/thread.hpp"
#include "libprobe/collectors/mpi/checks/arguments.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiFailedReceiveRecord;

HPCDIAG_THREAD_LOCAL bool is_recorded_already = false;

class FailedReceives {
 public:
  std::span<const MpiFailedReceiveRecord> all() const { return {receives_.data(), count_}; }

  // `bytes` is negative if it is unknown.
  void add_blocking(const format::MpiLogRecord& call, int64_t bytes) {
    const auto room =
        static_cast<uint32_t>(std::min<uint64_t>(bytes, MpiFailedReceiveRecord::kUnknownRoom));
    add({0, call.place.site, call.place.communicator, call.place.source, call.receive_tag, room,
         format::OperationKind::kReceive});
  }

  void add_requests(LiveObjects& objects, std::span<const Handle> requests) {
    for (const Handle handle : requests) {
      objects.visit(request_ref(handle, nullptr), [&](LiveObject& object, format::OriginRecord&) {
        const auto* posted = PendingTable::find(object.flags >> kRequestFlagBits, handle);
        if (posted != nullptr && posted->kind == format::OperationKind::kReceive) add(*posted);
        return false;
      });
    }
  }

 private:
  void add(const format::MpiOperation& receive) {
    if (count_ < receives_.size()) receives_[count_++] = {receive};
  }

  std::array<MpiFailedReceiveRecord, 32> receives_{};
  size_t count_ = 0;
};

int64_t bytes_of(int64_t count, Handle datatype) {
  const Datatype type = datatypes::find(datatype);
  return type.exists() ? count * type.bytes : -1;
}

// Of a blocking receive. A repeat has only the log, which holds the send of an MPI_Sendrecv.
int64_t room_of(const Thread& thread, const MpiFunction& spec) {
  constexpr auto kKind = ObjectKind::kDatatype;
  const OpenCall& call = thread.call;
  if (call.entry != nullptr) {
    const Arguments arguments(AnyEntry(*call.entry), call.words);
    return bytes_of(arguments.count(spec.receive.count),
                    arguments.handle(kKind, spec.receive.type));
  }
  if (counted_buffer(spec).count != spec.receive.count) return -1;
  const format::MpiLogRecord& logged = *thread.log_entry;
  if (call.fortran_function != OpenCall::kNoFunction && abi[kKind].from_fortran != nullptr)
    return bytes_of(logged.count, abi[kKind].from_fortran(static_cast<int>(logged.datatype)));
  return bytes_of(logged.count,
                  abi[kKind].is_address ? logged.datatype : static_cast<uint32_t>(logged.datatype));
}

// The checks did not see a call that the cache had an entry for.
void check_cached_call(Thread& thread, const CachedCall& cached) {
  const OpenCall& call = thread.call;
  if (call.entry == nullptr) return check_logged_arguments(*cached.spec, *thread.log_entry);
  if (cached.spec->request != kAbsent) return;  // MPI may have changed the requests
  check_arguments({Arguments(AnyEntry(*call.entry), call.words), cached.place.site,
                   cached.communicator, call.frame, true, false, thread.objects});
}

}  // namespace

void expect_same_error_again() {
  is_recorded_already = true;
}

void call_failed(RaisedError error) {
  if (std::exchange(is_recorded_already, false) && !error.is_fatal) return;
  Thread* thread = PerThread<Thread>::get_if_present();
  // In a callback, it is a function without a wrapper that has failed.
  if (thread == nullptr || !thread->in_call() || format::in_callback(*thread->record)) {
    if (!count_known_error(error)) record_error(error);
    return;
  }
  thread->take_over_repeat();
  const OpenCall& call = thread->call;
  error.site = call.site;
  error.function = {};
  if (count_known_error(error)) return;
  const CachedCall& cached = thread->call_site_cache.latest();
  const MpiFunction& spec = call.entry != nullptr ? *call.entry->spec : *cached.spec;
  if (thread->log_entry->place.site == call.site) error.logged = thread->log_entry;
  if (call.is_cached && (error.logged != nullptr || call.entry != nullptr))
    check_cached_call(*thread, cached);

  FailedReceives receives;
  if (may_be_truncation(error.code) && spec.request != kAbsent) {
    const uint32_t saved =
        call.entry != nullptr ? call.saved_handles : thread->record->awaited_count;
    receives.add_requests(*thread->objects, {thread->saved_handles.begin(), saved});
  } else if (may_be_truncation(error.code) && spec.receives_message() && error.logged != nullptr) {
    receives.add_blocking(*error.logged, room_of(*thread, spec));
  }
  error.receives = receives.all();
  record_error(error);
}

}  // namespace hpcdiag::probe::mpi
