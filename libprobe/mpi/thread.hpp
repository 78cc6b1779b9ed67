// What the MPI wrappers keep for each thread.
#pragma once

#include "libprobe/core/per_thread.hpp"
#include "libprobe/mpi/communicator.hpp"
#include "libprobe/mpi/pending.hpp"
#include "libprobe/mpi/site.hpp"
#include "libprobe/mpi/statuses.hpp"

namespace hpcdiag::probe::mpi {

// A call in progress. An exception or a longjmp out of an error handler leaves it behind, which
// shows when the next call's frame is no deeper.
struct OpenCall {
  uintptr_t frame = 0;  // 0 outside MPI
  Handle freed = 0;     // the handle it frees, if any
  uint32_t site = format::kNoIndex;
  uint32_t saved_handles = 0;  // how much of Thread::saved_handles it and its callers use
  uint16_t function = 0;
  bool fortran = false;
};

class Thread {
 public:
  void adopted();

  bool usable() const { return objects != nullptr; }
  bool in_call() const { return call.frame != 0; }

  // Null when memory has run out.
  Site* site(const CallSpec& spec, const void* caller, bool nested) {
    Site** known = sites_.find(key_of(spec, caller, nested));
    return known != nullptr ? *known : add_site(spec, caller, nested);
  }

  // Of a call outside any other; null until `site` has made it.
  Site* known_site(const CallSpec& spec, const void* caller) const {
    Site** known = sites_.find(key_of(spec, caller, false));
    return known != nullptr ? *known : nullptr;
  }

  OpenCall call;
  format::MpiThreadRecord* record = nullptr;
  LiveObjects* objects = nullptr;
  Array<Handle> saved_handles;  // requests as they were before the calls in progress
  CommunicatorCache communicators;
  PendingTable pending;
  SpareStatuses spare_statuses;
  int64_t live_requests = 0;  // begun here less ended here
  uint64_t polled_ticks = 0;  // of the current run of fruitless polls
  uint64_t io_ticks = 0;      // its file I/O up to its latest call
  // Where its latest call was a blocking collective.
  const Communicator* last_collective = nullptr;

 private:
  static uint64_t key_of(const CallSpec& spec, const void* caller, bool nested) {
    const uint64_t function = 2 * (spec.id + 1) + (nested ? 1 : 0);
    const uint64_t key =
        reinterpret_cast<uintptr_t>(caller) ^ (function << format::Frame::kAddressBits);
    // All of a script's lines reach MPI from the same few addresses.
    if (python::present() && caller != nullptr) [[unlikely]]
      return combine(key, python::position());
    return key;
  }

  Site* add_site(const CallSpec& spec, const void* caller, bool nested);

  HashMap<Site*> sites_;
  SiteParts parts_;
  uint32_t index_ = format::kNoIndex;
};

}  // namespace hpcdiag::probe::mpi
