#include "libprobe/collectors/heap/sampling.hpp"

#include <algorithm>
#include <atomic>

#include "libprobe/base/clock.hpp"
#include "libprobe/format/heap.hpp"

namespace hpcdiag::probe::heap {
namespace {

// Intervals are powers of two. At the shortest, 100 MB are known to 1.3% (one standard deviation).
constexpr uint32_t kShortestShift = std::countr_zero(format::kShortestHeapInterval);
constexpr uint32_t kLongestShift = 20;
// The first samples after a level period are coarse, and add to a new leak's error. So sampling
// slows no further than to about one block in a hundred, which already costs next to nothing.
constexpr uint32_t kMostBlocksShift = 7;
constexpr uint32_t kLevelSamplesToSlowDown = 4096;
constexpr auto kRelaxed = std::memory_order_relaxed;

// A size class's interval doubles for as long as its live bytes stay level, and is the shortest
// again as soon as they rise. Races between threads can change the interval, but never bias an
// estimate.
class alignas(64) SamplingRate {
 public:
  uint32_t shift() const { return kShortestShift + doublings_.load(kRelaxed); }

  void begun(int64_t weight, uint32_t longest_shift) {
    const int64_t live = live_.fetch_add(weight, kRelaxed) + weight;
    if (live > ceiling_.load(kRelaxed)) return restart(0, live, live);
    const int64_t top = std::max(top_.load(kRelaxed), live);
    top_.store(top, kRelaxed);
    const uint32_t level_samples = level_samples_.load(kRelaxed) + 1;
    level_samples_.store(level_samples, kRelaxed);
    if (level_samples < kLevelSamplesToSlowDown) return;
    const uint32_t longer = std::min(shift() + 1, longest_shift);
    restart(longer - kShortestShift, live, top + swing_.load(kRelaxed) + (int64_t{1} << longer));
  }

  void ended(int64_t weight) {
    const int64_t fall = top_.load(kRelaxed) - (live_.fetch_sub(weight, kRelaxed) - weight);
    if (fall > swing_.load(kRelaxed)) swing_.store(fall, kRelaxed);
  }

 private:
  void restart(uint32_t doublings, int64_t live, int64_t ceiling) {
    doublings_.store(doublings, kRelaxed);
    level_samples_.store(0, kRelaxed);
    top_.store(live, kRelaxed);
    swing_.store(0, kRelaxed);
    ceiling_.store(ceiling, kRelaxed);
  }

  std::atomic<int64_t> live_{0};
  std::atomic<int64_t> ceiling_{0};
  std::atomic<int64_t> top_{0};    // since the restart
  std::atomic<int64_t> swing_{0};  // the deepest fall from `top_`
  std::atomic<uint32_t> level_samples_{0};
  std::atomic<uint32_t> doublings_{0};
};

struct Interval {
  uint32_t length;  // 0 if none has begun
  uint32_t after_sample;
};

std::array<SamplingRate, kLongestShift> rates;
HPCDIAG_THREAD_LOCAL std::array<Interval, kLongestShift> intervals{};
HPCDIAG_THREAD_LOCAL uint64_t random_state = 0;

// SplitMix64.
uint64_t random_bits() {
  if (random_state == 0) random_state = ticks() ^ reinterpret_cast<uintptr_t>(&random_state);
  uint64_t bits = random_state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  return (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
}

// Chooses the sampled byte of the next interval, and adds the distance to it to `to_sample`.
void choose_next_byte(Interval& interval, uint32_t length, uint64_t& to_sample) {
  const auto offset = static_cast<uint32_t>((random_bits() >> 32) & (length - 1)) + 1;
  to_sample += interval.after_sample + offset;
  interval = {length, length - offset};
}

}  // namespace

uint64_t weigh(size_t size, bool sparsely) {
  const size_t size_class = size_class_of(size);
  if (size_class >= kLongestShift) return size;
  const uint32_t shift = sparsely ? kLongestShift : rates[size_class].shift();
  uint64_t& to_sample = bytes_to_next_sample[size_class];
  Interval& interval = intervals[size_class];
  if (interval.length == 0) {
    if (size_class >= shift) return size;
    choose_next_byte(interval, 1U << shift, to_sample);
  }
  // The block is shorter than the interval, so it holds two sampled bytes at most.
  uint64_t weight = 0;
  while (to_sample <= size) {
    weight += interval.length;
    choose_next_byte(interval, interval.length, to_sample);
  }
  to_sample -= size;
  // The sampling interval changed: restart the countdown at the next allocation.
  if (interval.length != 1U << shift) {
    interval = {};
    to_sample = 0;
  }
  return weight;
}

void count_begun(size_t size, uint64_t weight) {
  const size_t size_class = size_class_of(size);
  if (size_class >= kLongestShift) return;
  rates[size_class].begun(
      static_cast<int64_t>(weight),
      std::clamp<uint32_t>(size_class + kMostBlocksShift, kShortestShift, kLongestShift));
}

void count_ended(size_t size, uint64_t weight) {
  const size_t size_class = size_class_of(size);
  if (size_class < kLongestShift) rates[size_class].ended(static_cast<int64_t>(weight));
}

}  // namespace hpcdiag::probe::heap
