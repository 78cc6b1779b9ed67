// Calls of the runtime and the driver, as CUPTI reports them on the thread that makes them.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string_view>

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/gpu/cuda/plugin.hpp"

namespace hpcdiag::probe::cuda {
namespace {

using gpu::ApiCall;
using gpu::CallEffect;
using Reader = void (*)(const void* parameters, ApiCall& call);

constexpr CUpti_CallbackId kCallbackIds = 2048;

// Calls that give the GPU work, can wait for it, or make something. The many that only ask, such
// as cudaGetDevice, get no callback and so cost nothing.
constexpr auto kWatchedWords = std::to_array<std::string_view>(
    {"Launch",       "Memcpy",       "Memset",           "Synchronize",  "Malloc",
     "Alloc",        "Free",         "Prefetch",         "HostRegister", "HostUnregister",
     "MemCreate",    "MemRelease",   "EventRecord",      "WaitEvent",    "StreamQuery",
     "EventQuery",   "StreamCreate", "StreamDestroy",    "EventCreate",  "EventDestroy",
     "BeginCapture", "EndCapture",   "GraphInstantiate", "DeviceReset"});
constexpr auto kUnwatchedWords = std::to_array<std::string_view>({"Node", "Get", "Allocation"});

template <class Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

// All that make something write its handle through their first parameter, and all that free
// something take it as their first.
void read_made(const void* parameters, ApiCall& call) {
  const auto* handle = as<const uint64_t*>(parameters);
  call.handle = handle == nullptr ? 0 : *handle;
}

void read_freed(const void* parameters, ApiCall& call) {
  call.handle = as<uint64_t>(parameters);
}

void read_allocation(const void* parameters, ApiCall& call) {
  constexpr size_t kSize = offsetof(cudaMalloc_v3020_params, size);
  static_assert(offsetof(cudaMallocManaged_v6000_params, size) == kSize &&
                offsetof(cudaMallocAsync_v11020_params, size) == kSize &&
                offsetof(cudaMallocFromPoolAsync_v11020_params, size) == kSize &&
                offsetof(cuMemAlloc_v2_params, bytesize) == kSize &&
                offsetof(cuMemAllocManaged_params, bytesize) == kSize &&
                offsetof(cuMemAllocAsync_params, bytesize) == kSize &&
                offsetof(cuMemAllocFromPoolAsync_params, bytesize) == kSize &&
                offsetof(cuMemCreate_params, size) == kSize);
  read_made(parameters, call);
  call.bytes = as<cudaMalloc_v3020_params>(parameters).size;
}

void read_pitched(const void* parameters, ApiCall& call) {
  static_assert(offsetof(cudaMallocPitch_v3020_params, height) ==
                offsetof(cuMemAllocPitch_v2_params, Height));
  const auto& pitched = as<cudaMallocPitch_v3020_params>(parameters);
  read_made(parameters, call);
  call.bytes = pitched.pitch == nullptr ? 0 : *pitched.pitch * pitched.height;
}

void read_volume(const void* parameters, ApiCall& call) {
  const auto& volume = as<cudaMalloc3D_v3020_params>(parameters);
  if (volume.pitchedDevPtr == nullptr) return;
  read_made(parameters, call);
  call.bytes = volume.pitchedDevPtr->pitch * volume.extent.height * volume.extent.depth;
}

void read_copy(const void* parameters, ApiCall& call) {
  static_assert(
      offsetof(cudaMemcpy_v3020_params, count) == offsetof(cuMemcpyHtoD_v2_params, ByteCount) &&
      offsetof(cudaMemcpy_v3020_params, count) == offsetof(cuMemcpyDtoH_v2_params, ByteCount) &&
      offsetof(cudaMemcpy_v3020_params, count) == offsetof(cuMemcpy_params, ByteCount));
  const auto& copy = as<cuMemcpy_params>(parameters);
  call.destination = copy.dst;
  call.handle = copy.src;
  call.bytes = copy.ByteCount;
}

void read_runtime_copy(const void* parameters, ApiCall& call) {
  static_assert(offsetof(cudaMemcpy_v3020_params, kind) ==
                offsetof(cudaMemcpyAsync_v3020_params, kind));
  const cudaMemcpyKind kind = as<cudaMemcpy_v3020_params>(parameters).kind;
  if (kind == cudaMemcpyHostToDevice) call.effect = CallEffect::kUpload;
  if (kind == cudaMemcpyDeviceToHost) call.effect = CallEffect::kDownload;
  if (call.effect != CallEffect::kCopy || kind == cudaMemcpyDefault) read_copy(parameters, call);
}

struct Meaning {
  std::string_view name;  // without a version or _ptsz; a final * stands for anything
  CallEffect effect;
  Reader read = nullptr;
};

// The driver's first forms of cuMemAlloc and cuMemFree take 32-bit addresses, hence the _v2.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"cudaMalloc", CallEffect::kAllocate, read_allocation},
    {"cudaMallocManaged", CallEffect::kAllocateManaged, read_allocation},
    {"cudaMallocAsync", CallEffect::kAllocate, read_allocation},
    {"cudaMallocFromPoolAsync", CallEffect::kAllocate, read_allocation},
    {"cudaMallocPitch", CallEffect::kAllocate, read_pitched},
    {"cudaMalloc3D", CallEffect::kAllocate, read_volume},
    {"cuMemAlloc_v2", CallEffect::kAllocate, read_allocation},
    {"cuMemAllocManaged", CallEffect::kAllocateManaged, read_allocation},
    {"cuMemAllocAsync", CallEffect::kAllocate, read_allocation},
    {"cuMemAllocFromPoolAsync", CallEffect::kAllocate, read_allocation},
    {"cuMemCreate", CallEffect::kAllocate, read_allocation},
    {"cuMemAllocPitch_v2", CallEffect::kAllocate, read_pitched},
    {"cudaFree", CallEffect::kFree, read_freed},
    {"cudaFreeAsync", CallEffect::kFree, read_freed},
    {"cuMemFree_v2", CallEffect::kFree, read_freed},
    {"cuMemFreeAsync", CallEffect::kFree, read_freed},
    {"cuMemRelease", CallEffect::kFree, read_freed},
    {"cudaMemcpy", CallEffect::kCopy, read_runtime_copy},
    {"cudaMemcpyAsync", CallEffect::kCopy, read_runtime_copy},
    {"cuMemcpy", CallEffect::kCopy, read_copy},
    {"cuMemcpyAsync", CallEffect::kCopy, read_copy},
    {"cuMemcpyHtoD_v2", CallEffect::kUpload, read_copy},
    {"cuMemcpyHtoDAsync_v2", CallEffect::kUpload, read_copy},
    {"cuMemcpyDtoH_v2", CallEffect::kDownload, read_copy},
    {"cuMemcpyDtoHAsync_v2", CallEffect::kDownload, read_copy},
    {"cudaStreamCreate*", CallEffect::kMakeStream, read_made},
    {"cuStreamCreate", CallEffect::kMakeStream, read_made},
    {"cuStreamCreateWithPriority", CallEffect::kMakeStream, read_made},
    {"cuGreenCtxStreamCreate", CallEffect::kMakeStream, read_made},
    {"cudaStreamDestroy", CallEffect::kDestroyStream, read_freed},
    {"cuStreamDestroy*", CallEffect::kDestroyStream, read_freed},
    {"cudaEventCreate", CallEffect::kMakeEvent, read_made},
    {"cudaEventCreateWithFlags", CallEffect::kMakeEvent, read_made},
    {"cuEventCreate", CallEffect::kMakeEvent, read_made},
    {"cudaEventDestroy", CallEffect::kDestroyEvent, read_freed},
    {"cuEventDestroy*", CallEffect::kDestroyEvent, read_freed},
    {"cudaLaunchKernel*", CallEffect::kLaunch},
    {"cuLaunchKernel*", CallEffect::kLaunch},
    {"cudaLaunchCooperativeKernel", CallEffect::kLaunch},
    {"cuLaunchCooperativeKernel", CallEffect::kLaunch},
    {"cudaGraphLaunch", CallEffect::kLaunch},
    {"cuGraphLaunch", CallEffect::kLaunch},
    {"cudaStreamQuery", CallEffect::kPoll},
    {"cuStreamQuery", CallEffect::kPoll},
    {"cudaEventQuery", CallEffect::kPoll},
    {"cuEventQuery", CallEffect::kPoll},
});

struct Function {
  std::array<char, 48> name;
  Meaning meaning;
  int8_t opens_captures;  // 1, -1 or 0
  bool launches_kernel;
  bool resets_device;
  bool uses_gpu;  // MPI libraries make streams and events in jobs that never do
};

// The call that a thread is in. CUPTI also reports the driver calls that the runtime makes for it.
struct OpenCall {
  const Function* function;
  uint32_t correlation;
  uint32_t inner_correlation;
  uint64_t start_ns;
};

std::array<std::array<const Function*, kCallbackIds>, 2> functions{};
std::atomic<int> open_captures{0};
std::atomic<uint64_t> launches{0};
thread_local OpenCall open_call{};

const Function*& function_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return functions[domain == CUPTI_CB_DOMAIN_RUNTIME_API ? 1 : 0][id];
}

bool has(std::string_view name, std::string_view word) {
  return name.find(word) != std::string_view::npos;
}

template <class Words>
bool has_any(std::string_view name, const Words& words) {
  return std::any_of(words.begin(), words.end(), [name](auto word) { return has(name, word); });
}

std::string_view before(std::string_view name, std::string_view suffix) {
  return {name.data(), std::min(name.find(suffix), name.size())};
}

Meaning meaning_of(std::string_view name) {
  for (const Meaning& meaning : kMeanings) {
    const std::string_view stem = before(meaning.name, "*");
    if (stem == meaning.name ? name == stem : name.starts_with(stem)) return meaning;
  }
  return {{}, CallEffect::kNone};
}

bool allocates(const Function& function) {
  return function.meaning.effect == CallEffect::kAllocate ||
         function.meaning.effect == CallEffect::kAllocateManaged;
}

// CUDA 13 launches <<<...>>> through "__cudaLaunchKernel_v13000".
const Function* describe(CUpti_CallbackDomain domain, std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  auto* function = static_cast<Function*>(recorder->allocate(sizeof(Function)));
  if (function == nullptr) return nullptr;
  const std::string_view plain = before(name, "_");
  const std::string_view shown = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? before(name, "_v") : plain;
  std::copy_n(shown.begin(), std::min(shown.size(), function->name.size() - 1),
              function->name.begin());
  function->meaning =
      meaning_of(domain == CUPTI_CB_DOMAIN_RUNTIME_API ? plain : before(name, "_pt"));
  function->opens_captures =
      static_cast<int8_t>(int{has(name, "BeginCapture")} - int{has(name, "EndCapture")});
  function->launches_kernel =
      function->meaning.effect == CallEffect::kLaunch && !has(name, "Graph");
  function->resets_device = has(name, "DeviceReset");
  function->uses_gpu =
      has(name, "Launch") || has(name, "Memcpy") || has(name, "Memset") || allocates(*function);
  return function;
}

void enter(CUpti_CallbackDomain domain, const Function& function, uint32_t correlation) {
  OpenCall& open = open_call;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && open.function != nullptr) {
    // A kernel's correlation id is the driver call's, which is usually the runtime call's too.
    if (correlation != open.correlation) open.inner_correlation = correlation;
    return;
  }
  if (function.uses_gpu) begin_use();
  if (function.resets_device) flush_before_reset();
  open = {&function, correlation, 0, clock_ns()};
}

void leave(const Function& function, const CUpti_CallbackData& data) {
  OpenCall& open = open_call;
  if (open.function != &function) return;
  ApiCall call{function.name.data(), open.start_ns, clock_ns(), open.correlation,
               open.inner_correlation};
  open.function = nullptr;
  const auto* result = static_cast<const int*>(data.functionReturnValue);
  const bool succeeded = result != nullptr && *result == 0;
  // While a graph is being captured, calls only describe work and memory.
  const bool capturing = open_captures.load(std::memory_order_relaxed) > 0;
  const bool described =
      capturing && has(call.function, "Async") && function.meaning.effect != CallEffect::kFree;
  if ((succeeded && !described) || function.meaning.effect == CallEffect::kPoll) {
    call.effect = function.meaning.effect;
    call.context = data.context;
    if (function.meaning.read != nullptr && data.functionParams != nullptr) {
      function.meaning.read(data.functionParams, call);
    }
  }
  static_assert(int{cudaErrorMemoryAllocation} == int{CUDA_ERROR_OUT_OF_MEMORY});
  if (result != nullptr && *result == CUDA_ERROR_OUT_OF_MEMORY && allocates(function)) {
    call.effect = CallEffect::kFailToAllocate;
    if (function.meaning.read == read_allocation && data.functionParams != nullptr) {
      call.bytes = as<cudaMalloc_v3020_params>(data.functionParams).size;
    }
  }
  if (succeeded && function.launches_kernel && !capturing) {
    launches.fetch_add(1, std::memory_order_relaxed);
  }
  // Stream capture ends even if the call that ends it fails.
  if (function.opens_captures > 0 ? succeeded : function.opens_captures < 0 && capturing) {
    open_captures += function.opens_captures;
  }
  recorder->call(call);
  if (call.effect == CallEffect::kAllocateManaged) trace_migrations();
}

}  // namespace

CUptiResult enable_api_callbacks(CUpti_SubscriberHandle subscriber) {
  CUptiResult result = CUPTI_ERROR_NOT_COMPATIBLE;
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (CUpti_CallbackId id = 1; id < kCallbackIds; ++id) {
      const char* name = nullptr;
      if (cupti.GetCallbackName(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      if (!has_any(name, kWatchedWords) || has_any(name, kUnwatchedWords)) continue;
      function_of(domain, id) = describe(domain, name);
      // Some names are of functions that are gone, so one success is enough.
      const CUptiResult enabled = cupti.EnableCallback(1, subscriber, domain, id);
      if (result != CUPTI_SUCCESS) result = enabled;
    }
  }
  return result;
}

void on_api_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const Function* function = id < kCallbackIds ? function_of(domain, id) : nullptr;
  if (function == nullptr) return;
  const int job_errno = errno;
  if (data.callbackSite == CUPTI_API_ENTER) {
    enter(domain, *function, data.correlationId);
  } else {
    leave(*function, data);
  }
  errno = job_errno;
}

uint64_t kernels_launched() {
  return launches;
}

}  // namespace hpcdiag::probe::cuda
