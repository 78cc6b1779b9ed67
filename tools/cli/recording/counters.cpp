#include <algorithm>

#include "libprobe/format/threads.hpp"
#include "tools/cli/launch/recording.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

void configure_counters(const Arguments& arguments, JobEnvironment& environment) {
  constexpr size_t kLongestName = 127;
  std::string list;
  for (const std::string& value : arguments.values("--counters")) list += value + ',';
  if (list.empty()) return;
  size_t names = 0;
  for (size_t at = 0; at < list.size(); at = list.find(',', at) + 1, ++names) {
    const size_t length = list.find(',', at) - at;
    if (length == 0 || length > kLongestName || names == format::kMaxUserCounters) {
      throw Error("--counters takes 1 to " + std::to_string(format::kMaxUserCounters) +
                  " of PAPI's event names with commas between them, such as "
                  "PAPI_DP_OPS,perf::PAGE-FAULTS. papi_avail and papi_native_avail list them");
    }
  }
  list.pop_back();
  environment.set(format::kCountersVariable, list);
}

}  // namespace

Recording counters_recording() {
  return {.options = {{Option::Kind::kValue, "--counters",
                       "Also count these PAPI events, with commas between them", "LIST"}},
          .configure = configure_counters};
}

}  // namespace hpcdiag::cli
