// CUPTI's side of the simulated GPU. Its records are hand-built from the structs in CUPTI's
// headers, and walked by the real library. It shows that the collector handles what the headers
// describe, not that a driver behaves so.
#pragma once

#include <cupti.h>

#include <string_view>

namespace simulated {

// The real library steps through a buffer by the sizes of its own version's records.
#if CUPTI_API_VERSION >= 130100
using KernelRecord = CUpti_ActivityKernel11;
using ContextRecord = CUpti_ActivityContext4;
#else
using KernelRecord = CUpti_ActivityKernel10;
using ContextRecord = CUpti_ActivityContext3;
#endif

inline constexpr int kDevices = 2;
inline constexpr uint64_t kDeviceBytes = uint64_t{40} << 30;
inline constexpr uint32_t kMultiprocessors = 108;
inline constexpr uint32_t kThreadsPerMultiprocessor = 2048;

// Whether SIMULATED_FAULT has this value.
bool fault(std::string_view name);

uint64_t now_ns();
// With SIMULATED_CLOCK set, the main thread's CLOCK_MONOTONIC starts at that value and moves only
// when it is read or waited for, so that a busy machine changes nothing. False without it.
bool skip_to(uint64_t time_ns);
// From CLOCK_MONOTONIC to the clock that CUPTI was told to use.
uint64_t stamp(uint64_t time_ns);

// As the driver's start does: loads the injected library, then describes the devices.
void start_driver();

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

// The record is complete, and can be delivered, at `ready_ns`.
void emit(const void* record, size_t bytes, uint64_t ready_ns);

template <class Record>
void emit(const Record& record, uint64_t ready_ns = 0) {
  emit(&record, sizeof record, ready_ns);
}

}  // namespace simulated
