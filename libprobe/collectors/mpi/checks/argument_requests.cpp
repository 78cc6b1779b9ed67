#include "libprobe/collectors/mpi/checks/argument_handles.hpp"
#include "libprobe/collectors/mpi/checks/faults.hpp"
#include "libprobe/collectors/mpi/objects/live_objects.hpp"
#include "libprobe/process/thread_context.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr auto kOrdinary = ObjectKind::kRequest;
constexpr auto kPersistent = ObjectKind::kPersistentRequest;

struct GivenRequest {
  Argument argument;
  Handle handle;
  const void* variable;
  SeenHandle* persistent;  // null unless the probe knows it as one
};

// The RequestFlag bits of an operation that has not been ended yet.
std::optional<uint32_t> flags_if_active(const CheckedCall& call, const GivenRequest& request) {
  std::optional<uint32_t> flags;
  call.objects->visit(request_ref(request.handle, request.variable),
                      [&flags](LiveObject& object, format::OriginRecord& /*origin*/) {
                        flags = object.flags;
                        return false;
                      });
  return flags;
}

bool check_start(const CheckedCall& call, const GivenRequest& request) {
  SeenHandle* persistent = request.persistent;
  if (persistent != nullptr && !observe(persistent->was_started)) {
    publish(persistent->was_started, true);
    if (observe(persistent->early_wait) == format::kNoIndex) return true;
    record_fault({.check = format::MpiCheck::kArgument,
                  .kind = static_cast<uint16_t>(ArgumentFault::kStartedAfterWait),
                  .site = observe(persistent->early_wait),
                  .other_site = observe(persistent->site),
                  .now = Fault::Now::kElsewhere});
    return true;
  }
  const std::optional<uint32_t> flags = flags_if_active(call, request);
  if (!flags) return true;
  if (persistent == nullptr)
    return (*flags & kStarted) != 0 ||
           reject(call, ArgumentFault::kNotPersistent, request.argument);
  // After MPI_Waitany in MPICH's Fortran, which persistent request has ended is a guess.
  const bool is_certain = !is_shared_request(request.handle) &&
                          !(call.arguments.fortran() && abi.name == format::MpiAbi::kMpich);
  return (*flags & kStarted) == 0 || !is_certain ||
         reject(call, ArgumentFault::kActiveRequest, request.argument, {},
                observe(persistent->site));
}

// This is legal, so the rule looks at what came of it.
void note_wait_before_start(const CheckedCall& call, SeenHandle& persistent) {
  if (observe(persistent.was_started) || observe(persistent.early_wait) != format::kNoIndex ||
      observe(persistent.peer) == format::kNoPeer) {
    return;
  }
  publish(persistent.early_wait, call.site);
  reject(call, ArgumentFault::kNeverStarted, {},
         {observe(persistent.peer), observe(persistent.tag)}, observe(persistent.site));
}

// A request that the probe did not see start is unknown too, so only one that the thread's last
// wait or test was given counts as ended.
bool has_ended(const CheckedCall& call, const GivenRequest& request) {
  constexpr size_t kCompared = 4;
  const auto awaited = std::span(thread_context.mpi_record->awaited).first<kCompared>();
  return std::ranges::find(awaited, request.handle) != awaited.end() &&
         !flags_if_active(call, request);
}

bool check_request(const CheckedCall& call, const GivenRequest& request) {
  const Action action = call.arguments.spec.action;
  const bool completes = action == Action::kComplete || action == Action::kPeek;
  if (request.handle == abi[kOrdinary].null) {
    return completes || reject(call, ArgumentFault::kNullHandle, request.argument,
                               {static_cast<int>(kOrdinary)});
  }
  if (!has_form_of(kOrdinary, request.handle))
    return reject(call, ArgumentFault::kNotAHandle, request.argument,
                  {static_cast<int>(kOrdinary)});
  if (action == Action::kStart) return check_start(call, request);
  if (request.persistent != nullptr) {
    if (action == Action::kComplete) note_wait_before_start(call, *request.persistent);
    if (action == Action::kFreeRequest) handle_freed(kPersistent, request.handle, call.site);
    return true;
  }
  if (is_shared_request(request.handle) || call.nested) return true;
  if (!completes && (flags_if_active(call, request).value_or(0) & (kJoinsCollective | kStarted)) ==
                        kJoinsCollective) {
    return reject(call, ArgumentFault::kCollectiveRequest, request.argument);
  }
  // MPI_Start may give a persistent request a new handle.
  const auto ignore = [](LiveObject& /*object*/, format::OriginRecord& /*origin*/) {
    return false;
  };
  return !has_ended(call, request) ||
         call.objects->visit({kPersistent, request.handle, request.variable}, ignore) ||
         reject(call, ArgumentFault::kEndedRequest, request.argument);
}

}  // namespace

bool check_requests(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  const bool is_array = spec.n != kAbsent;
  const bool by_value = spec.action == Action::kPeek && !is_array;
  const int count = is_array ? arguments.integer(spec.n) : 1;
  if (count > 0 && !by_value && !check_pointer(call, spec.request)) return false;
  bool valid = true;
  for (int element = 0; element < count; ++element) {
    const void* variable = arguments.variable(kOrdinary, spec.request, element);
    const Handle handle = by_value ? arguments.handle(kOrdinary, spec.request)
                                   : arguments.handle_at(kOrdinary, variable);
    const Argument argument{spec.request, static_cast<int64_t>(handle),
                            is_array ? element : kNoElement};
    valid &= check_request(call, {argument, handle, variable, live_handle(kPersistent, handle)});
  }
  return valid;
}

void follow_persistent_request(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  SeenHandle* made = handle_made(
      kPersistent, arguments.handle_at(kPersistent, arguments.address(spec.makes.position)),
      call.site);
  if (made == nullptr) return;
  const Position peer = spec.dest != kAbsent ? spec.dest : spec.source;
  publish(made->was_started, false);
  publish(made->early_wait, format::kNoIndex);
  publish(made->tag, arguments.integer_or_0(spec.dest != kAbsent ? spec.tag : spec.recvtag));
  publish(made->peer, peer == kAbsent || call.communicator == nullptr
                          ? format::kAnyPeer
                          : call.communicator->peer(arguments.integer(peer)));
}

}  // namespace hpcdiag::probe::mpi
