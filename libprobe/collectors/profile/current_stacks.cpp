#include "libprobe/collectors/profile/current_stacks.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "libprobe/base/hash_map.hpp"
#include "libprobe/base/storage.hpp"
#include "libprobe/collectors/profile/script_lines.hpp"
#include "libprobe/collectors/profile/timers.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/writer/process_record.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::profile {
namespace {

using format::CurrentStackRecord;
using format::ThreadState;
constexpr auto kEvidence = format::Evidence::kStacks;
constexpr size_t kMostFrames = CurrentStackRecord::kMostFrames;

// Threads that call no MPI are shown once no MPI call has finished for this long.
constexpr uint64_t kQuietNs = 200'000'000;
constexpr uint64_t kLastingCallNs = 500'000'000;

// Which threads get the records, when there are too few.
enum class Interest { kNone, kWaitsForThread, kActive, kCallsMpi, kMain };

// The lasting calls that have ended. A phase that advances ends new ones, whereas a loop's come
// back.
class EndedCalls {
 public:
  void clear() { count_ = 0; }

  void add(uint64_t key, uint64_t now) {
    if (find(key) == nullptr) calls_[count_++ % calls_.size()] = {key, now};
  }
  void came_back(uint64_t key) {
    if (Call* call = find(key)) call->ended_ns = 0;
  }
  uint64_t latest_ns() const {
    uint64_t latest = 0;
    for (size_t at = 0; at < size(); ++at) latest = std::max(latest, calls_[at].ended_ns);
    return latest;
  }

 private:
  struct Call {
    uint64_t key;
    uint64_t ended_ns;
  };

  size_t size() const { return std::min(count_, calls_.size()); }
  Call* find(uint64_t key) {
    Call* found = std::find_if(calls_.begin(), calls_.begin() + size(),
                               [key](const Call& call) { return call.key == key; });
    return found == calls_.begin() + size() ? nullptr : found;
  }

  std::array<Call, 32> calls_{};
  size_t count_ = 0;
};

std::string_view name_of_file(const BlockedCall& call, pid_t tid, std::span<char> buffer) {
  if (const std::optional<int> descriptor = call.descriptor()) {
    if (*descriptor == STDIN_FILENO) return "standard input";
    std::array<char, 64> link{};
    std::snprintf(link.data(), link.size(), "/proc/self/task/%d/fd/%d", tid, *descriptor);
    const ssize_t length = readlink(link.data(), buffer.data(), buffer.size());
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
  }
  if (call.path() == 0) return {};
  MemoryReader memory(samplers_copies());
  size_t length = 0;
  while (length < buffer.size() && (buffer[length] = memory.read<char>(call.path() + length)) != 0)
    ++length;
  return {buffer.data(), length};
}

// One record, and what is remembered of the thread that it shows.
class Slot {
 public:
  pid_t tid = 0;
  Interest interest = Interest::kNone;
  bool is_current = false;  // its thread was met in this round

  void release() {
    if (record_ != nullptr) publish(record_->tid, 0);
    tid = 0;
    interest = Interest::kNone;
    depth_ = 0;
    ended_.clear();
  }

  // `call` is null for a running thread.
  void show(const Sighting& seen, const BlockedCall* call, uint64_t now) {
    if (record_ == nullptr && !make_records()) return;
    if (seen.progress != record_->progress) {
      depth_ = 0;
      ended_.clear();
    }
    follow(seen, now);
    leaf_is_call_ = call != nullptr;
    // The order keeps a reader from taking an earlier MPI call's stack for that of the present one.
    write_frames(seen);
    publish(record_->site, seen.site);
    publish(record_->activity, seen.activity);
    publish(record_->openmp, seen.openmp);
    publish(record_->main_thread, interest == Interest::kMain ? 1 : 0);
    write_state(call);
    publish(record_->progress, seen.progress);
    publish(record_->moved_on_ns, ended_.latest_ns());
    publish(record_->tid, tid);
  }

  // Also true if the thread is in none.
  bool shows_call_of(const format::MpiThreadRecord& mpi) const {
    const uint32_t site = observe(mpi.current_site);
    return site == format::kNoIndex ||
           (record_ != nullptr && record_->activity == format::Activity::kInMpi &&
            record_->site == site && record_->progress == observe(mpi.progress));
  }

  void write_ages(uint64_t now) {
    for (size_t at = 0; at < std::min(depth_, kMostFrames); ++at) {
      const uint64_t stood_ms = (now - path_[depth_ - 1 - at].since_ns) / 1'000'000;
      record_->stood_ms[at] = static_cast<uint32_t>(std::min<uint64_t>(stood_ms, UINT32_MAX));
    }
  }

 private:
  struct Step {
    uintptr_t word;
    uint64_t since_ns;
    format::Frame frame;  // 0 until it has been looked up
  };
  struct Buffer {
    format::Frame* frames;
    Appended<format::StackRecord> stack;
  };

  bool make_records() {
    std::array<format::Frame, kMostFrames> nowhere;
    nowhere.fill(format::Frame::at(format::Frame::kUnknownModule, 0));
    for (Buffer& buffer : buffers_) {
      const auto frames = Table<format::Frame>::append_array(nowhere, kEvidence);
      if (frames.record == nullptr) return false;
      buffer = {frames.record, Table<format::StackRecord>::append({{frames.index, 0}}, kEvidence)};
    }
    record_ = Table<CurrentStackRecord>::append({}, kEvidence).record;
    return true;
  }

  void follow(const Sighting& seen, uint64_t now) {
    const auto word_at = [&seen](size_t level) { return seen.path[seen.depth - 1 - level]; };
    size_t same = 0;
    while (same < std::min(depth_, seen.depth) && path_[same].word == word_at(same)) ++same;
    // A running thread's innermost address changes all the time, and is no call.
    if (same + (leaf_is_call_ ? 0 : 1) < depth_ && now - path_[same].since_ns >= kLastingCallNs) {
      ended_.add(combine(path_[same].word, same << 1), now);
    }
    for (size_t level = same; level < seen.depth; ++level) {
      path_[level] = {word_at(level), now, {}};
      ended_.came_back(combine(word_at(level), level << 1));
    }
    depth_ = seen.depth;
  }

  void write_frames(const Sighting& seen) {
    Buffer& buffer = buffers_[record_->stack == buffers_[0].stack.index ? 1 : 0];
    const size_t count = std::min(seen.depth, kMostFrames);
    for (size_t at = 0; at < count; ++at) {
      Step& step = path_[depth_ - 1 - at];
      if (step.frame.bits == 0) {
        step.frame = (step.word & kScriptLineBit) != 0
                         ? store_script_line(step.word)
                         : frame_of(reinterpret_cast<void*>(step.word));
      }
      buffer.frames[at] = step.frame;
    }
    publish(buffer.stack.record->frames.count, static_cast<uint32_t>(count));
    publish(record_->stack, buffer.stack.index);
  }

  void write_state(const BlockedCall* call) {
    std::array<char, 1024> buffer;
    std::string_view name = call == nullptr ? "" : name_of_file(*call, tid, buffer);
    ThreadState state = call == nullptr ? ThreadState::kRunning : call->state();
    if (name.starts_with("socket:")) {
      state = ThreadState::kOnSocket;
      name = {};
    }
    name.remove_prefix(name.size() - std::min(name.size(), record_->file.size() - 1));
    *std::ranges::copy(name, record_->file.begin()).out = 0;
    publish(record_->state, state);
  }

  CurrentStackRecord* record_ = nullptr;
  std::array<Buffer, 2> buffers_{};
  std::array<Step, Sample::kMaxDepth> path_{};  // outermost first
  size_t depth_ = 0;
  bool leaf_is_call_ = false;
  EndedCalls ended_;
};

// Each is made when it is first needed.
std::array<Slot*, CurrentStackRecord::kMostThreads> slots{};

Slot* slot_of(pid_t tid) {
  const auto* found = std::ranges::find_if(
      slots, [tid](Slot* slot) { return slot != nullptr && slot->tid == tid; });
  return found == slots.end() ? nullptr : *found;
}

// Null if all are taken by threads that matter as much.
Slot* take_slot(pid_t tid, Interest interest) {
  Slot* least = nullptr;
  for (Slot*& slot : slots) {
    if (slot == nullptr && (least == nullptr || least->tid != 0)) slot = create<Slot>();
    if (slot != nullptr && (least == nullptr || slot->interest < least->interest)) least = slot;
  }
  if (least == nullptr || least->interest >= interest) return nullptr;
  least->release();
  least->tid = tid;
  return least;
}

const format::MpiThreadRecord* mpi_record_of(pid_t tid) {
  const format::MpiThreadRecord* found = nullptr;
  Table<format::MpiThreadRecord>::for_each([&](const format::MpiThreadRecord& thread) {
    if (observe(thread.tid) == static_cast<uint32_t>(tid)) found = &thread;
  });
  return found;
}

// The threads of MPI and of CUDA idle in poll, and OpenMP's at a barrier.
Interest interest_in_helper(const Sighting& seen, const BlockedCall* call) {
  const ThreadState state = call == nullptr ? ThreadState::kRunning : call->state();
  if (seen.openmp == format::OpenMpState::kWaiting || state == ThreadState::kOnSocket)
    return Interest::kNone;
  return state == ThreadState::kOnThread ? Interest::kWaitsForThread : Interest::kActive;
}

void look_at(SampledThread& thread, pid_t tid, bool is_quiet, uint64_t now) {
  const format::MpiThreadRecord* mpi = mpi_record_of(tid);
  Interest interest = Interest::kMain;
  if (tid != getpid()) interest = mpi != nullptr ? Interest::kCallsMpi : Interest::kNone;
  if (interest == Interest::kNone && !is_quiet) return;

  Slot* slot = slot_of(tid);
  if (slot != nullptr) slot->is_current = true;
  const BlockedCall* call = thread.sleep.call ? &*thread.sleep.call : nullptr;
  if (call != nullptr) thread.running.discard();
  if (call != nullptr && slot == nullptr) thread.sleep.blocked.offer_again();
  Sighting seen;
  const bool lacks_call = is_quiet && call == nullptr && mpi != nullptr &&
                          (slot == nullptr || !slot->shows_call_of(*mpi));
  if (!(call != nullptr ? thread.sleep.blocked : thread.running).take(seen) &&
      !(lacks_call && sight_in_mpi(thread, *mpi, seen))) {
    return;
  }
  if (interest == Interest::kNone) interest = interest_in_helper(seen, call);
  if (slot == nullptr) slot = take_slot(tid, interest);
  if (slot == nullptr) return;
  slot->interest = interest;
  slot->is_current = interest != Interest::kNone;
  if (slot->is_current) slot->show(seen, call, now);
}

// Whether no MPI call has finished lately.
bool is_quiet(uint64_t now) {
  static uint64_t progress = 0;
  static uint64_t progress_ns = 0;
  uint64_t total = 0;
  Table<format::MpiThreadRecord>::for_each(
      [&total](const format::MpiThreadRecord& thread) { total += observe(thread.progress); });
  if (std::exchange(progress, total) != total || progress_ns == 0) progress_ns = now;
  return now - progress_ns >= kQuietNs;
}

}  // namespace

void store_current_stacks() {
  // A handler of the signal that ends the job may exit or abort, far from where the job was.
  const format::MpiRecord* mpi = Table<format::MpiRecord>::at(0);
  if (is_last_sample() || thread_id() != sampler_thread_id() ||
      (mpi != nullptr && observe(mpi->state) == format::MpiState::kAborted)) {
    return;
  }
  const uint64_t now = process_record().last_ns;
  const bool starts = mpi != nullptr && observe(mpi->state) == format::MpiState::kInitializing;
  const bool quiet = is_quiet(now) && !starts;
  for (SampledThread* thread = all_sampled_threads(); thread != nullptr; thread = thread->next) {
    if (const pid_t tid = thread->tid) look_at(*thread, tid, quiet, now);
  }
  for (Slot* slot : slots) {
    if (slot == nullptr || slot->tid == 0) continue;
    std::exchange(slot->is_current, false) ? slot->write_ages(now) : slot->release();
  }
}

}  // namespace hpcdiag::probe::profile
