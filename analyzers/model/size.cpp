#include "analyzers/model/size.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "analyzers/model/input_error.hpp"

namespace hpcdiag {
namespace {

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

}  // namespace

double parse_size(std::string_view setting, std::string_view text) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  // Text pasted from a page may have a no-break space before the unit.
  const size_t unit_at = text.find_first_not_of(" \u00A0", end - text.data());
  const std::optional<double> unit = unit_bytes(text.substr(std::min(unit_at, text.size())));
  if (error != std::errc() || !unit || std::signbit(number) || !std::isfinite(number * *unit)) {
    throw InputError(
        fmt::format("{}: '{}' is not a size. Write it like 50M, '50 MiB' or 1.5GB", setting, text));
  }
  return number * *unit;
}

}  // namespace hpcdiag
