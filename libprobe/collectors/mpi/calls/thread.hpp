// The MPI collector's state for each thread.
#pragma once

#include "libprobe/base/per_thread.hpp"
#include "libprobe/collectors/mpi/accounting/batch.hpp"
#include "libprobe/collectors/mpi/objects/communicator.hpp"
#include "libprobe/process/thread_context.hpp"

namespace hpcdiag::probe::mpi {

// A call in progress. An exception or a longjmp out of an error handler leaves a stale one, which
// is detected when the next call's stack frame is no deeper.
struct OpenCall : MpiCallPlace {
  static constexpr uint16_t kNoFunction = UINT16_MAX;
  Handle freed = 0;            // the handle it frees, if any
  uint32_t saved_handles = 0;  // how much of Thread::saved_handles it and its callers use
  uint16_t fortran_function = kNoFunction;  // MpiFunction::id, if it came through a Fortran name
  uint64_t latest_serial = 0;               // see ObjectRef::as_of
  bool is_timed = false;  // a repeat is not, and sets only `frame` and the two members above
  bool is_cached = true;  // and so not checked
  // Its arguments, for an error in it; null in a repeat.
  const Entry* entry = nullptr;
  Word* words = nullptr;
};

// The most requests in a repeat, which saves their handles in MpiThreadRecord::awaited alone.
inline constexpr uint32_t kRepeatRequests = format::MpiThreadRecord::kMaxAwaited;

class Thread {
 public:
  void adopted();
  static void released();

  bool usable() const {
    return objects != nullptr && log != nullptr && saved_handles.size() >= kRepeatRequests;
  }
  bool in_call() const { return call.frame != 0; }

  // Null when memory has run out.
  Site* site(const MpiFunction& spec, const void* caller, bool nested) {
    Site** known = sites_.find(key_of(spec, caller, nested));
    return known != nullptr ? *known : add_site(spec, caller, nested);
  }

  void count_progress() {
    const uint64_t progress = record->progress + 1;
    publish(record->progress, progress);
    log_entry = &log[progress % format::MpiLogRecord::kEntries];
  }

  // Repeats do not set MpiThreadRecord::last_site. Call this before the cache's latest entry
  // changes.
  void update_last_site() const {
    if (batch.is_open()) record->last_site = call_site_cache.latest().place.site;
  }
  void end_batch(const Batch::Ending& ending);
  // Gives the repeat in progress all that a timed call has, and makes it end as one.
  void take_over_repeat();

  OpenCall call;
  format::MpiThreadRecord* record = nullptr;
  format::MpiLogRecord* log = nullptr;
  format::MpiLogRecord* log_entry = nullptr;  // that of the call in progress, or of the next
  LiveObjects* objects = nullptr;
  int64_t live_requests = 0;  // begun here less ended here
  Batch batch;
  Array<Handle> saved_handles;  // requests as they were before the calls in progress
  Stopwatch stopwatch;
  CallSiteCache call_site_cache;
  Trace trace;
  CommunicatorCache communicators;
  SpareStatuses spare_statuses;
  uint64_t polled_ticks = 0;                      // of the empty polls since the last progress
  uint64_t spinning_since = 0;                    // when the latest run of back-to-back polls began
  uint64_t io_ticks = 0;                          // its file I/O up to its latest call
  const Communicator* last_collective = nullptr;  // of its latest blocking collective
  uint64_t progress_after_collective = 0;
  // For a repeat, in the place of what the job ignores.
  int repeat_error = 0;
  std::array<Status, kRepeatRequests> repeat_statuses{};

 private:
  static uint64_t key_of(const MpiFunction& spec, const void* caller, bool nested) {
    const uint64_t function = 2 * (spec.id + 1) + (nested ? 1 : 0);
    const uint64_t key =
        reinterpret_cast<uintptr_t>(caller) ^ (function << format::Frame::kAddressBits);
    // All of a script's lines reach MPI from the same few addresses.
    if (python::has_started() && caller != nullptr) [[unlikely]]
      return combine(key, python::position());
    return key;
  }

  Site* add_site(const MpiFunction& spec, const void* caller, bool nested);

  HashMap<Site*> sites_;
  SiteRecords records_;
  uint32_t index_ = format::kNoIndex;
};

}  // namespace hpcdiag::probe::mpi
