// The runtime's functions: the second half of simulated_runtime.cpp.
using namespace simulated;

#define CALL(runtime, driver, ...)              \
  Call call(CUPTI_RUNTIME_TRACE_CBID_##runtime, \
            CUPTI_DRIVER_TRACE_CBID_##driver __VA_OPT__(, ) __VA_ARGS__)
#define CALL_WITH(runtime, driver, ...)           \
  const runtime##_params parameters{__VA_ARGS__}; \
  CALL(runtime, driver, &parameters)

extern "C" {

void** __cudaRegisterFatBinary(void* binary) {
  return static_cast<void**>(binary);
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}

void __cudaRegisterFunction(void**, const char* launcher, char*, const char* name, ...) {
  gpu().kernel_names.emplace_back(launcher, name);
}

cudaError_t __cudaGetKernel(const char** kernel, const void* launcher) {
  for (const auto& [known, name] : gpu().kernel_names) {
    if (known == launcher) *kernel = name;
  }
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  gpu().configured = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  *grid = gpu().configured.grid;
  *block = gpu().configured.block;
  *shared = gpu().configured.shared_bytes;
  *stream = gpu().configured.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const char* name, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  const bool migrates = take_managed_from_host();
  CALL(__cudaLaunchKernel_v13000, cuLaunchKernel);
  Launch launch{grid, block, shared, stream, name, *static_cast<uint64_t*>(arguments[0])};
  wait_until(now_ns() + kLaunchNs);
  if (migrates) {
    const uint64_t start_ns = earliest_start(stream_of(stream));
    launch.length_ns += migrate(true, start_ns) - start_ns;
  }
  if (gpu().capturing) {
    gpu().graph.push_back(launch);
  } else {
    run_kernel(launch, stream_of(stream), 0);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  CALL(cudaStreamBeginCapture_v10000, cuStreamBeginCapture_v2);
  gpu().capturing = true;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t*) {
  CALL(cudaStreamEndCapture_v10000, cuStreamEndCapture);
  gpu().capturing = false;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t*, cudaGraph_t, unsigned long long) {
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t stream) {
  CALL(cudaGraphLaunch_v10000, cuGraphLaunch);
  for (const Launch& launch : gpu().graph) run_kernel(launch, stream_of(stream), 1);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  CALL_WITH(cudaMalloc_v3020, cuMemAlloc_v2, memory, bytes);
  if (bytes > kDeviceBytes) return call.result = cudaErrorMemoryAllocation;
  *memory = reinterpret_cast<void*>(gpu().next_address);
  gpu().next_address += bytes;
  wait_until(now_ns() + bytes / kAllocatedBytesPerNs);
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void** memory, size_t bytes, unsigned flags) {
  CALL_WITH(cudaMallocManaged_v6000, cuMemAllocManaged, memory, bytes, flags);
  *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  gpu().managed = {static_cast<char*>(*memory), bytes};
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  CALL_WITH(cudaFree_v3020, cuMemFree_v2, memory);
  if (memory != nullptr) wait_until(all_done_ns(false));
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned flags) {
  CALL_WITH(cudaHostAlloc_v3020, cuMemHostAlloc, memory, bytes, flags);
  *memory = std::calloc(bytes, 1);
  gpu().pinned.emplace_back(static_cast<const char*>(*memory), bytes);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return cudaHostAlloc(memory, bytes, 0);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  CALL_WITH(cudaMemcpy_v3020, cuMemcpy, to, from, bytes, kind);
  copy(to, from, bytes, stream_of(nullptr), false);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  CALL_WITH(cudaMemcpyAsync_v3020, cuMemcpyAsync, to, from, bytes, kind, stream);
  copy(to, from, bytes, stream_of(stream), true);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int, size_t bytes, cudaStream_t stream) {
  CALL(cudaMemsetAsync_v3020, cuMemsetD8Async);
  CUpti_ActivityMemset4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMSET;
  record.bytes = bytes;
  record.memoryKind = kind_of(memory);
  run(record, stream_of(stream), 0);
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  CALL_WITH(cudaStreamCreate_v3020, cuStreamCreate, stream);
  return make_stream(stream, true);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  CALL_WITH(cudaStreamCreateWithFlags_v5000, cuStreamCreate, stream, flags);
  return make_stream(stream, flags != cudaStreamNonBlocking);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  CALL_WITH(cudaStreamDestroy_v5050, cuStreamDestroy_v2, stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  CALL(cudaStreamSynchronize_v3020, cuStreamSynchronize);
  const Stream& stream = stream_of(handle);
  synchronize(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, stream.ready_ns, &stream,
              nullptr);
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  CALL(cudaStreamQuery_v3020, cuStreamQuery);
  const Stream& stream = stream_of(handle);
  const bool done = stream.ready_ns <= now_ns();
  synchronize(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, 0, &stream, nullptr,
              done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
  return call.result = done ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
  CALL(cudaStreamWaitEvent_v3020, cuStreamWaitEvent);
  Stream& stream = stream_of(handle);
  const auto* awaited = reinterpret_cast<Event*>(event);
  stream.ready_ns = std::max(stream.ready_ns, awaited->ready_ns);
  synchronize(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, 0, &stream, awaited);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  CALL_WITH(cudaEventCreateWithFlags_v3020, cuEventCreate, event, flags);
  *event = reinterpret_cast<cudaEvent_t>(&gpu().events.emplace_back());
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  CALL_WITH(cudaEventDestroy_v3020, cuEventDestroy_v2, event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  CALL(cudaEventRecord_v3020, cuEventRecord);
  *reinterpret_cast<Event*>(event) = {++gpu().recordings, stream_of(stream).ready_ns};
  CUpti_ActivityCudaEvent2 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT;
  record.correlationId = gpu().correlation;
  record.contextId = kContextId;
  record.streamId = stream_of(stream).id;
  record.cudaEventSyncId = gpu().recordings;
  emit(record);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  CALL(cudaEventSynchronize_v3020, cuEventSynchronize);
  const auto* awaited = reinterpret_cast<Event*>(event);
  synchronize(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, awaited->ready_ns, nullptr,
              awaited);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  CALL(cudaDeviceSynchronize_v3020, cuCtxSynchronize);
  synchronize(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, all_done_ns(false), nullptr,
              nullptr);
  if (fault("fatal")) {
    CUpti_StateData failure{};
    failure.notification.result = CUPTI_ERROR_OUT_OF_MEMORY;
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &failure);
  }
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  CALL(cudaDeviceReset_v3020, cuDevicePrimaryCtxReset_v2);
  CUpti_ResourceData destroyed{};
  destroyed.context = reinterpret_cast<CUcontext>(&gpu());
  call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &destroyed);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  gpu().device = device;
  make_context();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value =
      attribute == cudaDevAttrMultiProcessorCount ? kMultiprocessors : kThreadsPerMultiprocessor;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  if (!gpu().has_context) make_context();
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t) {
  return "no error";
}

}  // extern "C"
