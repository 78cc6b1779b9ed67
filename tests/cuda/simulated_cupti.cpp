#include "simulated_cupti.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

namespace simulated {
namespace {

constexpr size_t kRecordsPerDelivery = 4096;
constexpr size_t kDroppedByFault = 7;
constexpr uint64_t kClockReadingNs = 50;
constexpr uint64_t kSecondNs = 1'000'000'000;

struct Pending {
  uint64_t ready_ns;
  size_t bytes;
  std::array<uint8_t, 256> record;
};

struct Buffer {
  uint8_t* memory = nullptr;
  size_t room = 0;
  size_t most_records = 0;
};

struct State {
  std::recursive_mutex mutex;
  std::vector<Pending> pending;
  size_t emitted = 0;
  size_t dropped = 0;
  std::bitset<128> kinds;
  std::array<std::bitset<2048>, CUPTI_CB_DOMAIN_SIZE> callbacks;
  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  CUpti_TimestampCallbackFunc clock = nullptr;
  std::optional<uint64_t> clock_offset_ns;  // measured again for each client
  CUpti_ActivityThreadIdType thread_ids = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  std::vector<Buffer> held;  // until a forced flush
};

// Never destroyed, since it is used at exit.
State& state() {
  static auto* const kState = new State;
  return *kState;
}

template <class Function>
Function real(Function /*ours*/, const char* name) {
  static void* const kLibrary = dlopen(HPCDIAG_BUILT_CUPTI, RTLD_LAZY | RTLD_DEEPBIND);
  return reinterpret_cast<Function>(dlsym(kLibrary, name));
}

// 0 while time is real.
std::atomic<uint64_t>& virtual_ns() {
  static const char* const kStart = std::getenv("SIMULATED_CLOCK");
  static std::atomic<uint64_t> time_ns{kStart == nullptr ? 0 : std::strtoull(kStart, nullptr, 10)};
  return time_ns;
}

bool has_virtual_clock() {
  thread_local const bool kIsMain = gettid() == getpid();
  return kIsMain && virtual_ns() != 0;
}

uint64_t time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecondNs + time.tv_nsec;
}

void describe_devices() {
  for (uint32_t id = 0; id <= kDevices; ++id) {
    CUpti_ActivityDevice5 device{};
    device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
    device.id = id % kDevices;
    device.isCudaVisible = id < kDevices ? 1 : 0;
    device.name = id < kDevices ? "Simulated GPU" : "Hidden GPU";
    std::memset(&device.uuid, static_cast<int>(0xa0 + id), sizeof device.uuid);
    device.globalMemorySize = kDeviceBytes;
    device.computeCapabilityMajor = 8;
    device.numMultiprocessors = kMultiprocessors;
    device.numThreadsPerWarp = 32;
    device.maxWarpsPerMultiprocessor = kThreadsPerMultiprocessor / 32;
    device.maxBlocksPerMultiprocessor = 32;
    device.maxRegistersPerMultiprocessor = 65536;
    device.maxSharedMemoryPerMultiprocessor = 167936;
    device.numMemcpyEngines = 3;
    emit(device);
  }
}

Buffer request_buffer() {
  Buffer buffer;
  state().request(&buffer.memory, &buffer.room, &buffer.most_records);
  // As CUPTI before 12.9 does when a request is declined.
  if (buffer.memory == nullptr || reinterpret_cast<uintptr_t>(buffer.memory) % 8 != 0) std::abort();
  return buffer;
}

// As when each of many threads has a buffer with unfinished work in it.
void hold_buffers(size_t count, bool without_memory) {
  const std::lock_guard lock(state().mutex);
  state().held.reserve(count);
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit limit{without_memory ? 0 : usual.rlim_cur, usual.rlim_max};
  setrlimit(RLIMIT_AS, &limit);
  while (state().held.size() < count) state().held.push_back(request_buffer());
  setrlimit(RLIMIT_AS, &usual);
}

// Newest first, since CUPTI promises no order.
void deliver(bool forced) {
  State& all = state();
  const std::lock_guard lock(all.mutex);
  if (!forced && !all.held.empty()) return;
  for (const Buffer& each : std::exchange(all.held, {})) {
    all.complete(nullptr, 0, each.memory, each.room, 0);
  }
  const uint64_t now = now_ns();
  std::vector<Pending> due;
  std::erase_if(all.pending, [&](const Pending& each) {
    return (forced || each.ready_ns <= now) && (due.push_back(each), true);
  });
  while (!due.empty()) {
    const auto [buffer, room, most_records] = request_buffer();
    size_t used = 0;
    for (size_t left = most_records == 0 ? room : most_records;
         left != 0 && !due.empty() && used + due.back().bytes <= room; --left, due.pop_back()) {
      std::memcpy(buffer + used, due.back().record.data(), due.back().bytes);
      auto* kernel = reinterpret_cast<KernelRecord*>(buffer + used);
      if (kernel->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && due.back().ready_ns > now) {
        kernel->start = kernel->end = CUPTI_TIMESTAMP_UNKNOWN;
      }
      used += due.back().bytes;
    }
    all.complete(nullptr, 0, buffer, room, used);
  }
}

thread_local std::vector<uint32_t> open_ranges;

void emit_marker(CUpti_ActivityFlag flag, const char* name) {
  CUpti_ActivityMarker2 marker{};
  marker.kind = CUPTI_ACTIVITY_KIND_MARKER;
  marker.flags = flag;
  marker.timestamp = stamp(now_ns());
  marker.id = open_ranges.back();
  marker.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  marker.objectId.pt = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(gettid())};
  marker.name = name;
  emit(marker);
}

int push_range(const char* name) {
  static uint32_t ids = 0;
  open_ranges.push_back(++ids);
  emit_marker(CUPTI_ACTIVITY_FLAG_MARKER_START, name);
  return 0;
}

int pop_range() {
  emit_marker(CUPTI_ACTIVITY_FLAG_MARKER_END, nullptr);
  open_ranges.pop_back();
  return 0;
}

}  // namespace

bool fault(std::string_view name) {
  static const char* const kFault = std::getenv("SIMULATED_FAULT");
  return kFault != nullptr && name == kFault;
}

uint64_t now_ns() {
  return virtual_ns() != 0 ? virtual_ns().load() : time_on(CLOCK_MONOTONIC);
}

bool skip_to(uint64_t time_ns) {
  if (!has_virtual_clock()) return false;
  virtual_ns() = std::max(virtual_ns().load(), time_ns);
  return true;
}

uint64_t stamp(uint64_t time_ns) {
  State& all = state();
  if (!all.clock_offset_ns) {
    const uint64_t offset =
        (all.clock != nullptr ? all.clock() : time_on(CLOCK_REALTIME)) - now_ns();
    all.clock_offset_ns = std::llabs(static_cast<int64_t>(offset)) < 1'000'000'000 ? 0 : offset;
  }
  return time_ns + all.clock_offset_ns.value_or(0);
}

void start_driver() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (void* library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW)) {
    reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }
  if (!fault("late-start")) describe_devices();
  if (fault("dropped")) state().dropped = kDroppedByFault;
  if (fault("many-buffers")) hold_buffers(300, false);
  if (fault("no-memory")) hold_buffers(40, true);
}

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const State& all = state();
  if (all.subscriber != nullptr && all.callbacks.at(domain)[id]) {
    all.subscriber(nullptr, domain, id, data);
  }
}

void emit(const void* record, size_t bytes, uint64_t ready_ns) {
  State& all = state();
  if (!all.kinds[static_cast<const CUpti_Activity*>(record)->kind] || fault("records-taken"))
    return;
  const std::lock_guard lock(all.mutex);
  all.pending.push_back({ready_ns, bytes, {}});
  std::memcpy(all.pending.back().record.data(), record, bytes);
  if (++all.emitted % kRecordsPerDelivery == 0) deliver(false);
}

}  // namespace simulated

using simulated::fault;
using simulated::real;
using simulated::state;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  using namespace simulated;
  static const auto kNext = reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, __func__));
  if (clock != CLOCK_MONOTONIC || !has_virtual_clock()) return kNext(clock, time);
  const uint64_t now = virtual_ns() += kClockReadingNs;
  *time = {static_cast<time_t>(now / kSecondNs), static_cast<long>(now % kSecondNs)};
  return 0;
}

int nanosleep(const timespec* length, timespec* left) {
  using namespace simulated;
  static const auto kNext = reinterpret_cast<decltype(&nanosleep)>(dlsym(RTLD_NEXT, __func__));
  return skip_to(now_ns() + length->tv_sec * kSecondNs + length->tv_nsec) ? 0 : kNext(length, left);
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = fault("future-version") ? CUPTI_API_VERSION + 10000 : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
  return real(cuptiGetResultString, __func__)(result, name);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  return real(cuptiGetCallbackName, __func__)(domain, id, name);
}

CUptiResult cuptiGetTimestamp(uint64_t* time_ns) {
  return real(cuptiGetTimestamp, __func__)(time_ns);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t bytes, CUpti_Activity** record) {
  static const auto kReal = real(cuptiActivityGetNextRecord, __func__);
  return kReal(buffer, bytes, record);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback,
                           void* /*user*/) {
  if (fault("other-profiler") || state().subscriber != nullptr) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  state().subscriber = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  state().subscriber = nullptr;
  state().callbacks = {};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  state().callbacks.at(domain)[id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  if (state().kinds.any()) return CUPTI_ERROR_NOT_SUPPORTED;
  state().thread_ids = type;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  *type = state().thread_ids;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t /*enable*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (fault("own-clock") || state().kinds.any()) return CUPTI_ERROR_UNKNOWN;
  state().clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state().clock_offset_ns.reset();
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) std::abort();  // it would serialize the job's kernels
  state().kinds[kind] = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/, uint32_t /*count*/) {
  return fault("no-migrations") ? CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  state().kinds[kind] = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE) simulated::describe_devices();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  while (fault("stuck-flush") && flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) pause();
  simulated::deliver(flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  *dropped = std::exchange(state().dropped, 0);
  return CUPTI_SUCCESS;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(simulated::push_range);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(simulated::pop_range);
  return 1;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
