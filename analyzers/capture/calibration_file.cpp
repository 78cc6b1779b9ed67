#include "analyzers/capture/calibration_file.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "analyzers/capture/file.hpp"
#include "analyzers/capture/json_number.hpp"

namespace hpcdiag {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr uint64_t kLargestFile = uint64_t{1} << 20;
constexpr double kShortestSeconds = 1e-12;
constexpr double kLongestSeconds = 1e6;

[[noreturn]] void refuse_calibration_file(const std::string& path, std::string_view cause) {
  throw InputError(fmt::format(
      "cannot read the calibration {}: {}. 'hpcdiag calibrate -- mpirun -n 2' makes one", path,
      cause));
}

}  // namespace

Calibration read_calibration(const std::string& path) {
  const InputFile file(path);
  if (!file.is_open()) refuse_calibration_file(path, std::strerror(file.error()));
  if (file.size() > kLargestFile) refuse_calibration_file(path, "it is larger than 1 MiB");
  try {
    const json saved = json::parse(file.text());
    if (integer_of<int>(saved.at("calibration")) != kVersion)
      refuse_calibration_file(path, "it is of another version");
    Calibration calibration{saved.at("launcher").get<std::vector<std::string>>(),
                            saved.at("mpi_library").get<std::string>(),
                            integer_of<int>(saved.at("hosts")),
                            {}};
    uint64_t last_bytes = 0;
    for (const json& each : saved.at("points")) {
      const Calibration::Point point{integer_of<uint32_t>(each.at("bytes")),
                                     each.at("seconds").get<double>()};
      if (point.bytes <= last_bytes || point.seconds < kShortestSeconds ||
          point.seconds > kLongestSeconds) {
        refuse_calibration_file(path, "its sizes do not rise, or a time is impossible");
      }
      last_bytes = point.bytes;
      calibration.points.push_back(point);
    }
    if (calibration.points.empty()) refuse_calibration_file(path, "it has no measurements");
    return calibration;
  } catch (const json::exception&) {
    refuse_calibration_file(path, "it is damaged, or is another kind of file");
  }
}

void write_calibration(const std::string& path, const Calibration& calibration) {
  json saved = {{"calibration", kVersion},
                {"launcher", calibration.launcher},
                {"mpi_library", calibration.mpi_library},
                {"hosts", calibration.hosts}};
  for (const Calibration::Point& point : calibration.points) {
    saved["points"].push_back({{"bytes", point.bytes}, {"seconds", point.seconds}});
  }
  const std::string text = saved.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
  if (const int error = replace_file(path, text)) {
    throw InputError(fmt::format("cannot write {}: {}. Choose another place with -o", path,
                                 std::strerror(error)));
  }
}

std::optional<Calibration> find_calibration(const std::string& folder, const std::string& path) {
  if (!path.empty()) return read_calibration(path);
  const std::string own = folder + '/' + kCalibrationFile;
  if (InputFile(own).error() == ENOENT) return std::nullopt;
  return read_calibration(own);
}

}  // namespace hpcdiag
