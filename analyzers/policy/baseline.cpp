#include "analyzers/policy/baseline.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "analyzers/capture/file.hpp"
#include "analyzers/capture/json_number.hpp"
#include "analyzers/model/input_error.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/policy/settings_file.hpp"

namespace hpcdiag {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr uint64_t kBaselineMostBytes = uint64_t{16} << 20;

}  // namespace

Baseline Baseline::read(const std::string& path) {
  const auto refusal = [&path](std::string_view cause) {
    return InputError(fmt::format(
        "'{}' is not a baseline: {}. Write one with: hpcdiag check DIR --write-baseline FILE", path,
        cause));
  };
  Baseline baseline;
  try {
    const Json root = Json::parse(read_settings_file(path, "baseline", kBaselineMostBytes));
    if (integer_of<int>(root.at("baseline")) > kVersion) {
      throw InputError(fmt::format("'{}' was written by a later hpcdiag. Use that version", path));
    }
    for (const Json& entry : root.at("findings")) {
      const auto severity = parse_severity(entry.at("severity").get<std::string>());
      if (!severity) throw refusal("a severity is not error, warning or note");
      baseline.entries_[entry.at("fingerprint").get<std::string>()].severity = *severity;
    }
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw refusal(cause.substr(cause.find(' ') + 1));  // after the library's own code for it
  }
  return baseline;
}

void Baseline::write(const std::string& path) const {
  Json findings = Json::array();
  for (const auto& [fingerprint, entry] : entries_) {
    findings.push_back({{"fingerprint", fingerprint},
                        {"severity", severity_name(entry.severity)},
                        {"rule", entry.rule},
                        {"file", entry.file},
                        {"function", entry.function}});
  }
  const Json root = {{"baseline", kVersion}, {"findings", findings}};
  const std::string text = root.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  if (const int error = replace_file(path, text)) {
    throw InputError(
        fmt::format("cannot write '{}': {}. Choose another path", path, std::strerror(error)));
  }
}

void Baseline::add(const Report& report) {
  for (const Finding& finding : report.findings) {
    const Location site = finding.site.value_or(Location{});
    Entry& entry = entries_[finding.fingerprint];
    entry = {std::max(entry.severity, finding.severity), finding.rule,
             std::string(site.path.empty() ? site.library : file_name(site.path)), site.function};
  }
}

bool Baseline::accepts(const Finding& finding) const {
  const auto entry = entries_.find(finding.fingerprint);
  return entry != entries_.end() && finding.severity <= entry->second.severity;
}

}  // namespace hpcdiag
