// Measures how long the process has been blocked in MPI. All of it runs on the sampler thread.
#include "libprobe/format/stalls.hpp"

#include <algorithm>
#include <utility>

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/mpi/hangs/callback_state.hpp"
#include "libprobe/collectors/mpi/hangs/other_threads.hpp"
#include "libprobe/collectors/mpi/hangs/request_list.hpp"
#include "libprobe/collectors/mpi/objects/sessions.hpp"
#include "libprobe/format/mpi_log.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiThreadRecord;
using format::Waiting;

constexpr uint64_t kCheckIntervalNs = 100'000'000;
constexpr uint64_t kLongestIntervalNs =
    1'000'000'000;  // after a longer one, the process was suspended
constexpr uint64_t kPollingWindowNs = 300'000'000;
constexpr int32_t kThreadMultiple = 3;
constexpr size_t kMostThreads = 256;

// Running totals of one thread.
struct Activity {
  uint64_t ns = 0;
  uint64_t ticks = 0;
  uint64_t polls = 0;
  uint64_t mpi_ticks = 0;
  uint64_t cpu_ns = 0;
  uint64_t sleeps = 0;
};

// Tells a loop that only polls from a computation that polls now and then.
bool only_polled(const Activity& from, const Activity& to) {
  constexpr double kSpinningGapNs = 200;
  constexpr double kNappingCpuNs = 200'000;
  constexpr double kLongestNapNs = 25'000'000;
  constexpr double kMostlyInside = 0.98;
  if (to.polls <= from.polls) return false;
  const auto rise = [&](uint64_t Activity::*total) {
    return static_cast<double>(to.*total - from.*total);
  };
  const double polls = rise(&Activity::polls);
  const double inside = rise(&Activity::mpi_ticks) / rise(&Activity::ticks);
  // An upper bound, as the thread may have lost its core inside the polls or between them.
  const double cpu_between = std::min(rise(&Activity::cpu_ns), rise(&Activity::ns) * (1 - inside));
  if (inside >= kMostlyInside || cpu_between / polls <= kSpinningGapNs) return true;
  const double naps = rise(&Activity::sleeps);
  return naps > 0 && rise(&Activity::ns) / std::min(naps, polls) <= kLongestNapNs &&
         rise(&Activity::cpu_ns) * (1 - inside) / naps <= kNappingCpuNs;
}

// The thread may move on during the copy. Its progress then shows that the stall is stale.
template <class T>
[[gnu::no_sanitize("thread")]] void copy_racy(const T& from, T& to) {
  using AnyWord [[gnu::may_alias]] = uint64_t;
  const auto* source = reinterpret_cast<const volatile AnyWord*>(&from);
  auto* target = reinterpret_cast<AnyWord*>(&to);
  for (size_t word = 0; word < sizeof from / sizeof(AnyWord); ++word) target[word] = source[word];
}

bool uses_mpi_io() {
  bool found = false;
  Table<format::MpiSiteRecord>::for_each([&found](const format::MpiSiteRecord& site) {
    found = found || site.category == format::CallCategory::kIo;
  });
  return found;
}

// A wait may be for a nonblocking read or write.
bool may_access_file(uint32_t site) {
  const auto* call = Table<format::MpiSiteRecord>::at(site);
  return call != nullptr &&
         (call->category == format::CallCategory::kIo ||
          (call->category == format::CallCategory::kCompletion && uses_mpi_io()));
}

class WatchedThread {
 public:
  const MpiThreadRecord* record = nullptr;
  bool in_file_call = false;  // as of the latest check

  void forget() {
    window_ = {};
    polling_ = false;
  }

  Waiting check(uint64_t now) {
    const uint64_t polls = observe(record->polls);
    const bool polled = polls != polls_;
    polls_ = polls;
    if (polls != 0 && now - window_.ns >= kPollingWindowNs) {
      const Activity activity = measure(now);
      polling_ = window_.ns != 0 && only_polled(window_, activity);
      window_ = activity;
    }
    if (observe(record->callback_state) % 2 != 0) return Waiting::kNo;
    if (polling_) return Waiting::kPolling;
    const uint32_t site = observe(record->current_site);
    in_file_call = may_access_file(site);
    if (in_file_call && works_on_files(observe(record->tid), file_bytes_)) return Waiting::kNo;
    return site != format::kNoIndex && !polled ? Waiting::kInCall : Waiting::kNo;
  }

  void publish_state(Waiting waiting) {
    if (published_ == nullptr) {
      if (waiting == Waiting::kNo) return;
      published_ =
          Table<format::MpiStalledThreadRecord>::append({}, format::Evidence::kWaits).record;
    }
    copy_racy(*record, published_->thread);
    std::array<format::MpiLogRecord, format::MpiLogRecord::kEntries> log;
    const format::Span stored = published_->thread.log;
    if (const auto* first =
            stored.count == 0 ? nullptr : Table<format::MpiLogRecord>::at(stored.first)) {
      copy_racy(*reinterpret_cast<const decltype(log)*>(first), log);
      format::update_from_log(published_->thread, log);
    }
    publish(published_->waiting, waiting);
  }
  Waiting published_state() const {
    return published_ == nullptr ? Waiting::kNo : published_->waiting;
  }

 private:
  Activity measure(uint64_t now) const {
    const uint32_t tid = observe(record->tid);
    Activity activity{now,           ticks(), polls_, 0, thread_cpu_ns(static_cast<pid_t>(tid)),
                      sleeps_of(tid)};
    // No call but a poll has finished, so the rise of this sum is the time in polls.
    Table<format::MpiCallsRecord>::for_each(
        [&](const format::MpiCallsRecord& calls) { activity.mpi_ticks += observe(calls.ticks); });
    return activity;
  }

  format::MpiStalledThreadRecord* published_ = nullptr;
  Activity window_;
  uint64_t polls_ = 0;
  uint64_t file_bytes_ = 0;
  bool polling_ = false;
};

std::array<WatchedThread, kMostThreads> watched;
size_t watched_count = 0;
format::MpiStallRecord* stall = nullptr;

uint64_t total_progress() {
  uint64_t progress = 0;
  Table<MpiThreadRecord>::for_each(
      [&](const MpiThreadRecord& record) { progress += observe(record.progress); });
  return progress;
}

void find_threads() {
  Table<MpiThreadRecord>::for_each([&](const MpiThreadRecord& record) {
    const bool known =
        std::any_of(watched.begin(), watched.begin() + watched_count,
                    [&](const WatchedThread& each) { return each.record == &record; });
    if (!known && watched_count < kMostThreads) watched[watched_count++].record = &record;
  });
}

// Whether a callback has run since the previous check. That counts as progress, although
// MpiThreadRecord::progress leaves out a callback's MPI calls.
bool callback_has_run() {
  static uint32_t previous = 0;
  const bool may_be_running = other_callbacks.running != 0 || other_callbacks.some_unwrapped;
  uint32_t states = other_callbacks.started;
  Table<MpiThreadRecord>::for_each(
      [&states](const MpiThreadRecord& record) { states += observe(record.callback_state); });
  return std::exchange(previous, states) != states || may_be_running;
}

void end_stall() {
  publish(stall->stalled_ns, 0);
  publish(stall->alone_ns, 0);
}

void extend_stall(const format::MpiRecord& mpi, uint64_t now) {
  std::array<uint32_t, kMostThreads> waiting_threads{};
  size_t count = 0;
  // Each session has its own thread level, which is not recorded.
  bool others_matter =
      observe(mpi.thread_level) == kThreadMultiple || watched_count > 1 || any_open_session() != 0;
  for (WatchedThread& thread : std::span(watched).first(watched_count)) {
    const Waiting waiting = thread.check(now);
    if (waiting != thread.published_state()) end_stall();
    thread.publish_state(waiting);
    if (waiting != Waiting::kNo) waiting_threads[count++] = observe(thread.record->tid);
    // MPI-IO may have started a thread for asynchronous transfers.
    others_matter = others_matter || waiting == Waiting::kPolling || thread.in_file_call;
  }
  if (count == 0) return;
  // The first check that finds the threads blocked cannot know for how long they have been.
  const uint64_t interval =
      stall->stalled_ns == 0 ? 1 : std::min(now - stall->seen_ns, kLongestIntervalNs);
  const bool alone =
      !others_matter || !another_thread_may_act(std::span(waiting_threads).first(count));
  publish(stall->alone_ns, alone ? stall->alone_ns + interval : 0);
  publish(stall->stalled_ns, stall->stalled_ns + interval);
}

void check() {
  const uint64_t now = clock_ns();
  if (stall != nullptr && now - stall->seen_ns < kCheckIntervalNs) return;
  Table<format::MpiRecord>::for_each([now](const format::MpiRecord& mpi) {
    const format::MpiState state = observe(mpi.state);
    if (state != format::MpiState::kRunning && state != format::MpiState::kFinalizing) return;
    if (stall == nullptr) {
      stall = Table<format::MpiStallRecord>::append({}, format::Evidence::kWaits).record;
    }
    find_threads();
    const uint64_t progress = total_progress();
    if (!callback_has_run() && progress == stall->progress) {
      list_recent_requests(progress);
      extend_stall(mpi, now);
    } else {
      end_stall();
      for (WatchedThread& thread : std::span(watched).first(watched_count)) thread.forget();
      publish(stall->progress, progress);
    }
    publish(stall->seen_ns, now);
  });
}

HPCDIAG_COLLECTOR kStalls{.finish = [] { list_recent_requests(total_progress()); },
                          .between_samples = check};

}  // namespace
}  // namespace hpcdiag::probe::mpi
