// The result of `hpcdiag calibrate`, on its own or inside a capture.
#pragma once

#include "analyzers/model/calibration.hpp"
#include "analyzers/model/input_error.hpp"

namespace hpcdiag {

inline constexpr const char* kCalibrationFile = "calibration.json";

// These throw InputError.
Calibration read_calibration(const std::string& path);
void write_calibration(const std::string& path, const Calibration& calibration);

// From `path`; if that is empty, the capture's own, if it has one.
std::optional<Calibration> find_calibration(const std::string& folder, const std::string& path);

}  // namespace hpcdiag
