#include "analyzers/engine/completeness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/endings.hpp"
#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

constexpr size_t kMostListed = 8;

std::string_view evidence_name(format::Evidence evidence) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"MPI calls", "requests and handles", "stacks and call sites", "memory", "threads", "OpenMP",
       "counters", "the GPU", "file I/O", "the heap", "regions", "waiting"});
  const auto index = static_cast<size_t>(evidence);
  return index < kNames.size() ? kNames[index] : "a later version's evidence";
}

const format::MpiSiteRecord* current_site(const Process& process) {
  for (const auto& thread : process.records<format::MpiThreadRecord>()) {
    if (const auto* site = process.record<format::MpiSiteRecord>(thread.current_site)) return site;
  }
  return nullptr;
}

// " in MPI_Recv at halo.c:12 in main", or nothing.
std::string current_call(const Process& process, Symbols& symbols) {
  const format::MpiSiteRecord* site = current_site(process);
  if (site == nullptr) return "";
  // The site's stack is its first call's, which in a library may be another caller's.
  const Blame blame = symbols.blame(process, format::kNoIndex, site->caller);
  return fmt::format(" in {} at {}", process.text(site->function), location_text(blame.site));
}

void shorten(std::vector<std::string>& lines, std::string_view what) {
  if (lines.size() <= kMostListed + 1) return;
  const size_t left_out = lines.size() - kMostListed;
  lines.resize(kMostListed);
  lines.push_back(fmt::format("and {} more {}", count_text(left_out), what));
}

// "node7" for "node7.example.org"; an address stays whole.
std::string short_name(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

std::string hosts_text(const std::set<std::string>& hosts) {
  constexpr size_t kMostNamed = 32;
  std::vector<std::string> names(hosts.begin(), hosts.end());
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(count_text(hosts.size() - kMostNamed) + " more");
  }
  return (hosts.size() == 1 ? "host " : "hosts ") + list_text(names);
}

std::string why_nothing(const Job& job) {
  if (!job.diagnosis.empty()) return "nothing was recorded: " + job.diagnosis;
  if (job.exit_status.value_or(0) != 0) {
    return fmt::format(
        "nothing was recorded: the job ended with status {} before any process could be. See its "
        "own messages",
        *job.exit_status);
  }
  if (job.expects_ranks) {
    return "nothing was recorded: no process that the launcher started was seen to use MPI. The "
           "program may be statically linked, or the launcher may not pass on the environment: "
           "link dynamically, or launch `hpcdiag exec -- PROGRAM` as the program";
  }
  return "nothing was recorded: the job ran only shell commands, or its program is statically "
         "linked or was started with a cleared environment. Link it dynamically, and start it "
         "with `hpcdiag exec -- PROGRAM`";
}

std::string why_only_serial_steps(const Job& job) {
  return "only serial steps were recorded, and the job's main work may lie outside them: " +
         (job.diagnosis.empty() ? "in short commands, a statically linked program, or tasks that "
                                  "use no MPI. Link it dynamically, and start it with `hpcdiag "
                                  "exec -- PROGRAM`"
                                : job.diagnosis);
}

}  // namespace

void Completeness::visit(const Process& process, const ProcessPlace& place, Symbols& symbols) {
  if (!process.identified()) {
    damaged_files_.emplace(file_name(place.path));
    return;
  }
  if (process.is_worker()) return visit_worker(process);
  const format::ProcessRecord& info = process.info();
  const format::MpiRecord* mpi = process.mpi();
  ++processes_;
  uses_ |= info.uses;
  hosts_.emplace(process.text(info.host));
  if (place.next_copy_ms != 0) uncollected_hosts_.emplace(process.text(info.host));
  first_unix_ns_ =
      std::min(first_unix_ns_, info.start_unix_ns - std::min(info.start_unix_ns, info.loading_ns));
  last_unix_ns_ = std::max(
      last_unix_ns_, info.start_unix_ns + (std::max(info.last_ns, info.start_ns) - info.start_ns));
  std::pair arguments(process.rank(), process.arguments());
  if (!arguments_ || arguments < *arguments_) arguments_ = std::move(arguments);
  if (mpi != nullptr && mpi->library.count != 0) mpi_libraries_.emplace(process.text(mpi->library));

  steps_.add(process);

  if (process.damaged()) {
    faults_[{Fault::kDamaged, ""}].add(process.rank());
    return;
  }
  if (info.exit_status > 0) failed_.add(process.rank());
  unseen_mpi_.visit(process);
  note_ending(process, symbols);
  note_losses(process);
}

// A serial step may well load an MPI library that it never uses.
void Completeness::visit_plain(const Process& process) {
  if (!is_serial_step(process) || process.info().uses != 0) unseen_mpi_.visit(process);
}

void Completeness::visit_drawn(const Process& process, const ProcessPlace& place) {
  if (process.damaged()) {
    damaged_files_.emplace(file_name(place.path));
  } else if (process.has_unreadable_table()) {
    faults_[{Fault::kUnreadable, ""}].add(process.rank());
  }
}

// A worker may well end by exec or by its parent's signal. Only its GPU work needs a flush at exit.
void Completeness::visit_worker(const Process& process) {
  const auto add = [&](Fault fault, const std::string& detail) {
    faults_[{fault, detail}].add(process.rank());
  };
  uses_ |= process.info().uses;
  if (process.damaged()) return add(Fault::kDamaged, "");
  if (process.write_error() != 0) add(Fault::kWriteError, std::strerror(process.write_error()));
  if (process.has_unreadable_table()) add(Fault::kUnreadable, "");
  if (!process.sealed() && (process.info().uses & format::kUsesCuda) != 0) {
    note_loss(format::Evidence::kGpu, 1, process.rank(),
              "a forked worker ended by a signal or by _exit, so its last GPU work is missing");
  }
  note_losses(process);
}

void Completeness::note_loss(format::Evidence evidence, uint64_t count, int rank,
                             const std::string& text) {
  lost_[evidence] += std::min(count, UINT64_MAX - lost_[evidence]);
  notes_[{evidence, text}].add(rank);
}

void Completeness::note_ending(const Process& process, Symbols& symbols) {
  const auto add = [&](Fault fault, const std::string& detail) {
    faults_[{fault, detail}].add(process.rank());
  };
  const format::MpiRecord* mpi = process.mpi();
  if (process.mpi_state() == format::MpiState::kAborted) {
    const std::string call = current_call(process, symbols);
    const bool failed =
        !call.empty() && process.function(*current_site(process)).action != format::Action::kAbort;
    add(Fault::kAborted,
        failed ? "exited" + call : fmt::format("aborted with code {}{}", mpi->abort_code, call));
  } else if (!process.sealed() && process.write_error() == 0) {
    const std::string call = current_call(process, symbols);
    add(Fault::kKilled, call.empty() ? "" : "; last seen" + call);
  }
  if (process.write_error() != 0) add(Fault::kWriteError, std::strerror(process.write_error()));
  if (mpi != nullptr && mpi->abi != format::MpiAbi::kOpenMpi &&
      mpi->abi != format::MpiAbi::kMpich) {
    add(Fault::kUnknownMpi, "");
  }
  if (process.has_unreadable_table()) add(Fault::kUnreadable, "");
}

void Completeness::explain_endings(const std::string& account) {
  if (account.empty()) return;
  const size_t guesses = std::erase_if(faults_, [](const auto& entry) {
    return entry.first.first == Fault::kAborted || entry.first.first == Fault::kKilled;
  });
  if (guesses > 0 || account.starts_with(kStoppedBy)) faults_[{Fault::kEnded, account}];
}

void Completeness::note_losses(const Process& process) {
  for (uint32_t index = 0; index < process.info().lost.size(); ++index) {
    const format::Evidence evidence{index};
    if (process.lost(evidence) != 0) {
      lost_[evidence] += std::min(process.lost(evidence), UINT64_MAX - lost_[evidence]);
    }
  }
  const auto* children = process.record<format::ChildrenRecord>(0);
  if (children != nullptr && children->unrecorded_workers != 0) {
    note_loss(format::Evidence::kIo, children->unrecorded_workers, process.rank(),
              fmt::format("only a process's first {} forked workers are recorded. Keep workers "
                          "for longer, as a data loader's persistent_workers does",
                          count_text(format::kMaxWorkers)));
  }
  for (const auto& note : process.records<format::NoteRecord>()) {
    notes_[{note.evidence, std::string(process.text(note.text))}].add(process.rank());
  }
}

void Completeness::merge(const Completeness& other) {
  processes_ += other.processes_;
  uses_ |= other.uses_;
  first_unix_ns_ = std::min(first_unix_ns_, other.first_unix_ns_);
  last_unix_ns_ = std::max(last_unix_ns_, other.last_unix_ns_);
  hosts_.insert(other.hosts_.begin(), other.hosts_.end());
  uncollected_hosts_.insert(other.uncollected_hosts_.begin(), other.uncollected_hosts_.end());
  failed_.merge(other.failed_);
  unseen_mpi_.merge(other.unseen_mpi_);
  mpi_libraries_.insert(other.mpi_libraries_.begin(), other.mpi_libraries_.end());
  damaged_files_.insert(other.damaged_files_.begin(), other.damaged_files_.end());
  if (other.arguments_ && (!arguments_ || other.arguments_ < arguments_)) {
    arguments_ = other.arguments_;
  }
  steps_.merge(other.steps_);
  for (const auto& [key, ranks] : other.faults_) faults_[key].merge(ranks);
  for (const auto& [key, ranks] : other.notes_) notes_[key].merge(ranks);
  for (const auto& [key, count] : other.lost_) {
    lost_[key] += std::min(count, UINT64_MAX - lost_[key]);
  }
}

std::string Completeness::describe(Fault fault, const std::string& detail, const RankSet& ranks) {
  const std::string who = ranks_text(ranks);
  switch (fault) {
    case Fault::kEnded:
      return detail;
    case Fault::kAborted:
      return fmt::format("{} {}. See the job's own messages for the reason", who, detail);
    case Fault::kKilled:
      return fmt::format(
          "{} did not exit normally: killed, crashed, left by exec or _exit, or still running{}",
          who, detail);
    case Fault::kWriteError:
      return fmt::format(
          "{} could not write all of the record: {}. Free some space, or choose another folder "
          "with -o",
          who, detail);
    case Fault::kUnknownMpi:
      return fmt::format(
          "{} used an MPI whose ABI hpcdiag does not know, so its calls were passed on unrecorded. "
          "Link the program directly to Open MPI, MPICH or a derivative of either",
          who);
    case Fault::kUnreadable:
      return fmt::format(
          "the record of {} has parts in another version. Read it with the hpcdiag that wrote it",
          who);
    case Fault::kDamaged:
      break;
  }
  return fmt::format("the record of {} is damaged or cut off. Copy the capture again", who);
}

bool Completeness::describe_steps(RunSummary& run, Incomplete& incomplete) const {
  if ((uses_ & format::kImported) != 0) return false;  // the user chose the ranks
  const bool job_uses_mpi = (uses_ & format::kUsesMpi) != 0;
  bool some_missing = false;
  for (const auto& [step, members] : steps_.members) {
    if (job_uses_mpi && !step.uses_mpi) continue;
    const RankSet missing = members.ranks.missing_below(step.size);
    if (!missing.empty()) {
      run.problems.push_back(fmt::format(
          "{} of {}{} left no record: ended before MPI_Init, or ran where the capture folder is "
          "not shared. Use a folder that all nodes see",
          ranks_text(missing), step.size, step.spawned ? " spawned" : ""));
    } else if (step.uses_mpi && members.processes % step.size != 0) {
      run.problems.push_back(
          fmt::format("one of several launches of {} lacks some ranks. Record each launch by "
                      "itself to see which",
                      plural(step.size, "rank")));
    } else {
      continue;
    }
    some_missing = true;
  }
  if (some_missing) incomplete.everywhere = "some ranks left no record";
  return some_missing;
}

void Completeness::describe_unseen_mpi(const UnseenMpi::Reasons& reasons, RunSummary& run,
                                       Incomplete& incomplete) {
  // These problems come first, since they are also why ranks are missing.
  run.problems.insert(run.problems.begin(), reasons.unrecorded.begin(), reasons.unrecorded.end());
  if (!reasons.unrecorded.empty()) {
    incomplete.everywhere = "MPI calls were not recorded";
  } else if (!reasons.suspected.empty()) {
    run.notes.insert(run.notes.end(), reasons.suspected.begin(), reasons.suspected.end());
    incomplete.mpi = "the job may use MPI, but no call was seen";
    incomplete.evidence.emplace(format::Evidence::kLifetimes, incomplete.mpi);
  }
}

void Completeness::describe_absent_hosts(const Job& job, RunSummary& run) const {
  std::set<std::string> absent;
  for (const std::string& host : job.hosts) absent.insert(short_name(host));
  std::set<std::string> present;
  for (const std::string& host : hosts_) present.insert(short_name(host));
  const bool names_agree =
      std::includes(absent.begin(), absent.end(), present.begin(), present.end());
  std::erase_if(absent, [&](const std::string& host) { return present.contains(host); });
  if (names_agree && !absent.empty()) {
    run.problems.push_back(fmt::format(
        "nothing came from {}, which the job was given. Check that the capture folder and hpcdiag "
        "have the same paths there, and run `hpcdiag collect` there",
        hosts_text(absent)));
  } else if (!names_agree) {
    // The job's hosts are unknown, or were given by address or alias.
    run.problems.push_back(fmt::format("records came only from {}", hosts_text(hosts_)));
  }
}

void Completeness::describe_uncollected_hosts(RunSummary& run) const {
  if (uncollected_hosts_.empty()) return;
  run.problems.push_back(fmt::format(
      "the capture has only an earlier copy from {}. Once the job is over, run `hpcdiag collect` "
      "on this folder there",
      hosts_text(uncollected_hosts_)));
}

void Completeness::describe_losses(RunSummary& run, Incomplete& incomplete) const {
  for (const auto& [key, ranks] : notes_) {
    run.notes.push_back(fmt::format("{} ({})", key.second, ranks_text(ranks)));
    if (lost_.contains(key.first)) incomplete.evidence.emplace(key.first, key.second);
  }
  for (const auto& [evidence, count] : lost_) {
    const std::string text = fmt::format("{} about {} could not be recorded",
                                         plural(count, "event"), evidence_name(evidence));
    run.notes.push_back(text);
    incomplete.evidence.emplace(evidence, text);
  }
}

Incomplete Completeness::finish(const CaptureIndex& index, const Job& job, RunSummary& run) const {
  run.command = job.command;
  if (run.command.empty() && arguments_) run.command = arguments_->second;
  run.ranks = processes_;
  run.uses_mpi = (uses_ & format::kUsesMpi) != 0;
  run.uses_cuda = (uses_ & format::kUsesCuda) != 0;
  run.hosts = static_cast<int>(hosts_.size());
  run.exit_status = job.exit_status;
  run.failed_ranks = failed_;
  run.wall_s = job.wall_s;
  run.start_unix_ns = job.start_unix_ns;
  if (!run.wall_s && last_unix_ns_ > first_unix_ns_) {
    run.wall_s = static_cast<double>(last_unix_ns_ - first_unix_ns_) * 1e-9;
  }
  run.mpi_library = list_text({mpi_libraries_.begin(), mpi_libraries_.end()});

  Incomplete incomplete;
  std::set<std::string> damaged_files = damaged_files_;
  damaged_files.insert(index.damaged.begin(), index.damaged.end());
  const bool ranks_are_missing = describe_steps(run, incomplete);
  if (ranks_are_missing) {
    describe_absent_hosts(job, run);
    if (!job.diagnosis.empty()) run.problems.push_back(job.diagnosis);
  }
  describe_unseen_mpi(unseen_mpi_.finish(ranks_are_missing), run, incomplete);
  if (processes_ == 0 && damaged_files.empty() && run.problems.empty()) {
    incomplete.everywhere =
        has_steps_ ? "the job's main work was not recorded" : "nothing was recorded";
    run.problems.push_back(has_steps_ ? why_only_serial_steps(job) : why_nothing(job));
  }
  describe_uncollected_hosts(run);
  for (const auto& [key, ranks] : faults_) {
    run.problems.push_back(describe(key.first, key.second, ranks));
    if (key.first > Fault::kKilled) {
      incomplete.everywhere = fmt::format("the record of {} is incomplete", ranks_text(ranks));
    }
  }
  for (const std::string& name : damaged_files) {
    run.problems.push_back(fmt::format("{} is damaged or cut off. Copy the capture again", name));
    incomplete.everywhere = "part of the capture is damaged";
  }
  for (const std::string& name : index.newer) {
    run.problems.push_back(
        fmt::format("{} was written by a later hpcdiag. Read it with that version", name));
    incomplete.everywhere = "part of the capture cannot be read";
  }
  if (job.signal && run.problems.empty()) {
    run.problems.push_back(fmt::format("the job was ended by signal {}", *job.signal));
  }
  describe_losses(run, incomplete);
  shorten(run.problems, "problems");
  shorten(run.notes, "notes");
  run.complete = run.problems.empty();
  return incomplete;
}

}  // namespace hpcdiag
