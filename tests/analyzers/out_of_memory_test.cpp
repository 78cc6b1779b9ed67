#include <gtest/gtest.h>

#include "analyzers/capture/job.hpp"
#include "fake_capture.hpp"
#include "libprobe/format/ending.hpp"
#include "libprobe/format/heap.hpp"
#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag::test {
namespace {

constexpr const char* kKillsFile = "/sys/fs/cgroup/job/memory.events";
constexpr uint64_t kGigabyte = 1'000'000'000;

// It left no last word, and its memory went from `first` to `last` gigabytes on line 9.
FakeRank vanished(int number, int size, double first, double last, uint64_t cgroup_bytes = 0,
                  uint64_t kills = 3) {
  FakeRank rank(number, size);
  rank.kill();
  rank.info.exit_status = -1;
  rank.info.cgroup_memory_bytes = cgroup_bytes;
  rank.memory([=](double time) { return 1e9 * (first + (last - first) * time); });
  rank.writer.add(format::EndingRecord{});
  format::MemoryLimitsRecord limits{};
  limits.kills_file = rank.writer.text(kKillsFile);
  limits.in_slurm_job = 1;
  limits.cgroup_kills = limits.host_kills = kills;
  rank.writer.add(limits);
  format::HeapSiteRecord site{};
  site.stack = rank.stack({rank.line(9)});
  site.mpi_site = format::kNoIndex;
  site.live_bytes = static_cast<uint64_t>(1e9 * last);
  rank.writer.add(site);
  return rank;
}

std::optional<Finding> found(const std::vector<FakeRank>& ranks, MemoryKills after_job = {}) {
  const FakeCapture capture;
  capture.write(ranks);
  Job job;
  job.exit_status = 137;
  job.memory_kills = std::move(after_job);
  write_job(capture.folder(), job);
  for (const Finding& finding : analyze(capture.folder(), 0).findings) {
    if (finding.rule == "out-of-memory") return finding;
  }
  return std::nullopt;
}

TEST(OutOfMemory, KillThatAnotherRankCountedIsAFact) {
  const Finding finding =
      found({vanished(0, 2, 0.1, 0.1, 4 * kGigabyte, 4), vanished(1, 2, 3.8, 3.8, 4 * kGigabyte)})
          .value();
  EXPECT_EQ(finding.severity, Severity::kError);
  EXPECT_EQ(finding.ranks.text(), "1");
  EXPECT_EQ(finding.site.value().line, 9U);
  EXPECT_PRED2(has, finding.summary, "the cgroup's limit of 4.0 GB");
  EXPECT_PRED2(has, finding.workaround, "--mem=6G");
}

TEST(OutOfMemory, CountAfterTheJobHoldsOnlyForItsHost) {
  const std::vector<FakeRank> ranks = {vanished(0, 1, 0.1, 0.1, 4 * kGigabyte)};
  EXPECT_EQ(found(ranks, {"node", {{kKillsFile, 4}}}).value().severity, Severity::kError);
  EXPECT_FALSE(found(ranks, {"node", {{kKillsFile, 3}}}));
  EXPECT_FALSE(found(ranks, {"login", {{kKillsFile, 4}}}));
  EXPECT_FALSE(found(ranks, {"node", {{format::kHostKillsFile, 4}}}));  // another job's
}

TEST(OutOfMemory, SigkillAloneIsAtMostProbable) {
  EXPECT_EQ(found({vanished(0, 1, 0, 1.5)}).value().severity, Severity::kWarning);
  EXPECT_FALSE(found({vanished(0, 1, 1.5, 1.5)}));
  EXPECT_FALSE(found({vanished(0, 1, 0, 0.1)}));
}

TEST(OutOfMemory, RanksThatFillANodeTogetherAreToBeSpread) {
  std::vector<FakeRank> ranks;
  for (int rank = 0; rank < 8; ++rank) ranks.push_back(vanished(rank, 8, 7.8, 7.8));
  const Finding finding = found(ranks).value();
  EXPECT_PRED2(has, finding.summary, "probably out of memory, at the node's memory of 64 GB");
  EXPECT_PRED2(has, finding.fix, "--ntasks-per-node=5");
}

std::string forecast(const FakeRank& rank) {
  for (const Finding& finding : analyze_ranks({rank}).findings) {
    if (finding.rule == "memory-growth") return finding.cost.text;
  }
  throw std::runtime_error("no growth");
}

TEST(MemoryGrowth, ForecastsAgainstAUlimitThatBinds) {
  FakeRank rank;
  rank.memory([](double time) { return 2e8 * time; });
  format::MemoryLimitsRecord limits{};
  limits.ulimits = {kGigabyte, 500'000'000, 0, 200'000'000};
  rank.writer.add(limits);
  EXPECT_PRED2(has, forecast(rank), "`ulimit -v` of 1.0 GB is reached in another 5.0 s");
}

TEST(MemoryGrowth, MakesNoForecastForARankThatDied) {
  FakeRank rank = vanished(0, 1, 0, 1.5);
  EXPECT_FALSE(has(forecast(rank), "is reached"));
}

}  // namespace
}  // namespace hpcdiag::test
