// The driver loads this library while it starts, where no CUDA call may be made, and none is.
#include "libprobe/cuda/plugin.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "libprobe/core/clock.hpp"
#include "libprobe/core/system.hpp"

namespace hpcdiag::probe::cuda {

const gpu::Recorder* recorder = nullptr;

namespace {

constexpr timespec kFlushInterval{0, 250'000'000};
constexpr time_t kSecondsToWaitAtExit = 5;

// Never CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time. Host calls come from
// callbacks, which can take a stack, so their activity records would only cost time.
constexpr std::array kEssentialKinds = {
    CUPTI_ACTIVITY_KIND_DEVICE,         CUPTI_ACTIVITY_KIND_CONTEXT,
    CUPTI_ACTIVITY_KIND_STREAM,         CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,         CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION};

pid_t attached_process = 0;
std::atomic<bool> in_use{false};
std::atomic<bool> failed{false};
pthread_mutex_t flush_mutex = PTHREAD_MUTEX_INITIALIZER;
bool exiting = false;

const gpu::Recorder* find_recorder() {
  using Getter = decltype(&hpcdiag_gpu_recorder);
  const auto get = reinterpret_cast<Getter>(dlsym(RTLD_DEFAULT, gpu::kRecorderSymbol));
  if (get == nullptr) dlerror();
  const gpu::Recorder* found = get == nullptr ? nullptr : get();
  return found != nullptr && found->size == sizeof(gpu::Recorder) ? found : nullptr;
}

void fail(const char* what, CUptiResult result, const char* remedy) {
  Reason reason{};
  std::snprintf(reason.data(), reason.size(), "%s (%s); %s", what, result_name(result), remedy);
  failed = true;
  recorder->stopped(reason.data());
}

void fail_to_start(CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    fail("another profiler or a debugger holds CUPTI", result,
         "run without it, or import its trace");
  } else {
    fail("CUPTI could not start", result,
         "check that there is a CUDA driver, and set HPCDIAG_CUPTI_LIBRARY to a libcupti.so that "
         "is no newer than it");
  }
}

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  if (data == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_api_call(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    recorder->context_destroyed(static_cast<const CUpti_ResourceData*>(data)->context);
#if CUPTI_API_VERSION >= 26
  } else if (domain == CUPTI_CB_DOMAIN_STATE) {
    fail("CUPTI gave up during the run",
         static_cast<const CUpti_StateData*>(data)->notification.result,
         "the job went on unrecorded");
#endif
  }
}

uint64_t CUPTIAPI our_clock() {
  return clock_ns();
}

void share_clock() {
  if (cupti.ActivityRegisterTimestampCallback(our_clock) == CUPTI_SUCCESS) return;
  uint64_t theirs = 0;
  const uint64_t before = clock_ns();
  cupti.GetTimestamp(&theirs);
  set_clock_offset(static_cast<int64_t>(before + (clock_ns() - before) / 2 - theirs));
}

// Of a function that only newer versions have.
bool switch_off(const char* setting) {
  const auto set = reinterpret_cast<CUptiResult (*)(uint8_t)>(dlsym(cupti.library, setting));
  if (set == nullptr) dlerror();
  return set != nullptr && set(0) == CUPTI_SUCCESS;
}

CUptiResult start_tracing(CUpti_SubscriberHandle subscriber) {
  share_clock();
  cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  CUptiResult result = register_buffers();
  if (result == CUPTI_SUCCESS) result = enable_api_callbacks(subscriber);
  for (const CUpti_ActivityKind kind : kEssentialKinds) {
    if (result == CUPTI_SUCCESS) result = cupti.ActivityEnable(kind);
  }
  if (result != CUPTI_SUCCESS) return result;
  cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MARKER);
  switch_off("cuptiActivityEnableAllSyncRecords");
  // Timing events on the device would add work to the job's streams.
  if (switch_off("cuptiActivityEnableCudaEventDeviceTimestamps") || cupti.version < 26) {
    cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
  }
  cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                       CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
#if CUPTI_API_VERSION >= 26
  cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
#endif
  return CUPTI_SUCCESS;
}

void flush(uint32_t flags) {
  cupti.ActivityFlushAll(flags);
  // They are missing if the driver described them before it loaded us.
  static bool asked_again = false;
  if (!asked_again && kernels_delivered() != 0 && !saw_device_and_context()) {
    asked_again = true;
    cupti.ActivityEnableAndDump(CUPTI_ACTIVITY_KIND_DEVICE);
    cupti.ActivityEnableAndDump(CUPTI_ACTIVITY_KIND_CONTEXT);
    cupti.ActivityEnableAndDump(CUPTI_ACTIVITY_KIND_STREAM);
    cupti.ActivityFlushAll(flags);
  }
  count_dropped_records();
}

// Not the probe's sampler, which does not share the driver's file descriptors.
void* flush_until_exit(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "hpcdiag-cuda");
  for (bool going = true; going;) {
    nanosleep(&kFlushInterval, nullptr);
    pthread_mutex_lock(&flush_mutex);
    going = !exiting && !failed;
    if (going) flush(0);
    if (going) recorder->settle(false);
    pthread_mutex_unlock(&flush_mutex);
  }
  return nullptr;
}

void account_for_missing_kernels() {
  const uint64_t accounted = kernels_delivered() + records_dropped();
  const uint64_t launched = kernels_launched();
  if (launched <= accounted) return;
  recorder->dropped(launched - accounted);
  if (accounted == 0) {
    recorder->stopped(
        "kernels were launched, but CUPTI delivered no record of them: the job ended first, or a "
        "profiler inside it took them; synchronize before exit, or import that profiler's trace");
  }
}

// Registered after the runtime's own handlers, so it runs while the driver is still there.
void flush_at_exit() {
  if (getpid() != attached_process || !in_use) return;
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += kSecondsToWaitAtExit;
  if (pthread_mutex_timedlock(&flush_mutex, &deadline) != 0) {
    return recorder->stopped("CUPTI did not answer at exit, so the end of the run is missing");
  }
  exiting = true;
  if (!failed) {
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    account_for_missing_kernels();
  }
  recorder->settle(true);
  pthread_mutex_unlock(&flush_mutex);
}

void attach() {
  recorder = find_recorder();
  if (recorder == nullptr) return;
  if (const char* reason = load_cupti()) return recorder->stopped(reason);
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = cupti.Subscribe(&subscriber, on_callback, nullptr);
  if (result != CUPTI_SUCCESS) return fail_to_start(result);
  attached_process = getpid();
  recorder->attached(cupti.version);
  result = start_tracing(subscriber);
  if (result != CUPTI_SUCCESS) {
    cupti.Unsubscribe(subscriber);
    return fail_to_start(result);
  }
  std::atexit(flush_at_exit);
}

void start_flushing() {
  if (getpid() != attached_process || !recorder->begin_use()) return;
  in_use = true;
  // The thread inherits this mask, so the job's signals go to the job's threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, flush_until_exit, nullptr) == 0) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace

void begin_use() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!in_use) pthread_once(&once, start_flushing);
}

// The kernels' times lie in the context that is about to go. A flush in progress does as well.
void flush_before_reset() {
  if (!in_use || failed || pthread_mutex_trylock(&flush_mutex) != 0) return;
  if (!exiting) cupti.ActivityFlushAll(0);
  pthread_mutex_unlock(&flush_mutex);
}

}  // namespace hpcdiag::probe::cuda

// Always succeeds: the job must run whether or not it can be recorded.
HPCDIAG_EXPORT int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const int job_errno = errno;
  pthread_once(&once, hpcdiag::probe::cuda::attach);
  errno = job_errno;
  return 1;
}

// NVTX calls this at its first use, which may come before CUDA's. CUPTI turns ranges into records.
HPCDIAG_EXPORT int InitializeInjectionNvtx2(  // NOLINT(readability-identifier-naming)
    void* export_table_getter) {
  using namespace hpcdiag::probe::cuda;
  if (find_recorder() == nullptr || load_cupti() != nullptr) return 0;
  const auto initialize =
      reinterpret_cast<int (*)(void*)>(dlsym(cupti.library, "InitializeInjectionNvtx2"));
  return initialize == nullptr ? 0 : initialize(export_table_getter);
}
