#include "libprobe/mpi/operations.hpp"

#include "libprobe/mpi/library.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::OriginRecord;

// The payload of a persistent request.
struct Plan {
  Operation operation;
  Plan* next_unused = nullptr;
};

SpinLock plans_lock;
Plan* unused_plans = nullptr;

Plan* new_plan(const Operation& operation) {
  const Locked locked(plans_lock);
  Plan* plan = unused_plans != nullptr ? unused_plans : create<Plan>();
  if (plan == nullptr) return nullptr;
  unused_plans = plan->next_unused;
  plan->operation = operation;
  return plan;
}

void drop_plan(Plan* plan) {
  if (plan == nullptr) return;
  const Locked locked(plans_lock);
  plan->next_unused = unused_plans;
  unused_plans = plan;
}

ObjectRef persistent_ref(Handle handle, const void* variable) {
  return {ObjectKind::kPersistentRequest, handle, variable};
}

void follow_persistent(Thread& thread, Site& site, Handle handle, const void* variable,
                       Plan* plan) {
  site.begin_object(*thread.objects, persistent_ref(handle, variable),
                    plan == nullptr ? 0 : plan->operation.flags, reinterpret_cast<uintptr_t>(plan));
}

}  // namespace

void EndedRequest::trace_arrival(Trace& trace, PendingTable::Ticket ticket, Handle handle,
                                 StatusView status, int32_t peer, uint64_t bytes) {
  const format::MpiOperation* posted = PendingTable::find(ticket, handle);
  const int32_t posted_tag = posted == nullptr ? format::kAnyTag : posted->tag;
  trace.add(format::Direction::kReceived,
            {peer, status ? status.tag() : posted_tag,
             posted == nullptr ? format::kNoIndex : posted->communicator, bytes});
}

void complete_request(Thread& thread, Site& site, Handle handle, const void* variable,
                      const Completion& completion) {
  EndedRequest ended;
  bool taken = false;
  const bool known =
      thread.objects->visit(request_ref(handle, variable), [&](LiveObject& object, OriginRecord&) {
        ended = {object.payload, object.flags};
        taken = completion.persistent ? (object.flags & kStarted) != 0
                                      : !completion.internal || object.variable == variable;
        return taken;
      });
  if (!known && !completion.persistent && !completion.internal) count_unseen_request();
  if (!taken) return;
  if (!completion.internal)
    ended.count(site, handle, completion.status, completion.ticks, completion.trace);
  ended.forget(thread, handle);
}

void count_unseen_request() {
  __atomic_fetch_add(&mpi_record().unseen_requests, 1, __ATOMIC_RELAXED);
}

void begin_persistent(Thread& thread, Site& site, Handle handle, const void* variable,
                      const Operation& operation) {
  follow_persistent(thread, site, handle, variable, new_plan(operation));
}

uint64_t start_persistent(Thread& thread, Site& site, const ObjectRef& request, Handle handle_now,
                          uint64_t ticks, Trace* trace) {
  // Open MPI may put a new request in the place of a buffered send that is still in transit.
  const bool replaced = handle_now != request.handle;
  Plan* plan = nullptr;
  thread.objects->visit(persistent_ref(request.handle, request.variable),
                        [&](LiveObject& object, OriginRecord&) {
                          plan = reinterpret_cast<Plan*>(object.payload);
                          return replaced;
                        });
  if (replaced) follow_persistent(thread, site, handle_now, request.variable, plan);
  Operation operation = plan == nullptr ? Operation{} : plan->operation;
  operation.flags |= kStarted;
  count_sent(site, operation.envelope, operation.bytes, ticks, trace);
  begin_request(thread, site, request_ref(handle_now, request.variable), operation);
  return operation.bytes;
}

bool free_request(Thread& thread, const ObjectRef& request) {
  EndedRequest ended;
  const bool active = thread.objects->visit(request, [&](LiveObject& object, OriginRecord& origin) {
    if ((object.flags & kUnsettledReceive) != 0) add(origin.freed_active, 1);
    ended = {object.payload, object.flags};
    return true;
  });
  if (active) ended.forget(thread, request.handle);
  Plan* plan = nullptr;
  const bool persistent = thread.objects->visit(persistent_ref(request.handle, request.variable),
                                                [&plan](LiveObject& object, OriginRecord&) {
                                                  plan = reinterpret_cast<Plan*>(object.payload);
                                                  return true;
                                                });
  drop_plan(plan);
  return active || persistent;
}

void settle_request(Thread& thread, const ObjectRef& request, bool cancelled) {
  if (cancelled) completions_need_statuses.store(true, std::memory_order_relaxed);
  thread.objects->visit(request, [cancelled](LiveObject& object, OriginRecord& origin) {
    object.flags &= ~kUnsettledReceive;
    if (cancelled) {
      object.flags |= kCancelled;
      origin.flags |= format::kLeftCancelled;
    }
    return false;
  });
}

}  // namespace hpcdiag::probe::mpi
