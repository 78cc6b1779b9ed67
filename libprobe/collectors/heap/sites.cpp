#include "libprobe/collectors/heap/sites.hpp"

#include "libprobe/base/hash_map.hpp"
#include "libprobe/base/per_thread.hpp"
#include "libprobe/collectors/heap/blocks.hpp"
#include "libprobe/format/heap.hpp"
#include "libprobe/objects/retention.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/stacks/stack_cache.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/series.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::heap {
namespace {

using format::HeapSiteRecord;
using format::kNoIndex;
constexpr auto kEvidence = format::Evidence::kHeap;

constexpr uint32_t kMostSites = 1U << kSiteBits;
constexpr uint32_t kSitesPerChunk = 512;
// A site enters the capture with this many bytes.
constexpr uint64_t kLeastRecordedBytes = 24 << 10;
constexpr uint32_t kMostRecords = 16384;
// Without --heap it needs this many, and twice as many after each so many records. So the records
// stay few, and a site that comes to hold most of the memory always gets one.
constexpr uint64_t kLeastBytesOfLargeSite = 4 << 20;
constexpr uint32_t kRecordsPerDoubling = 16;
// Limits on time series, which take a kilobyte each. Growing sites have a separate limit, so that
// large set-up allocations cannot crowd them out.
constexpr uint32_t kMostLargeSeries = 96;
constexpr uint32_t kMostRisingSeries = 512;
constexpr uint64_t kLeastLargeBytes = 256 << 10;
constexpr uint64_t kLargeShareDivisor = 200;
constexpr uint32_t kRisesForSeries = 3;

struct alignas(64) Site {
  uint64_t live_bytes;
  uint64_t live_blocks;
  uint64_t variance;
  uint64_t freed_bytes;
  HeapSiteRecord* record;       // a copy of the counts above, for a reader after a kill
  RetentionTracker* retention;  // null outside all regions
  uint32_t record_index;
  bool claimed;  // some thread makes its record
  // Used only by sample_sites:
  uint8_t rises;
  uint16_t series;  // 0 without one
  uint64_t highest_sample;
};
static_assert(sizeof(Site) == 64);

// Site 0 takes whatever has no room elsewhere.
std::array<Site, kSitesPerChunk> first_chunk;
std::array<Site*, kMostSites / kSitesPerChunk> chunks{first_chunk.data()};
uint32_t site_count = 1;
std::atomic<uint32_t> record_count{0};
HashMap<uint32_t> site_indexes;
SpinLock sites_lock;
bool records_small_sites = false;

uint64_t least_recorded_bytes() {
  if (records_small_sites) return kLeastRecordedBytes;
  return kLeastBytesOfLargeSite << std::min(record_count / kRecordsPerDoubling, 32U);
}

Site& site_at(uint32_t index) {
  return chunks[index / kSitesPerChunk][index % kSitesPerChunk];
}

uint32_t add_site(uint64_t key, uint32_t region) {
  const uint32_t index = site_count;
  if (index == kMostSites) return 0;
  Site*& chunk = chunks[index / kSitesPerChunk];
  if (chunk == nullptr) chunk = static_cast<Site*>(allocate(sizeof first_chunk));
  if (chunk == nullptr) return 0;
  site_at(index).retention = RetentionTracker::of_bytes(region);
  if (!site_indexes.insert(key, index)) return 0;
  publish(site_count, index + 1);
  return index;
}

uint32_t find_site(uint64_t key, uint32_t region) {
  if (const uint32_t* known = site_indexes.find(key)) [[likely]]
    return *known;
  if (observe(site_count) == kMostSites) return 0;
  const Locked locked(sites_lock);
  const uint32_t* known = site_indexes.find(key);
  return known != nullptr ? *known : add_site(key, region);
}

// Racing threads can leave stale counts in the record, until the next change or sample.
void copy_to_record(const Site& site) {
  HeapSiteRecord* record = observe(site.record);
  if (record == nullptr) return;
  const uint64_t live_bytes = observe(site.live_bytes);
  publish(record->live_bytes, live_bytes);
  publish(record->live_blocks, observe(site.live_blocks));
  publish(record->variance, observe(site.variance));
  publish(record->freed_bytes, observe(site.freed_bytes));
  if (live_bytes > observe(record->peak_bytes)) publish(record->peak_bytes, live_bytes);
}

void increase(uint64_t& counter, uint64_t amount) {
  __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED);
}

// To subtract, pass the negated amount.
void change(uint32_t index, const Amount& amount) {
  Site& site = site_at(index);
  increase(site.live_bytes, amount.bytes);
  increase(site.live_blocks, amount.blocks);
  if (amount.variance != 0) increase(site.variance, amount.variance);
  copy_to_record(site);
  if (site.retention != nullptr) site.retention->change_bytes(amount.bytes);
}

// Only the order of magnitude of freed_bytes is used, so a race may lose a little.
void count_freed(Site& site, uint64_t bytes) {
  publish(site.freed_bytes, observe(site.freed_bytes) + bytes);
}

[[gnu::noinline]] void give_record(Site& site, bool has_stack, uint32_t mpi_site) {
  if (__atomic_exchange_n(&site.claimed, true, __ATOMIC_RELAXED)) return;
  // A site without a record still counts in the total.
  if (++record_count > kMostRecords) return;
  HeapSiteRecord first{};
  first.stack = has_stack ? current_stack() : kNoIndex;
  first.region = has_stack ? thread_context.region : format::kNoRegion;
  first.mpi_site = has_stack ? mpi_site : kNoIndex;
  const auto [record, index] = Table<HeapSiteRecord>::append(first, kEvidence);
  if (index == kNoIndex) return;
  site.record_index = index;
  publish(site.record, record);
  copy_to_record(site);
}

class SiteSeries {
 public:
  void sample(Site& site, uint64_t bytes, uint64_t total_bytes) {
    if (bytes > site.highest_sample && site.rises < kRisesForSeries) ++site.rises;
    site.highest_sample = std::max(site.highest_sample, bytes);
    if (site.series == 0) {
      if (site.rises == kRisesForSeries && rising_ < kMostRisingSeries) {
        site.series = ++rising_ + large_;
      } else if (bytes >= std::max(kLeastLargeBytes, total_bytes / kLargeShareDivisor) &&
                 large_ < kMostLargeSeries) {
        site.series = rising_ + ++large_;
      } else {
        return;
      }
    }
    series_[site.series - 1].set(format::kHeapSiteBytes, site.record_index, bytes);
  }

 private:
  std::array<Series, kMostLargeSeries + kMostRisingSeries> series_;
  uint16_t large_ = 0;
  uint16_t rising_ = 0;
};

}  // namespace

void record_small_sites() {
  records_small_sites = true;
}

uint32_t count_allocated_here(const Amount& amount, const uintptr_t* frame) {
  const uint32_t region = records_small_sites ? thread_context.region : format::kNoRegion;
  const uint32_t mpi_site = thread_context.mpi_site();
  uint64_t context = uint64_t{region} << 32 | mpi_site;
  // Add the Python line: many lines of a script share one native stack.
  if (python::present()) context = combine(context, python::position());
  StackCache* known = PerThread<StackCache>::get();
  uint32_t index = known == nullptr ? 0 : known->find(frame, context);
  if (index == 0) [[unlikely]] {
    index = find_site(combine(current_stack_key(), context), region);
    if (known != nullptr) known->remember(frame, context, index);
  }
  change(index, amount);
  Site& site = site_at(index);
  if (site.retention != nullptr) site.retention->touch_from(mpi_site);
  if (!observe(site.claimed) && observe(site.live_bytes) >= least_recorded_bytes()) {
    give_record(site, index != 0, mpi_site);
  }
  return index;
}

void count_released(uint32_t site, const Amount& amount) {
  count_freed(site_at(site), amount.bytes);
  change(site, {-amount.bytes, -amount.blocks, -amount.variance});
}

void count_restored(uint32_t site, const Amount& amount) {
  change(site, amount);
}

void find_holders(LargestHolders& holders) {
  Table<HeapSiteRecord>::for_each([&holders](const HeapSiteRecord& site) {
    holders.offer({site.stack, site.mpi_site, observe(site.live_bytes)});
  });
}

void sample_sites() {
  static SiteSeries site_series;
  static std::array<Series, 2> totals;
  const uint32_t count = observe(site_count);
  uint64_t live_bytes = 0;
  uint64_t freed_bytes = 0;
  for (uint32_t index = 0; index < count; ++index) {
    live_bytes += observe(site_at(index).live_bytes);
    freed_bytes += observe(site_at(index).freed_bytes);
  }
  totals[0].set(format::kHeapLiveBytes, 0, live_bytes);
  totals[1].set(format::kHeapFreedBytes, 0, freed_bytes);
  for (uint32_t index = 0; index < count; ++index) {
    Site& site = site_at(index);
    if (observe(site.record) == nullptr) continue;
    copy_to_record(site);
    site_series.sample(site, observe(site.live_bytes), live_bytes);
  }
}

}  // namespace hpcdiag::probe::heap
