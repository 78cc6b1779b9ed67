#include "libprobe/collectors/io/calls.hpp"

#include <fcntl.h>

#include "libprobe/stacks/python_start.hpp"

namespace hpcdiag::probe::io {
namespace {

// A rough threshold: a nanosecond is 1 to 4 ticks.
constexpr uint64_t kSlowCallTicks = 1'000'000;

// Empty unless it is absolute, or relative to the working folder. The kernel has read it already.
std::string_view name_of(const CallByName& call) {
  if (call.path == nullptr || (call.folder != AT_FDCWD && call.path[0] != '/')) return {};
  return call.path;
}

uint32_t file_for(std::string_view name, uint32_t stack) {
  if (name.empty()) return kUnlistedFile;
  const RecentName recent(name);
  uint32_t file = recent.any_file();
  if (file != kUnexamined) return file;
  if (stack == format::kNoIndex || !is_recorded_process()) return kUnlistedFile;
  on_probe_stack([&] { file = file_looked_up(name); });
  recent.remember(file, false);
  return file;
}

}  // namespace

void count_call(const FileCall& call, uint32_t file, uint64_t start, int64_t result) {
  const uint64_t elapsed = ticks_since(start);
  thread_context.file_call_frame = 0;
  const bool prints = call.prints();
  // After a slow call, check that the descriptor has not become a socket or a pipe meanwhile.
  if (elapsed > kSlowCallTicks && call.operation != IoOperation::kClose && !prints) {
    file = confirm(call.descriptor, file);
  }
  Sites* sites = file != kNotAFile && recording() ? Sites::of_this_thread() : nullptr;
  if (sites == nullptr) return;
  FinishedCall finished{call.operation, call.interface, call.caller, file, start, elapsed};
  finished.bytes = std::max<int64_t>(result, 0);
  finished.failed = result < 0;
  finished.standard_stream = prints;
  Offsets::place(call.descriptor, call.offset, finished.bytes, finished.placement);
  sites->count(finished, Sites::stack());
}

void count_open(const CallByName& call, uint64_t start, int descriptor) {
  forget(descriptor);
  if (descriptor < 0) return count_by_name(call, start, true);
  thread_context.file_call_frame = 0;
  if (is_below_mpi_io()) return opened_below_mpi(descriptor, name_of(call));
  if (!is_job_io()) return;
  const uint64_t elapsed = ticks_since(start);
  python::file_opened();
  const std::string_view name = name_of(call);
  if (is_kernel_path(name)) return;
  const uint32_t file = examine_opened(descriptor, name);
  if (file == kNotAFile) return forget(descriptor);  // closedir, for one, will close it unseen
  if (Sites* sites = Sites::of_this_thread()) {
    sites->count({call.operation, call.interface, call.caller, file, start, elapsed},
                 Sites::stack());
  }
}

void count_by_name(const CallByName& call, uint64_t start, bool failed) {
  thread_context.file_call_frame = 0;
  if (!is_job_io()) return;
  const uint64_t elapsed = ticks_since(start);
  // After some failures, such as for a bad flag, the kernel has not read the name.
  const bool was_read = !failed || errno == ENOENT || errno == ENOTDIR || errno == EEXIST ||
                        errno == EACCES || errno == EISDIR;
  const std::string_view name = was_read ? name_of(call) : std::string_view();
  Sites* sites = is_kernel_path(name) ? nullptr : Sites::of_this_thread();
  if (sites == nullptr) return;
  const uint32_t stack = sites->stack_for_look_up(elapsed > kSlowCallTicks);
  sites->count({call.operation, call.interface, call.caller, file_for(name, stack), start, elapsed,
                0, failed},
               stack);
}

}  // namespace hpcdiag::probe::io
