// The parts of the check of one-sided communication, as they see each other.
#pragma once

#include "libprobe/collectors/mpi/checks/faults.hpp"
#include "libprobe/collectors/mpi/checks/windows.hpp"

namespace hpcdiag::probe::mpi::windows {

using format::MpiWindowRecord;
using format::WindowFault;

inline constexpr uint32_t kNoSite = Window::kNoSite;
inline constexpr int kAllTargets = -1;

// windows.cpp

// Every window that there has been room for, live or freed. Safe on any thread, with no lock.
std::span<Window* const> all();
// With the call's target, if it has one, as its first value.
Fault fault_of(const CheckedCall& call, WindowFault kind, uint32_t other_site = kNoSite);

// window_epochs.cpp

enum class Assertion { kNoPrecede, kNoSucceed, kNoPut };
bool asserts(Arguments arguments, Assertion assertion);

// For any call on the window. Its target, if it has one, is a rank of the window.
void follow_epochs(const CheckedCall& call, Window& window);
void follow_epochs_after(const CheckedCall& call, Window& window);
void forget_epochs(Window& window);
void forget_groups();
// The call that opened an epoch that is still open, or an access that no fence has completed.
uint32_t open_epoch(const Window& window);

// window_bounds.cpp

// Checks an access's datatypes, and records how far it reaches.
void check_access(const CheckedCall& call, Window& window, CheckedAccess& checked);
void record_attachment(const CheckedCall& call, Window& window);

// window_memory.cpp

Window::Memory memory_of_new_window(const CheckedCall& call);
void check_memory(const CheckedCall& call, Window& window);
// `site` is that of an MPI_Free_mem, or kNoSite.
void before_memory_is_freed(uintptr_t address, uint32_t site);

// window_conflicts.cpp, under --verify

// For every call of the job. `window` is null unless the call is on one.
void watch_before(const CheckedCall& call, Window* window);
void watch_after(const CheckedCall& call, Window& window);
void watch_new(const Window& window);

}  // namespace hpcdiag::probe::mpi::windows
