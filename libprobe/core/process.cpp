#include "libprobe/core/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "libprobe/core/collector.hpp"
#include "libprobe/core/descriptors.hpp"
#include "libprobe/core/identity.hpp"
#include "libprobe/core/image.hpp"
#include "libprobe/core/node_folder.hpp"
#include "libprobe/core/sampler.hpp"
#include "libprobe/core/staging.hpp"
#include "libprobe/core/table.hpp"
#include "libprobe/core/warning.hpp"
#include "libprobe/format/environment.hpp"
#include "libprobe/format/launch.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern const hpcdiag::probe::Collector __start_hpcdiag_collectors[];
[[gnu::visibility("hidden")]] extern const hpcdiag::probe::Collector __stop_hpcdiag_collectors[];
}

namespace hpcdiag::probe {

std::atomic<bool> is_recording{false};

namespace {

enum class Phase {
  kUnstarted,
  kOff,       // for good
  kDormant,   // a shell, a launcher or a forked child: off, unless it turns out to be a worker
  kInMemory,  // recording, with no file yet
  kKept,
};

SpinLock life_lock;
std::atomic<Phase> phase{Phase::kUnstarted};
std::array<char, PATH_MAX> folder;
const char* own_folder = nullptr;  // that, or one on this node
format::ProcessRecord before_start;
format::ProcessRecord* record = &before_start;
pthread_key_t main_thread_key;

void run_hooks(void (*Collector::*hook)()) {
  for (const Collector& collector : collectors()) {
    if (collector.*hook != nullptr) (collector.*hook)();
  }
}

void begin_recording() {
  const bool first_time = record == &before_start;
  if (first_time)
    record = Table<format::ProcessRecord>::append({}, format::Evidence::kCalls).record;
  identify(*record);
  if (first_time) run_hooks(&Collector::start);
  phase = Phase::kInMemory;
  is_recording = true;
}

// True for the image that a named process, such as a wrapper program, left when it called exec.
bool is_bystander_file(const char* path) {
  struct Start {
    format::ImageHeader image;
    format::SectionHeader section;
    format::ProcessRecord process;
  } start{};
  std::array<char, sizeof start + 1> bytes{};
  if (read_file(path, bytes).size() != sizeof start) return false;
  std::memcpy(&start, bytes.data(), sizeof start);
  return start.section.kind == format::ProcessRecord::kKind && start.process.uses == 0 &&
         start.process.exit_status < 0;
}

// Process ids come round again, in long scripts and in containers.
int create_file(Path& path) {
  constexpr int kMostReusesOfPid = 10000;
  int error = EEXIST;
  for (int reuse = 0; error == EEXIST && reuse < kMostReusesOfPid; ++reuse) {
    path = path_of("%s/%s-%d-%d%s", own_folder, host_name(), getpid(), reuse,
                   format::kContainerSuffix);
    if (is_named_by_user() && is_bystander_file(path.data())) unlink(path.data());
    error = image::attach(path.data());
  }
  return error;
}

void give_file() {
  Path path;
  const int error = create_file(path);
  if (error == 0) return;
  warn("cannot write %s (%s): the job goes on, but this process is not recorded", path.data(),
       std::strerror(error));
}

void keep() {
  with_spare_descriptors([] {
    describe(*record);
    own_folder = staging::begin(folder.data());
    give_file();
  });
  phase = Phase::kKept;
  run_hooks(&Collector::kept);
  start_sampler();
}

void in_forked_child() {
  SpinLock::forget_holders();
  if (phase == Phase::kOff) return;
  is_recording = false;
  forget_sampler();
  image::detach();
  phase = record->uses == 0 ? Phase::kDormant : Phase::kOff;
}

void at_exit(int status, void* /*unused*/) {
  // An exit from a signal handler may have interrupted the probe, with a lock held.
  if (phase != Phase::kKept || InsideProbe::active()) return;
  if (record->pid != static_cast<uint32_t>(getpid())) return;  // a child of vfork or clone
  const InsideProbe inside;
  stop_sampler();
  record->exit_status = status & 0xff;
  run_hooks(&Collector::finish);
  mark_alive(*record);
  is_recording = false;
  phase = Phase::kOff;
  with_spare_descriptors([] {
    image::seal();
    staging::end();
  });
}

[[gnu::constructor]] void at_load() {
  start_probe();
  if (phase == Phase::kOff) return;
  const InsideProbe inside;
  // Registered before the C runtime's own handler, so it runs after every library's destructors.
  on_exit(at_exit, nullptr);
  // After pthread_exit in main the process lasts as long as any thread, so ours must go.
  if (pthread_key_create(&main_thread_key, [](void*) { stop_sampler(); }) == 0) {
    pthread_setspecific(main_thread_key, &main_thread_key);
  }
}

}  // namespace

std::span<const Collector> collectors() {
  return {__start_hpcdiag_collectors, __stop_hpcdiag_collectors};
}

void start_probe() {
  if (phase != Phase::kUnstarted || InsideProbe::active()) return;
  const Locked locked(life_lock);
  if (phase != Phase::kUnstarted) return;
  const char* output = std::getenv(format::kOutputVariable);
  if (output == nullptr || *output == '\0') {
    phase = Phase::kOff;
    return;
  }
  std::snprintf(folder.data(), folder.size(), "%s", output);
  own_folder = folder.data();
  pthread_atfork(nullptr, nullptr, in_forked_child);
  if (format::is_starter(file_name(program_path())) ||
      format::is_launcher(program_invocation_short_name)) {
    phase = Phase::kDormant;
    return;
  }
  begin_recording();
  if (is_named_by_user()) keep();
}

bool keep_process(format::Use use) {
  start_probe();
  if (phase == Phase::kOff || phase == Phase::kUnstarted) return false;
  if ((observe(record->uses) & use) != 0) return recording();
  const Locked locked(life_lock);
  if (phase == Phase::kDormant) begin_recording();
  publish(record->uses, record->uses | use);
  if (phase == Phase::kInMemory) keep();
  return recording();
}

const char* output_folder() {
  return own_folder;
}

format::ProcessRecord& process_record() {
  return *record;
}

void lose(format::Evidence evidence, uint64_t count) {
  __atomic_fetch_add(&record->lost[static_cast<size_t>(evidence)], count, __ATOMIC_RELAXED);
}

void note(format::Evidence evidence, std::string_view text) {
  Table<format::NoteRecord>::append({evidence, 0, store_text(text)}, evidence);
}

}  // namespace hpcdiag::probe
