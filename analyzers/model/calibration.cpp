#include "analyzers/model/calibration.hpp"

#include <algorithm>

namespace hpcdiag {

double Calibration::seconds(double bytes) const {
  const auto size = [](const Point& point) { return static_cast<double>(point.bytes); };
  const auto above = std::find_if(points.begin(), points.end(),
                                  [&](const Point& point) { return size(point) >= bytes; });
  if (above == points.begin()) return above->seconds;
  const Point& below = *(above - 1);
  if (above == points.end()) return below.seconds * bytes / size(below);
  return below.seconds +
         (above->seconds - below.seconds) * (bytes - size(below)) / (size(*above) - size(below));
}

double assumed_seconds(double bytes) {
  constexpr double kLatencySeconds = 1e-6;
  constexpr double kBytesPerSecond = 5e9;
  return kLatencySeconds + bytes / kBytesPerSecond;
}

}  // namespace hpcdiag
