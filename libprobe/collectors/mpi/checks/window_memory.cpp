// Notices that a window's memory goes before the window does (MPI 4.1, 12.2.5).
#include "libprobe/collectors/mpi/checks/window_checks.hpp"
#include "libprobe/process/collector.hpp"

extern "C" void* __libc_stack_end;

namespace hpcdiag::probe::mpi::windows {
namespace {

// The kernel maps nothing else this near to the top of the main thread's stack. A thread's stack is
// not judged, since a user-level thread's may lie anywhere in the heap.
constexpr uintptr_t kMainStackBytes = uintptr_t{120} << 20;

bool is_in_main_stack(uintptr_t address) {
  return reinterpret_cast<uintptr_t>(__libc_stack_end) - address < kMainStackBytes;
}

// For the call or the `free` that this thread is in.
void record_loss(Window& window, WindowFault kind, uint32_t site) {
  window.memory.is_gone = true;
  record_fault({.check = format::MpiCheck::kOneSided,
                .kind = static_cast<uint16_t>(kind),
                .site = window.record->site,
                .other_site = site,
                .now = Fault::Now::kInOther,
                .values = {format::kNoPeer, static_cast<int64_t>(window.record->identity)}});
}

HPCDIAG_COLLECTOR kWindowMemory{
    .job_frees = [](uintptr_t address) { before_memory_is_freed(address, kNoSite); }};

}  // namespace

Window::Memory memory_of_new_window(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  Window::Memory memory;
  memory.is_mpis = spec.new_base != kAbsent;
  memory.is_shared = std::string_view(spec.name) == "MPI_Win_allocate_shared";
  if (spec.size == kAbsent || address_sized(arguments, spec.size) <= 0) return memory;
  memory.base =
      memory.is_mpis ? *arguments.address<uintptr_t>(spec.new_base) : arguments.buffer(spec.base);
  if (is_in_main_stack(call.frame) && is_in_main_stack(memory.base) && memory.base >= call.frame)
    memory.frame = call.frame;
  return memory;
}

void check_memory(const CheckedCall& call, Window& window) {
  Window::Memory& memory = window.memory;
  if (memory.frame != 0 && !memory.is_gone && memory.base < call.frame &&
      is_in_main_stack(call.frame)) {
    record_loss(window, WindowFault::kMemoryOutOfScope, call.site);
  }
  const Action action = call.arguments.spec.action;
  if (memory.is_gone && !memory.is_mpis &&
      (action == Action::kFence || action == Action::kExpose || action == Action::kAwaitOrigins)) {
    Fault fault = fault_of(call, WindowFault::kExposedWithoutMemory, window.record->site);
    fault.values[1] = static_cast<int64_t>(window.record->identity);
    record_fault(fault);
  }
}

void before_memory_is_freed(uintptr_t address, uint32_t site) {
  if (address == 0) return;
  for (Window* window : all()) {
    // MPI_Finalize may free the memory of windows that are left.
    if (observe(window->memory.base) != address || window->memory.is_gone ||
        observe(mpi_record().state) != format::MpiState::kRunning) {
      continue;
    }
    record_loss(*window,
                window->memory.is_mpis ? WindowFault::kFreedMpisMemory : WindowFault::kMemoryFreed,
                site);
  }
}

}  // namespace hpcdiag::probe::mpi::windows
