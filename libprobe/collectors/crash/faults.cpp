// A handler of the job's may survive a fault, as a JVM's does all the time, or end the process in a
// way that no wrapper sees, as a sanitizer's does. So the first such fault is recorded as handled,
// and later ones are only remembered. It becomes the cause if the process ends inside the handler.
#include "libprobe/collectors/crash/faults.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include "libprobe/base/locks.hpp"
#include "libprobe/collectors/crash/details.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/thread_context.hpp"

extern "C" void* __libc_stack_end;

namespace hpcdiag::probe::crash {
namespace {

using format::EndingKind;
using format::EndingRecord;

struct Fault {
  int number = 0;
  int code = 0;
  uintptr_t address = 0;
  uintptr_t instruction = 0;
  uintptr_t stack_pointer = 0;
  const ucontext_t* context = nullptr;  // lasts as long as the handler
  uint32_t mpi_site = format::kNoIndex;
  bool is_own = false;
  bool in_probe = false;
};

HPCDIAG_THREAD_LOCAL Fault handled;  // the thread's latest
std::atomic<bool> has_handled_fault{false};
// Each takes room for a stack and a message, and a test suite may survive thousands.
constexpr uint64_t kMostDetailedAborts = 16;
std::atomic<uint64_t> handled_aborts{0};

Fault fault_of(const CaughtSignal& caught) {
  Fault fault{.number = caught.number,
              .context = caught.context,
              .mpi_site = current_mpi_site(),
              .is_own = caught.is_own,
              .in_probe = InsideProbe::active()};
  if (caught.info != nullptr) {
    fault.code = caught.info->si_code;
    if (fault.code > 0) fault.address = reinterpret_cast<uintptr_t>(caught.info->si_addr);
  }
  if (caught.context != nullptr) {
    const Interrupted at = interrupted_at(*caught.context);
    fault.instruction = at.instruction;
    fault.stack_pointer = at.stack_pointer;
  }
  return fault;
}

// After a return or a jump out of the handler, the stack is elsewhere or the context overwritten.
bool is_in_handler(uintptr_t stack_pointer) {
  constexpr uintptr_t kDeepestHandler = 256 << 10;
  const auto context = reinterpret_cast<uintptr_t>(handled.context);
  if (context == 0 || context - stack_pointer > kDeepestHandler) return false;
  if (!MemoryReader().can_read(context)) return false;
  const Interrupted at = interrupted_at(*handled.context);
  return at.instruction == handled.instruction && at.stack_pointer == handled.stack_pointer;
}

// All from the stack pointer up to the top of a stack can be written, unless it has overflowed.
void look_for_overflow(const Fault& fault, Ending& ending) {
  constexpr uintptr_t kBelowStackPointer = 4096;  // the red zone, and compilers' stack probes
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 38;
  const auto top = thread_id() == getpid() ? reinterpret_cast<uintptr_t>(__libc_stack_end)
                                           : static_cast<uintptr_t>(pthread_self());
  if (fault.number != SIGSEGV || fault.address >= top || fault.address == fault.instruction ||
      fault.address + kBelowStackPointer < fault.stack_pointer ||
      top - fault.stack_pointer > kLargestStack) {
    return;
  }
  ending->flags |= EndingRecord::kStackOverflow;
  ending->stack_bytes = top - fault.stack_pointer;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  ending->stack_limit = limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

bool is_write([[maybe_unused]] const ucontext_t* context) {
#if defined(__x86_64__)
  constexpr greg_t kPageFault = 14;
  constexpr greg_t kWriteAccess = 2;
  return context != nullptr && context->uc_mcontext.gregs[REG_TRAPNO] == kPageFault &&
         (context->uc_mcontext.gregs[REG_ERR] & kWriteAccess) != 0;
#else
  return false;
#endif
}

void write(const Fault& fault, EndingKind kind) {
  const bool is_routine = kind == EndingKind::kHandledSignal && fault.number == SIGABRT &&
                          ++handled_aborts > kMostDetailedAborts;
  Ending ending(kind, !fault.in_probe && !is_routine);
  if (!ending) return;
  ending->signal = fault.number;
  ending->code = fault.code;
  ending->address = fault.address;
  ending->mpi_site = fault.mpi_site;  // its handler may be in MPI_Abort by now
  if (fault.is_own) ending->flags |= EndingRecord::kOwnSignal;
  if (is_write(fault.context)) ending->flags |= EndingRecord::kWrite;
  if (thread_context.openmp != format::OpenMpState::kOutsideRegions)
    ending->flags |= EndingRecord::kInOpenMp;
  if (fault.number == SIGSEGV && fault.code > 0 && fault.address == fault.instruction)
    ending->flags |= EndingRecord::kWildJump;
  look_for_overflow(fault, ending);
  ending.commit();
  if (fault.context != nullptr) ending.set_stack(interrupted_at(*fault.context));
  if (fault.number == SIGBUS && fault.code == BUS_ADRERR) describe_mapping(fault.address, ending);
  if (fault.number == SIGILL && fault.code > 0) describe_instruction(fault.instruction, ending);
  if (fault.number == SIGABRT && fault.is_own && !describe_libc_message(ending))
    describe_exception(ending);
}

// Changes the kind of a handled fault that this thread has recorded.
void settle(EndingKind kind) {
  EndingRecord* record = ending_record();
  if (record == nullptr || observe(record->kind) != EndingKind::kHandledSignal ||
      record->tid != static_cast<uint32_t>(thread_id())) {
    return;
  }
  publish(record->kind, kind);
}

void record_as_cause(const Fault& fault) {
  on_probe_stack([&] { write(fault, EndingKind::kSignal); });
}

HPCDIAG_COLLECTOR kFaults{.fault_signal = record_fault};

}  // namespace

void record_fault(const CaughtSignal& caught) {
  const Fault fault = fault_of(caught);
  const bool in_handler = is_in_handler(fault.stack_pointer);
  // A handler restores the default action and returns, or raises the signal while it is blocked.
  const bool is_same = fault.number == handled.number && fault.instruction == handled.instruction &&
                       fault.stack_pointer == handled.stack_pointer;
  if (caught.fatal) {
    if (in_handler || is_same) settle(EndingKind::kSignal);
    Fault cause = in_handler || is_same ? handled : fault;
    if (!in_handler) cause.context = fault.context;
    cause.in_probe |= fault.in_probe;
    return record_as_cause(cause);
  }
  if (in_handler) return;
  if (is_same && fault.is_own && !handled.is_own) {  // passed on to an earlier handler
    handled.context = caught.handlers_context;
    return;
  }
  if (handled.number != 0) settle(EndingKind::kNone);
  // glibc's abort does not come back, even if the handler does.
  if (!has_handled_fault.exchange(true) || fault.number == SIGABRT)
    on_probe_stack([&] { write(fault, EndingKind::kHandledSignal); });
  handled = fault;
  handled.context = caught.handlers_context;
}

bool has_handled_a_fault() {
  return has_handled_fault;
}

bool blame_handled_fault() {
  const uintptr_t* on_job_stack = frame_on_job_stack();
  if (!is_in_handler(reinterpret_cast<uintptr_t>(on_job_stack ? on_job_stack : own_frame())))
    return false;
  settle(EndingKind::kSignal);
  record_as_cause(handled);
  return true;
}

}  // namespace hpcdiag::probe::crash
