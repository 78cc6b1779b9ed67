#include "libprobe/mpi/requests.hpp"

#include "libprobe/core/process.hpp"
#include "libprobe/mpi/library.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::OriginRecord;

constexpr auto kRequest = ObjectKind::kRequest;

ObjectRef persistent_ref(const ObjectRef& request) {
  return {ObjectKind::kPersistentRequest, request.handle, request.variable};
}

void count_unseen(const Site& site) {
  if (!site.internal()) __atomic_fetch_add(&mpi_record().unseen_requests, 1, __ATOMIC_RELAXED);
}

}  // namespace

void Requests::save() {
  const CallSpec& spec = arguments_.spec;
  const bool by_value = spec.action == Action::kPeek && spec.n == kAbsent;
  const int count = spec.n == kAbsent ? 1 : arguments_.integer(spec.n);
  if (count <= 0 || arguments_.address(spec.request) == nullptr) return;
  first_ = thread_.call.saved_handles;
  if (!thread_.saved_handles.grow_to(size_t{first_} + count)) [[unlikely]] {
    return lose(format::Evidence::kLifetimes);
  }
  count_ = count;
  thread_.call.saved_handles += count_;
  for (uint32_t element = 0; element < count_; ++element) {
    thread_.saved_handles[first_ + element] =
        by_value
            ? arguments_.handle(kRequest, spec.request)
            : arguments_.handle_at(kRequest, arguments_.variable(kRequest, spec.request, element));
  }
}

ObjectRef Requests::saved(uint32_t element) const {
  return request_ref(thread_.saved_handles[first_ + element],
                     arguments_.variable(kRequest, arguments_.spec.request, element));
}

// The requests that the call's flag, index or indices say are complete; all, if it has none.
template <class Visitor>
void Requests::for_each_reported(Visitor visit) const {
  const CallSpec& spec = arguments_.spec;
  const auto output = [this](Position position, int fallback) {
    const int* value = position == kAbsent ? nullptr : arguments_.address<int>(position);
    return value == nullptr ? fallback : *value;
  };
  const auto visit_element = [&](int64_t element) {
    if (element < 0 || element >= count_) return;  // MPI_UNDEFINED
    const ObjectRef request = saved(static_cast<uint32_t>(element));
    if (request.handle != abi[kRequest].null) visit(request);
  };
  if (output(spec.flag, 1) == 0) return;
  const int64_t first_index = arguments_.fortran() ? 1 : 0;
  if (spec.index != kAbsent) {
    visit_element(output(spec.index, -1) - first_index);
  } else if (spec.indices != kAbsent) {
    const int* indices = arguments_.address<int>(spec.indices);
    const int reported = indices == nullptr ? 0 : output(spec.outcount, 0);
    for (int64_t at = 0; at < std::min<int64_t>(reported, count_); ++at) {
      visit_element(indices[at] - first_index);
    }
  } else {
    for (uint32_t element = 0; element < count_; ++element) visit_element(element);
  }
}

void Requests::end(const ObjectRef& request, const Site& site) {
  const bool found = thread_.objects->visit(request, [&](LiveObject& object, OriginRecord&) {
    // The library's own requests are not followed, and may share a handle with the job's.
    return !site.internal() || object.variable == request.variable;
  });
  if (!found) count_unseen(site);
}

void Requests::complete(const Site& site, bool succeeded) {
  const CallSpec& spec = arguments_.spec;
  if (succeeded && spec.flag != kAbsent && *arguments_.address<int>(spec.flag) == 0) return;
  // An ordinary request is over when its handle has become null, even if the call failed.
  uint32_t remaining = 0;
  for (uint32_t element = 0; element < count_; ++element) {
    const ObjectRef request = saved(element);
    if (request.handle == abi[kRequest].null) continue;
    if (arguments_.is_null_request(request.variable)) {
      end(request, site);
    } else {
      ++remaining;
    }
  }
  if (remaining == 0) return;
  // A persistent one keeps its handle.
  for_each_reported([this](const ObjectRef& request) {
    if (arguments_.is_null_request(request.variable)) return;
    thread_.objects->visit(
        request, [](LiveObject& object, OriginRecord&) { return (object.flags & kStarted) != 0; });
  });
}

uint64_t Requests::start(Site& site, const ObjectRef& request) {
  // Open MPI may put a new request in the place of a buffered send that is still in transit.
  const Handle now = arguments_.handle_at(kRequest, request.variable);
  const ObjectRef started = request_ref(now, request.variable);
  LiveObject persistent{};
  thread_.objects->visit(persistent_ref(request), [&](LiveObject& object, OriginRecord&) {
    persistent = object;
    return now != request.handle;
  });
  if (now != request.handle) {
    site.begin_object(*thread_.objects, persistent_ref(started), persistent.flags,
                      persistent.payload);
  }
  site.begin_object(*thread_.objects, started, persistent.flags | kStarted, 0);
  return persistent.payload;
}

void Requests::settle(const ObjectRef& request, uint16_t origin_flags) {
  thread_.objects->visit(request, [origin_flags](LiveObject& object, OriginRecord& origin) {
    object.flags &= ~kUnsettledReceive;
    origin.flags |= origin_flags;
    return false;
  });
}

void Requests::release(const ObjectRef& request, const Site& site) {
  if (site.internal() && request.maybe_shared) return;
  const bool active = thread_.objects->visit(request, [](LiveObject& object, OriginRecord& origin) {
    if ((object.flags & kUnsettledReceive) != 0) add(origin.freed_active, 1);
    return true;
  });
  if (!thread_.objects->end(persistent_ref(request)) && !active) count_unseen(site);
}

uint64_t Requests::follow(Site& site, bool succeeded) {
  const Action action = arguments_.spec.action;
  if (count_ == 0) return 0;
  if (action == Action::kComplete) {
    complete(site, succeeded);
    return 0;
  }
  if (!succeeded || (site.internal() && action != Action::kFreeRequest)) return 0;
  uint64_t bytes = 0;
  for_each_reported([&](const ObjectRef& request) {
    if (action == Action::kStart) {
      bytes += start(site, request);
    } else if (action == Action::kFreeRequest) {
      release(request, site);
    } else {
      settle(request, action == Action::kCancel ? format::kLeftCancelled : 0);
    }
  });
  return bytes;
}

}  // namespace hpcdiag::probe::mpi
