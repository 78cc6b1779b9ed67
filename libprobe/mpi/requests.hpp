// Calls that act on existing requests: wait, test, start, cancel and free.
#pragma once

#include "libprobe/mpi/arguments.hpp"
#include "libprobe/mpi/thread.hpp"

namespace hpcdiag::probe::mpi {

inline ObjectRef request_ref(Handle handle, const void* variable) {
  return {ObjectKind::kRequest, handle, variable,
          (handle & abi.shared_request_mask) == abi.shared_request_value};
}

// The requests of one call. MPI overwrites their handles, so they are read before it.
class Requests {
 public:
  Requests(const Arguments& arguments, Thread& thread) : arguments_(arguments), thread_(thread) {}

  void save();

  // Follows what the call did to them. Returns the bytes of the operations that it started.
  uint64_t follow(Site& site, bool succeeded);

 private:
  ObjectRef saved(uint32_t element) const;
  template <class Visitor>
  void for_each_reported(Visitor visit) const;
  void complete(const Site& site, bool succeeded);
  void end(const ObjectRef& request, const Site& site);
  uint64_t start(Site& site, const ObjectRef& request);
  void settle(const ObjectRef& request, uint16_t origin_flags);
  void release(const ObjectRef& request, const Site& site);

  const Arguments& arguments_;
  Thread& thread_;
  uint32_t first_ = 0;  // in Thread::saved_handles
  uint32_t count_ = 0;
};

}  // namespace hpcdiag::probe::mpi
