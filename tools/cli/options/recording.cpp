#include "tools/cli/options/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "analyzers/model/size.hpp"
#include "libprobe/format/gpu_settings.hpp"
#include "libprobe/format/heap.hpp"
#include "libprobe/format/mpi.hpp"
#include "libprobe/format/profile.hpp"
#include "libprobe/format/staging.hpp"
#include "libprobe/format/threads.hpp"
#include "libprobe/format/timeline.hpp"
#include "tools/cli/launch/installation.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kPlainProbe = "libhpcdiag.so";

void set_counters(const std::string& list, JobEnvironment& environment) {
  constexpr size_t kLongestName = 127;
  const Words names = split(list, ",");
  if (join(names, ",") != list || names.size() > format::kMaxUserCounters ||
      std::ranges::any_of(names, [](const auto& name) { return name.size() > kLongestName; })) {
    throw Error("--counters takes 1 to " + std::to_string(format::kMaxUserCounters) +
                " of PAPI's event names with commas between them, such as "
                "PAPI_DP_OPS,perf::PAGE-FAULTS. papi_avail and papi_native_avail list them");
  }
  environment.set(format::kCountersVariable, list);
}

void set_gpu_timeline(const std::string& text, JobEnvironment& environment) {
  uint64_t megabytes = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, megabytes).ptr != end || megabytes == 0 ||
      megabytes > format::kLargestTimelineMb) {
    throw Error(fmt::format("--gpu-timeline takes a number of megabytes from 1 to {}, not '{}'",
                            format::kLargestTimelineMb, text));
  }
  environment.set(format::kGpuTimelineVariable, text);
}

void set_cuda_plugin(bool no_gpu, JobEnvironment& environment) {
  const std::string plugin = parent_folder(installed_file(kPlainProbe)) + "/" + format::kCudaPlugin;
  if (no_gpu) {
    environment.set(format::kGpuOffVariable, "--no-gpu was given");
  } else if (!exists(plugin)) {
    environment.set(format::kGpuOffVariable,
                    "this hpcdiag was built without CUDA; build it where nvcc and CUPTI are found");
  } else {
    // Each variable holds one library, so another profiler that is already named there stays.
    environment.set_default(format::kCudaInjectionVariable, plugin);
    environment.set_default(format::kNvtxInjectionVariable, plugin);
  }
}

// A process can load only one probe, so an `exec` inside a `run --heap` uses the heap probe too.
void set_probe(const OptionalText& heap, bool verify, JobEnvironment& environment) {
  const std::string mode = heap.value_or(variable(format::kHeapVariable));
  if (heap || !mode.empty()) {
    environment.set(format::kHeapVariable, mode.empty() ? "sampled" : mode);
  } else if (!verify && variable(format::kVerifyVariable).empty()) {
    return environment.preload(installed_file(kPlainProbe));
  }
  environment.unload(kPlainProbe);
  environment.preload(installed_file("libhpcdiag-heap.so"));
}

void set_staging(const std::string& where, JobEnvironment& environment) {
  if (where.empty()) return;
  if (where != "auto" && where != "on" && where != "off" && !where.starts_with('/')) {
    throw Error(
        fmt::format("--staging and {} take auto, on, off or the absolute path of a folder on each "
                    "node, not '{}'",
                    format::kStagingVariable, where));
  }
  environment.set(format::kStagingVariable, where);
}

void set_timeline(const std::string& size, JobEnvironment& environment) {
  const double bytes = parse_size("--timeline", size);
  if (bytes != 0 && (bytes < format::kMinTimelineBytes || bytes > format::kMaxTimelineBytes)) {
    throw Error("--timeline: '" + size +
                "' is out of range. Give from 8K to 512M for each process, or 0 for no timeline");
  }
  environment.set(format::kTimelineVariable, std::to_string(static_cast<uint64_t>(bytes)));
}

}  // namespace

void RecordingOptions::declare(Command& command) {
  command.repeated(
      "--counters", "LIST", [this](const Words& given) { counters = given; },
      "Also count these PAPI events, with commas between them");
  command.flag("--no-gpu", no_gpu, "Do not record CUDA");
  command.value(
      "--gpu-timeline", "MB", gpu_timeline,
      fmt::format("Size of each process's GPU timeline (default {})", format::kDefaultTimelineMb));
  Option& mode = command.value("--heap", "MODE", heap,
                               "Find whose memory grows: sample allocations, or track every one");
  mode.kind = Option::Kind::kOptionalValue;
  mode.choices = {"sampled", "exact"};
  command.flag("--stacks", stacks, "Sample call stacks more densely, and keep more of them");
  command.flag("--no-stacks", no_stacks,
               "Do not sample call stacks: no hot functions, and no rules about computing");
  command.value("--staging", "WHERE", staging,
                "Record on each node and copy to DIR: auto (if DIR is on a shared file system), "
                "on, off or a local folder");
  command.value(
      "--timeline", "SIZE", timeline,
      "Size of each process's timeline (default 128K); with more, short calls are recorded too");
  command.flag(
      "--unbuffered", unbuffered,
      "Make standard sends synchronous, so that small messages deadlock where large ones would");
  command.flag("--verify", verify,
               "Add the costlier MPI checks: pending buffers, declared types, conflicting "
               "one-sided accesses, and --unbuffered");
}

JobEnvironment RecordingOptions::environment() const {
  JobEnvironment environment;
  // A program built with GCC's AddressSanitizer otherwise refuses to start under any preload.
  environment.append("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (!counters.empty()) set_counters(join(counters, ","), environment);
  if (gpu_timeline) set_gpu_timeline(*gpu_timeline, environment);
  set_cuda_plugin(no_gpu, environment);
  set_probe(heap, verify, environment);
  // For `import hpcdiag`. The folder holds nothing else, so it hides none of the user's modules.
  environment.append("PYTHONPATH", installed_file("python"));
  if (stacks && no_stacks) throw Error("--stacks and --no-stacks contradict each other: give one");
  if (stacks) environment.set(format::kStacksVariable, format::kDenseStacks);
  if (no_stacks) environment.set(format::kStacksVariable, format::kNoStacks);
  set_staging(staging.value_or(variable(format::kStagingVariable)), environment);
  if (timeline) set_timeline(*timeline, environment);
  if (unbuffered) environment.set(format::kUnbufferedVariable, "1");
  if (verify) environment.set(format::kVerifyVariable, "1");
  return environment;
}

}  // namespace hpcdiag::cli
