#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/objects/kinds.hpp"
#include "analyzers/trend/trend.hpp"

namespace hpcdiag::rules {
namespace {

constexpr double kLeastGrowth = 2e6;
constexpr double kLargestFigure = 1e15;
// Touching an old allocation for the first time raises resident memory and not data size.
constexpr double kLeastDataShare = 0.5;
// Ranks this close in rate are said to grow alike.
constexpr double kAlike = 0.8;

// Sums are of whole numbers, so that they don't depend on the order of the ranks.
uint64_t whole(double figure) {
  return static_cast<uint64_t>(std::clamp(figure, 0.0, kLargestFigure));
}

struct Host {
  uint64_t used_bytes = 0;
  uint64_t bytes_per_minute = 0;
  uint64_t node_bytes = 0;
  uint64_t cgroup_bytes = 0;

  void merge(const Host& other) {
    used_bytes += other.used_bytes;
    bytes_per_minute += other.bytes_per_minute;
    node_bytes = std::max(node_bytes, other.node_bytes);
    cgroup_bytes = std::max(cgroup_bytes, other.cgroup_bytes);
  }
  bool cgroup_binds() const {
    return cgroup_bytes != 0 && (node_bytes == 0 || cgroup_bytes < node_bytes);
  }
  uint64_t limit() const { return cgroup_binds() ? cgroup_bytes : node_bytes; }
  double seconds_left() const {
    return 60.0 * static_cast<double>(limit() - std::min(limit(), used_bytes)) /
           static_cast<double>(bytes_per_minute);
  }
};

class MemoryGrowth {
 public:
  void visit(const Process& process, Symbols& /*symbols*/) {
    const Window window = working_window(process);
    const std::vector<Sample> anonymous = program_bytes(process, format::kAnonymousBytes);
    const Trend trend = find_trend(anonymous, window);
    const bool long_enough = process.since_start_s(window.last_ns) >= kShortestTrendS;
    if (anonymous.empty() && long_enough) unsampled_.add(process.rank());
    judged_ |= trend.judged;

    Host host{0, 0, process.info().host_memory_bytes, process.info().cgroup_memory_bytes};
    for (const Sample& sample : anonymous) {
      if (sample.time_ns <= window.last_ns) host.used_bytes = sample.value;
    }
    const Trend data = find_trend(program_bytes(process, format::kDataBytes), window);
    if (trend.steady && trend.growth >= kLeastGrowth &&
        data.growth >= kLeastDataShare * trend.growth) {
      host.bytes_per_minute = std::max<uint64_t>(whole(trend.per_second * 60), 1);
      ranks_.add(process.rank());
      bytes_ += whole(trend.growth);
      fastest_ = std::max(fastest_, host.bytes_per_minute);
      slowest_ = std::min(slowest_, host.bytes_per_minute);
      note_rising_objects(process, window, trend);
    }
    hosts_[std::string(process.text(process.info().host))].merge(host);
  }

  void merge(const MemoryGrowth& other) {
    judged_ |= other.judged_;
    unsampled_.merge(other.unsampled_);
    ranks_.merge(other.ranks_);
    bytes_ += other.bytes_;
    fastest_ = std::max(fastest_, other.fastest_);
    slowest_ = std::min(slowest_, other.slowest_);
    rising_.insert(other.rising_.begin(), other.rising_.end());
    for (const auto& [name, host] : other.hosts_) hosts_[name].merge(host);
  }

  Verdict finish(const RunContext& /*run*/) const {
    Verdict verdict;
    if (!ranks_.empty()) verdict.diagnoses.push_back(diagnose());
    if (!unsampled_.empty()) {
      verdict.not_evaluated = fmt::format("memory was not sampled on {}", ranks_text(unsampled_));
    }
    if (!judged_) verdict.not_applicable = "the run was too short to tell growth from warm-up";
    return verdict;
  }

 private:
  void note_rising_objects(const Process& process, Window window, const Trend& memory) {
    for (uint32_t index = 0; index < format::kObjectKinds; ++index) {
      const auto kind = static_cast<format::ObjectKind>(index);
      const Trend live = find_trend(process.series(format::kLiveObjects, index), window);
      if (live.steady && memory.growth <= live.growth * words_for(kind).most_bytes) {
        rising_.insert(kind);
      }
    }
  }

  const Host* first_to_fill() const {
    const Host* first = nullptr;
    for (const auto& [name, host] : hosts_) {
      if (host.bytes_per_minute == 0 || host.limit() == 0) continue;
      if (first == nullptr || host.seconds_left() < first->seconds_left()) first = &host;
    }
    return first;
  }

  std::string rate_text() const {
    const auto fastest = static_cast<double>(fastest_);
    const std::string rate = bytes_text(fastest) + " a minute";
    if (ranks_.size() == 1) return rate;
    return static_cast<double>(slowest_) >= kAlike * fastest ? rate + " on each rank"
                                                             : "up to " + rate + " on one rank";
  }

  Diagnosis diagnose() const {
    Diagnosis diagnosis;
    Finding& finding = diagnosis.finding;
    finding.ranks = ranks_;
    finding.summary = fmt::format("memory grew steadily after warm-up, by {} in all",
                                  bytes_text(static_cast<double>(bytes_)));
    finding.cost.bytes = bytes_;
    finding.cost.text = rate_text() + ", and still growing at the end";
    finding.evidence.emplace_back("bytes_per_second", static_cast<double>(fastest_) / 60);
    if (const Host* host = first_to_fill()) {
      finding.cost.text += fmt::format("; at that rate the {} of {} is reached in another {}",
                                       host->cgroup_binds() ? "cgroup's limit" : "node's memory",
                                       bytes_text(static_cast<double>(host->limit())),
                                       duration_text(host->seconds_left()));
      finding.evidence.emplace_back("limit", host->cgroup_binds() ? "cgroup" : "node");
      finding.evidence.emplace_back("limit_bytes", host->limit());
      finding.evidence.emplace_back("seconds_to_limit", host->seconds_left());
    }

    std::vector<std::string> rising;
    for (const format::ObjectKind kind : rising_) {
      rising.emplace_back(words_for(kind).many);
      for (const char* rule : {"request-leak", "request-pileup", "handle-leak"}) {
        diagnosis.links.push_back({.rule = rule,
                                   .match = Link::Match::kSharedRanks,
                                   .topic = rising.back(),
                                   .gives_cost = true});
      }
    }
    finding.evidence.emplace_back("rising_objects", Value::List(rising.begin(), rising.end()));
    finding.fix = rising.empty()
                      ? "No MPI request or handle accounts for it. Look for memory that each "
                        "step allocates and keeps, in the program or a library it calls."
                      : fmt::format("Live {} rose with it: release them, then measure again.",
                                    list_text(rising));
    return diagnosis;
  }

  bool judged_ = false;
  RankSet unsampled_;
  RankSet ranks_;
  uint64_t bytes_ = 0;
  uint64_t fastest_ = 0;  // bytes a minute
  uint64_t slowest_ = UINT64_MAX;
  std::set<format::ObjectKind> rising_;
  std::map<std::string, Host> hosts_;
};

}  // namespace

RuleDefinition memory_growth() {
  return {.make = Rule::make<MemoryGrowth>,
          .worst = Severity::kWarning,
          .summary = "Memory keeps growing after warm-up",
          .evidence = {format::Evidence::kMemory}};
}

}  // namespace hpcdiag::rules
