#include "analyzers/studies/hangs/threads.hpp"

#include <algorithm>
#include <cstring>

#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "libprobe/format/io.hpp"

namespace hpcdiag::hangs {
namespace {

using format::CurrentStackRecord;
using format::MpiThreadRecord;
using Doing = ThreadStack::Doing;

std::span<const Location> called_frames(const Blame& blame) {
  return std::span(blame.stack).first(blamed_depth(blame));
}

bool is_in_script(const Location& frame) {
  return frame.library.empty();
}

Doing doing_of(const CurrentStackRecord& record, const Blame& blame) {
  constexpr auto kByState =
      std::to_array({Doing::kComputing, Doing::kAsleep, Doing::kOnLock, Doing::kOnThread,
                     Doing::kOnFile, Doing::kOnChild, Doing::kOnSocket, Doing::kBlocked});
  if (record.openmp == format::OpenMpState::kWaiting) return Doing::kOnThread;
  const Doing doing =
      kByState[std::min<size_t>(static_cast<size_t>(record.state), kByState.size() - 1)];
  const std::span<const Location> called = called_frames(blame);
  // A script's locks are semaphores, and its joins and queues go through the threading module.
  if (doing == Doing::kOnThread && is_in_script(blame.site) &&
      std::ranges::none_of(called, is_in_script)) {
    return Doing::kOnLock;
  }
  const bool joins = std::ranges::any_of(called, [](const Location& frame) {
    return contains_any(frame.function, {"future", "barrier", "GOMP_parallel", "GOMP_taskwait"});
  });
  return doing == Doing::kOnLock && joins ? Doing::kOnThread : doing;
}

std::string file_of(const CurrentStackRecord& record) {
  const std::string name(record.file.data(), strnlen(record.file.data(), record.file.size()));
  return name.starts_with("pipe:") ? "a pipe" : name;
}

const MpiThreadRecord* mpi_thread_of(const Process& process, const CurrentStackRecord& record) {
  const auto threads = process.records<MpiThreadRecord>();
  const auto found = std::ranges::find(threads, record.tid, &MpiThreadRecord::tid);
  return found == threads.end() ? nullptr : &*found;
}

// A stack of an earlier pass through the same code is as good as one of this.
bool is_outside_mpi(const CurrentStackRecord& record, const MpiThreadRecord* mpi) {
  if (record.tid == 0 || record.activity == format::Activity::kInMpi) return false;
  return mpi == nullptr || (mpi->current_site == format::kNoIndex &&
                            (record.progress == mpi->progress || record.site == mpi->last_site));
}

// glibc's symbols for what its manual calls otherwise.
std::string public_name(std::string_view function) {
  if (contains(function, "pthread_clockjoin")) return "pthread_join";
  for (const std::string_view prefix : {"GI_", "libc_", ""}) {
    function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
    if (function.starts_with(prefix)) function.remove_prefix(prefix.size());
  }
  return std::string(function.substr(0, function.find("_internal")));
}

int interest_in(const Thread& helper) {
  if (helper.doing == Doing::kOnThread) return 0;
  return helper.doing == Doing::kComputing ? 2 : 1;
}

std::vector<Thread> threads_that_matter(const Process& process, CallReader& calls) {
  std::vector<Thread> mains;  // one at most
  std::vector<Thread> helpers;
  for (const auto& record : process.records<CurrentStackRecord>()) {
    const MpiThreadRecord* mpi = mpi_thread_of(process, record);
    const CallPtr place = is_outside_mpi(record, mpi) ? calls.place_of(record) : nullptr;
    const bool main = record.main_thread != 0;
    if (!place || (!main && place->blame.in_middleware)) continue;
    const Doing doing = doing_of(record, place->blame);
    const bool transfers =
        doing == Doing::kOnFile && record.activity == format::Activity::kInFileCall &&
        std::ranges::none_of(called_frames(place->blame), [](const Location& frame) {
          return contains(frame.function, "open");
        });
    (main ? mains : helpers).push_back({place, doing, main, transfers, file_of(record)});
  }
  const auto helper = std::ranges::max_element(helpers, {}, interest_in);
  if (helper == helpers.end()) return mains;
  if (mains.empty()) return interest_in(*helper) == 0 ? mains : std::vector{*helper};
  const Thread& main = mains.front();
  if (main.doing == Doing::kOnThread) return {*helper, main};
  if (main.doing == Doing::kComputing || interest_in(*helper) == 0) return {main};
  return {main, *helper};
}

double since_files_s(const Process& process) {
  uint64_t latest = process.info().start_ticks;
  const auto note = [&latest](const format::IoSiteRecord& site) {
    if (site.bytes != 0 && site.standard_stream == 0) latest = std::max(latest, site.last_ticks);
  };
  std::ranges::for_each(process.records<format::IoSiteRecord>(), note);
  std::ranges::for_each(process.records<format::MpiIoRecord>(), note, &format::MpiIoRecord::site);
  return seconds_since(process, latest);
}

// A rank that fills new memory this fast is building something up.
uint64_t last_growth_ns(const Process& process) {
  constexpr double kLeastBytesPerSecond = 20e6;
  const std::vector<Sample> resident = process.series(format::kResidentBytes);
  for (size_t at = resident.size(); at-- > 1;) {
    const double grown =
        static_cast<double>(resident[at].value) - static_cast<double>(resident[at - 1].value);
    if (grown > kLeastBytesPerSecond * to_seconds(resident[at].time_ns - resident[at - 1].time_ns))
      return resident[at].time_ns;
  }
  return 0;
}

double usual_gap_s(const Process& process, uint32_t from_site) {
  double longest = 0;
  for (const auto& gap : process.records<format::MpiGapRecord>()) {
    if (gap.from_site != from_site || gap.count == 0) continue;
    longest = std::max(longest, process.seconds(gap.ticks / gap.count));
  }
  return longest;
}

}  // namespace

ThreadStack Thread::shown() const {
  const Blame& blame = place->blame;
  const std::span<const Location> called = called_frames(blame);
  // An interpreter's own functions mean nothing to the script's author.
  const bool names_callee =
      !called.empty() && !starts_with_any(called.back().library, {"python", "libpython"}) &&
      (doing != Doing::kComputing || called.back().library != blame.site.library);
  return {doing, main, names_callee ? public_name(called.back().function) : "",
          place->line_and_callers()};
}

Work read_work(const Process& process, CallReader& calls) {
  Work work;
  work.threads = threads_that_matter(process, calls);
  const format::ProcessRecord& info = process.info();
  uint64_t latest = info.start_ticks;
  for (const auto& thread : process.records<MpiThreadRecord>()) {
    const uint64_t ticks = thread.polls != 0 ? thread.polling_since_ticks : thread.left_ticks;
    if (ticks <= latest) continue;
    latest = ticks;
    work.polls = thread.polls != 0;
    work.usual_gap_s = usual_gap_s(process, thread.last_site);
  }
  work.quiet_s = seconds_since(process, latest);
  work.since_files_s = since_files_s(process);
  uint64_t moved_on_ns = std::max(info.start_ns, last_growth_ns(process));
  for (const auto& record : process.records<CurrentStackRecord>()) {
    if (record.tid != 0) moved_on_ns = std::max(moved_on_ns, record.moved_on_ns);
  }
  work.since_moving_on_s = to_seconds(info.last_ns - std::min(moved_on_ns, info.last_ns));
  return work;
}

}  // namespace hpcdiag::hangs
