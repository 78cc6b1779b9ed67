// Made-up ranks on a host of 2 sockets, 128 cores and 256 hardware threads.
#pragma once

#include <algorithm>

#include "../analyzers/fake_capture.hpp"
#include "libprobe/format/threads.hpp"

namespace hpcdiag::test {

inline constexpr int kCores = 128;
inline constexpr double kRunNs = 2e9;

// What each of some threads does between `from` and `to`, as shares of that time. Else they sleep.
struct Threads {
  int count = 1;
  int first_core = 0;
  int cores = kCores;
  double cpu = 1;
  double delay = 0;
  double spinning = 0;  // of both
  double from = 0;
  double to = 1;
  const char* creator = nullptr;  // null: the main thread, and then OpenMP workers
};

// As Linux numbers them: core n has CPUs n and n + 128.
inline format::Span cpu_set(FakeRank& rank, int first_core, int cores) {
  std::array<format::CpuWordRecord, 4> words{};
  for (int core = first_core; core < first_core + cores; ++core) {
    for (const int cpu : {core, core + kCores}) words[cpu / 64].bits |= uint64_t{1} << cpu % 64;
  }
  return rank.writer.add_all<format::CpuWordRecord>(words);
}

struct Rank : FakeRank {
  Rank(int rank, int size, const std::vector<Threads>& groups, const char* launcher = "openmpi")
      : FakeRank(rank, size) {
    info.launcher = writer.text(launcher);
    info.arguments = writer.text(std::string_view("./app\0", 6));
    mpi.library = writer.text(launcher == std::string("openmpi") ? "Open MPI v4.1.4" : "MPICH");
    for (uint16_t cpu = 0; cpu < 2 * kCores; ++cpu) {
      const auto core = static_cast<uint16_t>(cpu % kCores);
      writer.add(format::CpuRecord{cpu, core, static_cast<uint16_t>(core / 16),
                                   static_cast<uint16_t>(core / 64)});
    }
    std::array<std::vector<Threads>, 2> parties;
    for (const Threads& group : groups) {
      for (int thread = 0; thread < group.count; ++thread) {
        const bool main = parties[0].empty();
        parties[!main && group.creator == nullptr ? 1 : 0].push_back(group);
        add_thread(group, main);
      }
    }
    for (const uint32_t party : {0, 1}) {
      add_series(format::kCpuNs, party, parties[party], &Threads::cpu, false);
      add_series(format::kDelayNs, party, parties[party], &Threads::delay, false);
      add_series(format::kSpinCpuNs, party, parties[party], &Threads::cpu, true);
      add_series(format::kSpinDelayNs, party, parties[party], &Threads::delay, true);
    }
  }

  void add_thread(const Threads& group, bool main) {
    const auto ns = [&](double share) {
      return static_cast<uint64_t>(share * (group.to - group.from) * kRunNs);
    };
    const char* creator = group.creator != nullptr ? group.creator : "/lib/libgomp.so.1";
    writer.add(format::ThreadRecord{
        1, 1, main ? format::ThreadOrigin::kMain : format::ThreadOrigin::kCreated,
        main ? format::kNoIndex : stack({in_module(creator, 1)}),
        cpu_set(*this, group.first_core, group.cores), ns(group.cpu), ns(group.delay), 0,
        ns(group.cpu * group.spinning), ns(group.delay * group.spinning),
        !main && group.creator == nullptr ? 1U : 0U, 0});
  }

  void add_series(format::Metric metric, uint32_t party, const std::vector<Threads>& threads,
                  double Threads::*rate, bool spinning) {
    series(metric, party, [&](double time) {
      double total = 0;
      for (const Threads& each : threads) {
        total += each.*rate * (spinning ? each.spinning : 1) *
                 (std::clamp(time, each.from, each.to) - each.from);
      }
      return total * kRunNs;
    });
  }

  void variable(const char* name, const char* value) {
    writer.add(format::VariableRecord{writer.text(name), writer.text(value)});
  }

  static uint64_t ticks(double seconds) { return static_cast<uint64_t>(seconds * 2e9); }

  void wait_in(const char* function, double seconds, uint64_t calls = 1) {
    writer.add(format::MpiCallsRecord{
        site(function, 40), 4, calls, 8, ticks(seconds), 1, ticks(seconds) / calls, {}});
  }

  void region(double seconds, const std::vector<double>& work_s, uint64_t count = 1,
              uint8_t has_tasks = 0) {
    info.uses |= format::kUsesOpenMp;
    const auto team = static_cast<uint32_t>(work_s.size());
    const uint32_t index = writer.add(format::ParallelRegionRecord{line(20),
                                                                   format::kNoIndex,
                                                                   team,
                                                                   team,
                                                                   has_tasks,
                                                                   0,
                                                                   {},
                                                                   count,
                                                                   ticks(seconds),
                                                                   ticks(seconds) * team,
                                                                   {}});
    for (uint32_t number = 0; number < team; ++number) {
      writer.add(format::TeamMemberRecord{index, number, count, count, ticks(work_s[number]), {}});
    }
  }

  void quota(double cpus, double throttled_cpu_s) {
    writer.add(format::CpuLimitsRecord{
        {}, writer.text("/sys/fs/cgroup"), static_cast<uint64_t>(cpus * 1e5), 100000, 0, 0});
    series(format::kQuotaPeriods, 0, [](double time) { return 20 * time; });
    series(format::kThrottledPeriods, 0, [](double time) { return 20 * time; });
    series(format::kThrottledNs, 0, [&](double time) { return throttled_cpu_s * 1e9 * time; });
  }
};

inline Report run(int size, const std::function<Rank(int)>& make, const std::string& command = "",
                  unsigned threads = 0) {
  const FakeCapture capture;
  std::vector<FakeRank> ranks;
  ranks.reserve(size);
  for (int rank = 0; rank < size; ++rank) ranks.push_back(make(rank));
  capture.write(ranks);
  if (!command.empty()) {
    std::string words = '"' + command + '"';
    for (size_t at = 0; (at = words.find(' ')) != std::string::npos;) words.replace(at, 1, "\",\"");
    capture.write("job.json", "{\"format\": 1, \"command\": [" + words + "], \"exit_status\": 0}");
  }
  return analyze(capture.folder(), threads);
}

}  // namespace hpcdiag::test
