#include "libprobe/process/process.hpp"

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "libprobe/base/descriptors.hpp"
#include "libprobe/base/probe_stack.hpp"
#include "libprobe/base/thread_exit.hpp"
#include "libprobe/base/warning.hpp"
#include "libprobe/format/environment.hpp"
#include "libprobe/format/launch.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/loader/next.hpp"
#include "libprobe/node/node_folder.hpp"
#include "libprobe/node/step.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/fork.hpp"
#include "libprobe/process/identity.hpp"
#include "libprobe/process/sampler.hpp"
#include "libprobe/process/serial.hpp"
#include "libprobe/process/staging.hpp"
#include "libprobe/process/watched_signals.hpp"
#include "libprobe/process/workers.hpp"
#include "libprobe/stacks/python.hpp"
#include "libprobe/writer/record_file.hpp"
#include "libprobe/writer/timeline.hpp"

namespace hpcdiag::probe {
namespace {

enum class Phase {
  kOff,
  kDormant,   // a shell or a launcher: off, unless it turns out to use MPI, OpenMP or CUDA
  kInMemory,  // recording, with no file yet
  kHasFile,   // a forked worker or a serial step, with no sampler thread
  kSampled,
};

HPCDIAG_INHERITED std::atomic<bool> loaded{false};
HPCDIAG_INHERITED std::array<char, PATH_MAX> folder{};

SpinLock life_lock{LockLevel::kProcess};
std::atomic<Phase> phase{Phase::kOff};
const char* own_folder = nullptr;  // the capture folder, or one on this node
bool may_be_rank = false;          // a launcher started it, and it is linked to MPI

void begin_recording() {
  own_folder = folder.data();
  create_process_record();
  identify(process_record());
  timeline::read_budget();
  python::note_unknown_version();
  run_hooks(&Collector::start);
  // After pthread_exit in main the process lasts as long as any thread, so ours must go.
  if (thread_id() == getpid()) at_thread_exit([] { stop_sampler(); });
  phase = Phase::kInMemory;
  wiped_on_fork.recording = true;
}

// True for the file that the user's command, such as a wrapper program, left when it called exec.
bool was_left_by_exec(const char* path) {
  struct Start {
    format::ProcessHeader header;
    format::SectionHeader section;
    format::ProcessRecord process;
  } start{};
  std::array<char, sizeof start + 1> bytes{};
  if (read_file(path, bytes).size() != sizeof start) return false;
  std::memcpy(&start, bytes.data(), sizeof start);
  return start.section.kind == format::ProcessRecord::kKind && start.process.uses == 0 &&
         start.process.exit_status < 0;
}

// Process ids are reused, in long scripts and in containers.
int create_file(Path& path) {
  constexpr int kMostReusesOfPid = 10000;
  int error = EEXIST;
  for (int reuse = 0; error == EEXIST && reuse < kMostReusesOfPid; ++reuse) {
    path = path_of("%s/%s-%d-%d%s", own_folder, host_name(), getpid(), reuse,
                   format::kContainerSuffix);
    if (is_named_by_user() && was_left_by_exec(path.data())) unlink(path.data());
    error = record_file::attach(path.data());
  }
  return error;
}

void give_file() {
  describe(process_record());
  Path path;
  if (const int error = create_file(path)) {
    warn("cannot write %s (%s): the job goes on, but this process is not recorded", path.data(),
         error_text(error));
  }
  run_hooks(&Collector::file_created);
}

// Returns true to the first caller, which must start the sampler.
bool add_use(uint32_t use) {
  const Locked locked(life_lock);
  if (phase == Phase::kDormant) begin_recording();
  workers::add_use(format::Use{use});
  publish(process_record().uses, process_record().uses | use);
  if (phase != Phase::kInMemory && phase != Phase::kHasFile) return false;
  with_spare_descriptors([] {
    own_folder = staging::begin(folder.data());
    if (phase == Phase::kInMemory) give_file();
  });
  watched_signals::watch(watched_signals::Which::kAll);
  phase = Phase::kSampled;
  wiped_on_fork.next_sample_ticks = 0;
  workers::share_folder();
  return true;
}

void add_use_and_sample(uint32_t use) {
  bool first = false;
  on_probe_stack([&] { first = add_use(use); });
  if (first) start_sampler();
}

void at_exit(int status, void* /*unused*/) {
  // An exit from a signal handler may have interrupted the probe, with a lock held.
  if (!recording() || !is_recorded_process() || InsideProbe::active()) return;
  run_hooks(&Collector::exits, status, false);
  workers::record_if_worthwhile(true);
  finish_process(status);
}

[[gnu::constructor]] void at_load() {
  start_probe();
  if (phase == Phase::kOff) return;
  const InsideProbe inside;
  // Registered before the C runtime's own handler, so it runs after every library's destructors.
  on_exit(at_exit, nullptr);
}

}  // namespace

// The first call is from a constructor, before a second thread exists: see pthread_create.
void start_probe() {
  if (loaded || InsideProbe::active() || loaded.exchange(true)) return;
  const InsideProbe inside;
  make_thread_exit_key();
  find_dlerror_state();
  find_next_definitions();
  remember_stderr();
  python::look_for_interpreter();
  run_hooks(&Collector::load);
  const char* output = std::getenv(format::kOutputVariable);
  if (output == nullptr || *output == '\0') return;
  std::snprintf(folder.data(), folder.size(), "%s", output);
  save_statics();
  watch_forks();
  own_folder = folder.data();
  if (format::starts_other_programs(file_name(program_path())) ||
      format::is_launcher(program_invocation_short_name)) {
    phase = Phase::kDormant;
    return;
  }
  on_probe_stack([] { begin_recording(); });
  note_loading(process_record());
  is_named_by_user() ? add_use_and_sample(0) : serial::start();
  may_be_rank = find_launcher() != nullptr && global_definition("MPI_Init") != nullptr;
  if (has_file()) return;
  using watched_signals::Which;
  on_probe_stack([] { watched_signals::watch(may_be_rank ? Which::kFaults : Which::kCrashes); });
}

bool record_use(format::Use use) {
  start_probe();
  if (phase == Phase::kOff || has_parents_statics()) return false;
  if ((observe(process_record().uses) & use) == 0) {
    add_use_and_sample(use);
    run_hooks(&Collector::use_begins);
  }
  return recording();
}

const char* output_folder() {
  return own_folder;
}

bool has_file() {
  return phase >= Phase::kHasFile;
}

bool is_serial_step() {
  return phase != Phase::kSampled && serial::kind() != format::AncestryRecord::Serial::kNo;
}

void start_as_worker(uint32_t parent_pid) {
  on_probe_stack([] { begin_recording(); });
  process_record().parent_pid = parent_pid;
}

void give_worker_file(const char* parents_folder) {
  with_spare_descriptors([parents_folder] {
    const Locked locked(life_lock);
    if (phase != Phase::kInMemory) return;
    // A folder on the node is removed when the parent ends.
    if (access(parents_folder, W_OK) == 0) own_folder = parents_folder;
    give_file();
    phase = Phase::kHasFile;
  });
}

// Nobody asked for this record, so a failure is silent, and a kill leaves no half-made file.
void give_serial_file() {
  with_spare_descriptors([] {
    const Locked locked(life_lock);
    if (phase != Phase::kInMemory) return;
    describe(process_record());
    const Path path = path_of("%s/%s-%d-%lu%s", own_folder, host_name(), getpid(),
                              process_record().start_ns, format::kContainerSuffix);
    const Path draft = path_of("%s/.%s-%d.part", own_folder, host_name(), getpid());
    if (record_file::attach_by_draft(path.data(), draft.data()) != 0) return;
    run_hooks(&Collector::file_created);
    phase = Phase::kHasFile;
  });
}

void record_as_failed_rank() {
  if ((observe(process_record().uses) & format::kUsesMpi) != 0) return;
  // A script has MPI only once it has imported it.
  if (!may_be_rank && (has_file() || !python::has_started() || !serial::is_launchers_task()))
    return;
  with_spare_descriptors([] {
    const Locked locked(life_lock);
    publish(process_record().uses, process_record().uses | format::kUsesMpi);
    if (phase != Phase::kInMemory) return;
    give_file();
    phase = Phase::kHasFile;
  });
}

void finish_process(int exit_status) {
  if (!has_file() || (is_serial_step() && serial::has_given_up())) return;
  const InsideProbe inside;
  const bool had_sampler = phase.exchange(Phase::kOff) == Phase::kSampled;
  had_sampler ? stop_sampler() : sample_on_this_thread(true);
  process_record().exit_status = exit_status & 0xff;
  if (!SignalsBlocked::active()) run_hooks(&Collector::finish);
  mark_alive(process_record());
  wiped_on_fork.recording = false;
  with_spare_descriptors([] {
    record_file::seal();
    staging::end();
    print_deferred_warning();
  });
}

}  // namespace hpcdiag::probe
