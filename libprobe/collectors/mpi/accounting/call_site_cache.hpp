// The call-site cache. An entry holds what was looked up for a call, and serves each later call
// from the same site, after the same call, with the same communicator, peers, datatype and class of
// size.
#pragma once

#include "libprobe/collectors/mpi/accounting/collective_cursor.hpp"
#include "libprobe/collectors/mpi/accounting/operation.hpp"
#include "libprobe/collectors/mpi/accounting/tally_cursor.hpp"
#include "libprobe/collectors/mpi/objects/window.hpp"
#include "libprobe/format/mpi_log.hpp"

namespace hpcdiag::probe::mpi {

// The root of a gather or scatter counts its other buffer.
constexpr const BufferParameters* root_buffer(const MpiFunction& spec) {
  if (spec.root == kAbsent || spec.send.type == spec.receive.type) return nullptr;
  return spec.shape == format::Shape::kAllToOne ? &spec.receive : &spec.send;
}

// Blocking receives count what has arrived.
constexpr bool has_bytes_in_status(const MpiFunction& spec) {
  return spec.receive && spec.status != kAbsent && spec.dest == kAbsent;
}

// The count of the buffer whose bytes are recorded; 1 for a function without one.
int64_t element_count(auto arguments) {
  const Position count = counted_buffer(arguments.spec).count;
  return count == kAbsent ? 1 : arguments.count(count);
}

struct Range {
  uint64_t first = 0;
  uint64_t span = 0;

  bool contains(uint64_t value) const { return value - first <= span; }

  static Range of_size_class(uint32_t size_class) {
    if (size_class == 0) return {};
    const uint64_t first = uint64_t{1} << (size_class - 1);
    return {first, first - 1};
  }
};

// The arguments that must be the same, as the job passes them; 0 for those that a call lacks.
struct CachedArguments {
  Word comm = 0;  // or the window
  Word type = 0;
  int dest = 0;    // for a one-sided call, whether the target is MPI_PROC_NULL
  int source = 0;  // or the root
  Word root_type = 0;
  int64_t root_count = 0;

  static CachedArguments of(auto arguments) {
    const MpiFunction& spec = arguments.spec;
    const BufferParameters* of_root = root_buffer(spec);
    return {
        arguments.raw_handle(spec.win != kAbsent ? spec.win : spec.comm),
        arguments.raw_handle(counted_buffer(spec).type),
        spec.dest != kAbsent ? arguments.integer(spec.dest) : arguments.is_proc_null(spec.target),
        arguments.integer_or_0(source_or_root(spec)),
        of_root == nullptr ? 0 : arguments.raw_handle(of_root->type),
        of_root == nullptr ? 0 : arguments.count(of_root->count)};
  }

  bool equal(const MpiFunction& spec, const CachedArguments& other) const {
    return ((spec.comm == kAbsent && spec.win == kAbsent) || comm == other.comm) &&
           (counted_buffer(spec).type == kAbsent || type == other.type) &&
           ((spec.dest == kAbsent && spec.target == kAbsent) || dest == other.dest) &&
           (source_or_root(spec) == kAbsent || source == other.source) &&
           (root_buffer(spec) == nullptr ||
            (root_type == other.root_type && root_count == other.root_count));
  }
};

// A running mean of short times, in which old ones fade.
class MeanTicks {
 public:
  static constexpr int kFractionBits = 16;

  void add(uint64_t ticks) {
    constexpr int64_t kMemory = 1024;
    samples_ = std::min(samples_ + 1, kMemory);
    value_ += (static_cast<int64_t>(ticks << kFractionBits) - value_) / samples_;
  }
  int64_t samples() const { return samples_; }
  uint64_t value() const { return value_; }

 private:
  int64_t value_ = 0;
  int64_t samples_ = 0;
};

struct CachedCall {
  // Equals `key` once such calls may go untimed, as repeats: see batch.hpp.
  uint64_t repeat_key = 0;
  CachedCall* next = this;  // the entry that was used next the last time, and is tried first
  CachedArguments arguments;
  Range counts;
  uint64_t element_bytes = 0;
  void* function = nullptr;
  format::MpiLogRecord::Place place;
  Communicator* communicator = nullptr;

  // The records of its repeats.
  format::MpiRepeatRecord* repeats = nullptr;
  uint64_t estimated_ticks = 0;
  format::MpiChannelRecord* arrived = nullptr;  // for a blocking receive or probe
  int arrived_from = 0;                         // as its status gives it
  Range arrived_bytes;
  format::MpiCallsRecord* calls = nullptr;
  format::MpiChannelRecord* sent = nullptr;

  uint32_t repeats_index = 0;

  TallyCursor sends;
  TallyCursor receives;
  RequestPattern request;
  CheckedAccess access;
  uint64_t key = 0;
  Site* site = nullptr;
  const MpiFunction* spec = nullptr;
  format::MpiGapRecord* gap_record = nullptr;
  CollectiveCursor collective;
  MeanTicks usual_gap;
  MeanTicks usual_call;
  bool in_batch = false;
  CachedCall* next_in_batch = nullptr;

  // A gap is measured only between two timed calls, and so less often.
  bool has_usual_gap() const { return usual_gap.samples() >= 64; }
  bool has_usual_times() const { return has_usual_gap() && usual_call.samples() >= 256; }

  bool fits(auto call) const {
    const MpiFunction& called = call.spec;
    return (counted_buffer(called).count == kAbsent || counts.contains(element_count(call))) &&
           arguments.equal(called, CachedArguments::of(call));
  }

  Envelope envelope(int tag, int receive_tag) const {
    return {place.communicator, place.dest, tag, place.source, receive_tag, 0, communicator};
  }
  // `called` is `*spec`, where the compiler may know it.
  uint64_t bytes(const MpiFunction& called, uint32_t count) const {
    const bool is_fixed = root_buffer(called) != nullptr || counted_buffer(called).count == kAbsent;
    return is_fixed ? element_bytes : count * element_bytes;
  }
};

// Each thread has its own.
class CallSiteCache {
 public:
  // Stands for the entry point, its caller, the region and the epoch. Never 0.
  uint64_t key_of(const Entry& entry, uintptr_t caller) const {
    return CacheEpoch::added_to((caller << Entry::kNumberBits) + entry.number + region_key_);
  }
  void enter_region(uint32_t region) { region_key_ = region == 0 ? 0 : combine(1, region); }

  CachedCall& latest() const { return *latest_; }
  CachedCall& predicted() const { return *predicted_; }
  void predict(CachedCall& cached) {
    predicted_ = &cached;
    if (latest_ != &none_) latest_->next = &cached;
  }
  // The call is the predicted one.
  void advance(CachedCall& cached) {
    latest_ = &cached;
    predicted_ = cached.next;
  }
  // `cached` is null for a call that has no entry.
  void follow_with(CachedCall* cached) {
    if (cached != nullptr) predict(*cached);
    advance(cached != nullptr ? *cached : none_);
  }

  // The datatype and the epoch are left out, so that a job which creates a datatype for each call
  // does not fill the cache. So an entry that is found by this may not fit.
  uint64_t hash_of(auto arguments, uint64_t key, uint32_t from_site) const {
    const CachedArguments given = CachedArguments::of(arguments);
    const uint64_t peers =
        (uint64_t{static_cast<uint32_t>(given.dest)} << 32) | static_cast<uint32_t>(given.source);
    const uint64_t size = std::bit_width(static_cast<uint64_t>(element_count(arguments)));
    return combine(combine(combine(key - CacheEpoch::current(), given.comm << 1), peers << 1),
                   (uint64_t{from_site} << 8 | size) << 1);
  }
  CachedCall* find(uint64_t hash) const {
    CachedCall** known = known_.find(hash);
    return known != nullptr ? *known : nullptr;
  }
  // Null when the cache is full.
  CachedCall* find_or_add(uint64_t hash) {
    constexpr size_t kMaxEntries = 2048;
    if (CachedCall* known = find(hash)) return known;
    CachedCall* added = known_.size() < kMaxEntries ? create<CachedCall>() : nullptr;
    if (added == nullptr || !known_.insert(hash, added)) return nullptr;
    added->next = &none_;  // a prediction's predecessor is not checked, so none may be guessed
    return added;
  }

 private:
  CachedCall* latest_ = &none_;
  CachedCall* predicted_ = &none_;  // its `next`, one load sooner
  uint64_t region_key_ = 0;
  HashMap<CachedCall*> known_;
  CachedCall none_;
};

}  // namespace hpcdiag::probe::mpi
