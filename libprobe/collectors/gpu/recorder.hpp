// What the preloaded probe offers to the CUDA plug-in, which alone knows CUPTI's types. Times are
// CLOCK_MONOTONIC. Any thread may call any of these.
#pragma once

#include "libprobe/format/gpu.hpp"

namespace hpcdiag::probe::gpu {

struct StreamName {
  static constexpr uint32_t kNone = UINT32_MAX;
  uint32_t context = 0;
  uint32_t id = kNone;
};

enum class CallEffect : uint8_t {
  kNone,
  kLaunch,  // of a kernel or a graph
  kPoll,    // asks whether work is done
  kAllocate,
  kAllocateManaged,
  kFailToAllocate,  // the device had no room
  kFree,
  kUpload,  // a copy to the device, if `handle` proves to be the host's memory
  kDownload,
  kCopy,  // either, as the addresses show
  kMakeStream,
  kDestroyStream,
  kMakeEvent,
  kDestroyEvent,
};

// A call of the runtime or the driver that the calling thread has just finished.
struct ApiCall {
  const char* function;  // a constant
  uint64_t start_ns;
  uint64_t end_ns;
  uint32_t correlation;
  uint32_t inner_correlation = 0;  // of the driver call inside it, where that has its own
  CallEffect effect = CallEffect::kNone;
  const void* context = nullptr;
  uint64_t handle = 0;  // what it made, freed or copied
  uint64_t bytes = 0;
  uint64_t destination = 0;
};

struct Work {
  format::GpuOperationRecord shape;  // its `device` is the device's number
  const char* name;
  StreamName stream;
  format::GpuWorkRecord instance;
};

struct Recorder {
  uint32_t size = sizeof(Recorder);
  // Zeroed, never freed, and not blamed on the job. Null when memory has run out.
  void* (*allocate)(size_t bytes);

  // Has `release` called when the job's own profiler starts. False if it already has.
  bool (*claim_cupti)(void (*release)());
  void (*attached)(uint32_t api_version);
  void (*stopped)(const char* reason);
  // The job gives the GPU something to do. False if this process is not recorded. `last_flush` is
  // called if it ends by _exit, perhaps from a signal handler.
  bool (*begin_use)(void (*last_flush)());
  void (*migrations_unseen)();

  void (*call)(const ApiCall& call);
  void (*context_destroyed)(const void* context);

  void (*device)(const format::GpuDeviceRecord& device, const char* name);
  void (*context)(uint32_t context, uint32_t device_number);
  void (*stream)(StreamName stream, format::StreamKind kind);
  void (*work)(const Work& work);
  // `device_number` is kNoIndex for the host's.
  void (*faults)(uint32_t device_number, uint64_t count, uint64_t total_ns);
  void (*sync)(const format::GpuSyncRecord& sync, StreamName stream);
  void (*range)(const char* name, uint64_t start_ns, uint64_t end_ns, uint32_t thread);
  void (*range_lost)();
  void (*dropped)(uint64_t records);
  // Brings the devices' totals up to date.
  void (*settle)(bool last_time);
};

inline constexpr const char* kRecorderSymbol = "hpcdiag_gpu_recorder";

}  // namespace hpcdiag::probe::gpu

// Null outside hpcdiag.
extern "C" const hpcdiag::probe::gpu::Recorder* hpcdiag_gpu_recorder();
