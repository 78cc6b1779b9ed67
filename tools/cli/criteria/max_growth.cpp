#include <fmt/core.h>

#include "analyzers/model/heap.hpp"
#include "analyzers/model/size.hpp"
#include "analyzers/model/wording.hpp"
#include "tools/cli/gate.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kMaxGrowthOption = "--max-growth";

void judge_max_growth(double limit, const Report& report, Verdict& verdict) {
  const auto* growth = report.part<GrowthSummary>();
  const std::string allowed = fmt::format("{} {}", kMaxGrowthOption, bytes_text(limit));
  if (growth == nullptr || !growth->largest || !growth->unjudged.empty()) {
    verdict.doubts.push_back(fmt::format(
        "{} cannot be judged: the run was too short to tell growth from warm-up, or its memory "
        "was not sampled",
        kMaxGrowthOption));
  }
  if (growth == nullptr || !growth->largest) return;
  const auto bytes = static_cast<double>(growth->largest->bytes);
  if (bytes <= limit) {
    verdict.passes.push_back(
        fmt::format("growth after warm-up was at most {}, within {}", bytes_text(bytes), allowed));
    return;
  }
  verdict.failures.push_back(fmt::format("rank {} grew by {} after warm-up, over {}",
                                         growth->largest->rank, bytes_text(bytes), allowed));
  for (size_t index = 0; index < report.findings.size(); ++index) {
    if (report.findings[index].rule == "memory-growth") verdict.findings.push_back(index);
  }
}

Judge prepare_max_growth(const Arguments& arguments) {
  const std::optional<std::string> size = arguments.value(kMaxGrowthOption);
  if (!size) return {};
  return [limit = parse_size(kMaxGrowthOption, *size)](const Report& report, Verdict& verdict) {
    judge_max_growth(limit, report, verdict);
  };
}

}  // namespace

Criterion max_growth_criterion() {
  return {.options = {{.kind = Option::Kind::kValue,
                       .name = kMaxGrowthOption,
                       .help = "Fail if a rank grows by more than this after warm-up, such as 50M",
                       .value_name = "SIZE"}},
          .prepare = prepare_max_growth};
}

}  // namespace hpcdiag::cli
