#include <fmt/core.h>

#include "analyzers/model/heap.hpp"
#include "analyzers/model/size.hpp"
#include "analyzers/model/wording.hpp"
#include "tools/cli/gate.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kOption = "--max-growth";

void judge(double limit, const Report& report, Verdict& verdict) {
  const auto* growth = report.part<GrowthSummary>();
  const std::string allowed = fmt::format("{} {}", kOption, bytes_text(limit));
  if (growth == nullptr || !growth->largest || !growth->unjudged.empty()) {
    verdict.doubts.push_back(fmt::format(
        "{} cannot be judged: the run was too short to tell growth from warm-up, or its memory "
        "was not sampled",
        kOption));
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

Judge prepare(const Arguments& arguments) {
  const std::optional<std::string> size = arguments.value(kOption);
  if (!size) return {};
  return [limit = parse_size(kOption, *size)](const Report& report, Verdict& verdict) {
    judge(limit, report, verdict);
  };
}

}  // namespace

Criterion max_growth_criterion() {
  return {.options = {{.kind = Option::Kind::kValue,
                       .name = kOption,
                       .help = "Fail if a rank grows by more than this after warm-up, such as 50M",
                       .value_name = "SIZE"}},
          .prepare = prepare};
}

}  // namespace hpcdiag::cli
