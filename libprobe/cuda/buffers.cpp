// The buffers that CUPTI fills. There are only so many: past that it drops records, and counts
// them.
#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "libprobe/core/clock.hpp"
#include "libprobe/cuda/plugin.hpp"

namespace hpcdiag::probe::cuda {
namespace {

constexpr size_t kBufferBytes = size_t{256} << 10;
constexpr size_t kMostBuffers = 256;
// CUPTI holds a buffer back until all its work has ended. A job that always has a kernel queued
// gets one flushed only when it is full, so in a job that launches slowly it is soon full.
constexpr uint64_t kSlowLendingNs = 100'000'000;
constexpr size_t kRecordsWhenSlow = 64;

struct Buffer {
  uint8_t* memory;
  bool lent;
};

pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
std::array<Buffer, kMostBuffers> pool{};
uint64_t last_lent_ns = 0;
std::atomic<uint64_t> dropped{0};

void CUPTIAPI lend(uint8_t** memory, size_t* bytes, size_t* most_records) {
  pthread_mutex_lock(&pool_mutex);
  auto* buffer = std::find_if(pool.begin(), pool.end(), [](const Buffer& it) { return !it.lent; });
  *memory = nullptr;
  if (buffer != pool.end()) {
    if (buffer->memory == nullptr) {
      buffer->memory = static_cast<uint8_t*>(recorder->allocate(kBufferBytes));
    }
    *memory = buffer->memory;
    buffer->lent = buffer->memory != nullptr;
  }
  const uint64_t now_ns = clock_ns();
  *most_records = now_ns > last_lent_ns + kSlowLendingNs ? kRecordsWhenSlow : 0;
  last_lent_ns = now_ns;
  pthread_mutex_unlock(&pool_mutex);
  *bytes = *memory == nullptr ? 0 : kBufferBytes;
}

// A buffer that a profiler inside the job lent is read, but not kept.
void CUPTIAPI take_back(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* memory, size_t bytes,
                        size_t valid_bytes) {
  if (memory == nullptr) return;
  read_records(memory, std::min(valid_bytes, bytes));
  pthread_mutex_lock(&pool_mutex);
  for (Buffer& buffer : pool) {
    if (buffer.memory == memory) buffer.lent = false;
  }
  pthread_mutex_unlock(&pool_mutex);
}

}  // namespace

CUptiResult register_buffers() {
  return cupti.ActivityRegisterCallbacks(lend, take_back);
}

void count_dropped_records() {
  size_t since_last_time = 0;
  if (cupti.ActivityGetNumDroppedRecords(nullptr, 0, &since_last_time) != CUPTI_SUCCESS) return;
  dropped += since_last_time;
  recorder->dropped(since_last_time);
}

uint64_t records_dropped() {
  return dropped;
}

}  // namespace hpcdiag::probe::cuda
