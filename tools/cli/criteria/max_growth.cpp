#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "analyzers/model/heap.hpp"
#include "analyzers/model/wording.hpp"
#include "tools/cli/gate.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kOption = "--max-growth";

// As in coreutils and Slurm, a bare letter is a power of 1,024.
std::optional<double> unit_bytes(std::string_view written) {
  std::string unit;
  for (const unsigned char letter : written) unit += static_cast<char>(std::tolower(letter));
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) return {};
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
}

double parse_size(const std::string& text) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const size_t unit_at = text.find_first_not_of(' ', end - text.data());
  const std::optional<double> unit = unit_bytes(text.substr(std::min(unit_at, text.size())));
  if (error != std::errc() || !unit || std::signbit(number) || !std::isfinite(number * *unit)) {
    throw Error(
        fmt::format("{}: '{}' is not a size. Write it like 50M, '50 MiB' or 1.5GB", kOption, text));
  }
  return number * *unit;
}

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
  return [limit = parse_size(*size)](const Report& report, Verdict& verdict) {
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
