#include <algorithm>
#include <map>
#include <tuple>

#include "analyzers/framework/summary.hpp"
#include "analyzers/objects/kinds.hpp"
#include "analyzers/trend/trend.hpp"

namespace hpcdiag::summaries {
namespace {

constexpr size_t kRanksShown = 4;

std::vector<Point> curve(const Process& process, const std::vector<Sample>& samples) {
  std::vector<Point> points;
  points.reserve(samples.size());
  for (const Sample& sample : samples) {
    points.push_back({process.since_start_s(sample.time_ns), static_cast<double>(sample.value)});
  }
  return points;
}

uint64_t highest(const std::vector<Sample>& samples) {
  uint64_t value = 0;
  for (const Sample& sample : samples) value = std::max(value, sample.value);
  return value;
}

class Memory {
 public:
  void visit(const Process& process, Symbols& /*symbols*/) {
    const std::vector<Sample> resident = process.series(format::kResidentBytes);
    if (resident.empty()) return;
    peak_ = std::max(peak_, std::optional(highest(resident)));

    const std::vector<Sample> anonymous = program_bytes(process, format::kAnonymousBytes);
    RankMemory rank{process.rank(), curve(process, resident), curve(process, anonymous), {}};
    for (uint32_t kind = 0; kind < format::kObjectKinds; ++kind) {
      const std::vector<Sample> live = process.series(format::kLiveObjects, kind);
      if (highest(live) == 0) continue;
      rank.live_objects.push_back(
          {std::string(words_for(static_cast<format::ObjectKind>(kind)).many),
           curve(process, live)});
    }
    const double growth = find_trend(anonymous, working_window(process)).growth;
    shown_.emplace(Order(-growth, process.rank(), process.info().start_unix_ns), std::move(rank));
    trim();
  }

  void merge(const Memory& other) {
    peak_ = std::max(peak_, other.peak_);
    shown_.insert(other.shown_.begin(), other.shown_.end());
    trim();
  }

  void finish(Report& report) const {
    report.memory.peak_resident_bytes = peak_;
    for (const auto& [order, rank] : shown_) report.memory.ranks.push_back(rank);
  }

 private:
  using Order = std::tuple<double, int, uint64_t>;  // most growth first

  void trim() {
    while (shown_.size() > kRanksShown) shown_.erase(std::prev(shown_.end()));
  }

  std::optional<uint64_t> peak_;
  std::map<Order, RankMemory> shown_;
};

}  // namespace

Summary::Maker memory() {
  return Summary::make<Memory>;
}

}  // namespace hpcdiag::summaries
