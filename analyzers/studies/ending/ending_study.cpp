// Finds the first of the events that can end a launch: a rank's recorded failure, a signal from
// outside, or a rank's death without a word. All else follows from it.
#include <fmt/core.h>

#include <csignal>

#include "analyzers/capture/clocks.hpp"
#include "analyzers/capture/job.hpp"
#include "analyzers/capture/job_step.hpp"
#include "analyzers/framework/study.hpp"
#include "analyzers/model/endings.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/ending/events.hpp"
#include "analyzers/studies/ending/last_calls.hpp"
#include "analyzers/studies/ending/rank_ending.hpp"

namespace hpcdiag::studies {
namespace {

using namespace ending;

// A rank that is silent for this long before the others end did not end with them.
constexpr double kLongSilenceS = 3;
// A job may take this long to save its state after a signal that it handles.
constexpr uint64_t kLongestShutdownNs = 600'000'000'000;
constexpr int kStatusOfHungJob = 124;

bool asks_to_stop(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
         signal == SIGXCPU || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM;
}

// What `hpcdiag run` saw.
std::optional<Stop> stop_of(const Job& job) {
  if (!job.signal || !asks_to_stop(*job.signal)) return std::nullopt;
  if (job.exit_status == kStatusOfHungJob) return Stop{Stop::By::kHangTimeout, *job.signal};
  if (job.signal_sender.starts_with("slurm")) return Stop{Stop::By::kSlurm, *job.signal};
  return Stop{*job.signal == SIGINT ? Stop::By::kInterrupt : Stop::By::kSignal, *job.signal};
}

// These launchers send SIGTERM to the other ranks when one has died. Hydra only passes it on.
bool may_be_cleanup(const Signalled& stop) {
  return stop.signal == SIGTERM &&
         (stop.sender.empty() ||
          starts_with_any(stop.sender, {"mpirun", "mpiexec", "orte", "prte"}));
}

// A failure that no signal from outside would lead to.
bool has_own_reason(const Failure& failure) {
  return failure.cause == Cause::kCrash || failure.record.text_kind != format::EndingText::kNone;
}

std::string_view verb_of(Cause cause) {
  if (cause == Cause::kCrash) return "crashed";
  if (cause == Cause::kExit) return "exited early";
  if (cause == Cause::kMpiError) return "had a fatal MPI error";
  return cause == Cause::kVanished ? "died without a last word" : "aborted";
}

// The processes of a launch that use MPI, or those that do not.
struct Group {
  using Way = std::tuple<Cause, int, bool, Location>;  // with the signal, and whether in MPI

  static Way way_of(const Failure& failure) {
    const bool in_mpi = !failure.mpi_call.empty() && failure.cause != Cause::kMpiAbort;
    return {failure.cause, failure.signal, in_mpi, failure.blame.site};
  }

  void visit(const Process& process, Symbols& symbols) {
    const int rank = process.rank();
    ++processes;
    expected = std::max(expected, JobStep::of(process).size);
    if (!process.sealed()) cut_short.add(rank);
    const auto* record = process.record<format::EndingRecord>(0);
    if (record == nullptr || process.write_error() != 0) return;
    std::optional<Failure> failure = recorded_failure(process, symbols, *record);
    // A script's command records no stop signal, and may well end by SIGPIPE or exec.
    if (!failure && is_serial_step(process)) return;
    is_recorded = true;
    Events& events = by_clock[clock_of(process)];
    const uint64_t seen_ns = last_seen_ns(process);
    events.last_seen_s = std::max(events.last_seen_s, to_seconds(seen_ns));

    const bool exited = process.sealed() || record->kind == format::EndingKind::kExit;
    const bool ended_well = exited && !failure && record->code == 0;
    if (exited && !process.sealed() && (record->flags & record->kAtOnce) != 0)
      left_at_once.add(rank);
    if (!failure && exited && record->kind == format::EndingKind::kExit && record->code != 0)
      events.late_exit.merge({to_seconds(record->time_ns), rank, 0, "", record->code});
    if (record->stop_ns != 0 && !ended_well && seen_ns < record->stop_ns + kLongestShutdownNs)
      add_stop(*record, rank, events);
    const bool is_marked = record->signalled_by_launcher_ns != 0;
    if (is_marked && !ended_well) signalled.add(rank);
    if (!exited && record->stop_is_fatal == 0 && !is_marked &&
        (!failure || record->kind == format::EndingKind::kPythonException)) {
      latest.merge({-to_seconds(seen_ns), rank, 0, "", Pulse::of(process)});
    }
    if (failure) return add_failure(process, symbols, std::move(*failure), events);
    if (signalled.contains(rank)) {
      events.saw_cleanup = true;
    } else if (!exited && process.place().next_copy_ms != 0) {
      events.uncopied.merge({to_seconds(seen_ns), rank, 0, "", true});
    } else if (!exited) {
      add_silent(process, symbols, *record, events);
    }
  }

  void add_stop(const format::EndingRecord& record, int rank, Events& events) {
    signalled.add(rank);
    const Signalled stop{record.stop_signal,
                         {record.stop_sender.begin(), std::ranges::find(record.stop_sender, '\0')}};
    (record.stop_is_fatal != 0 ? events.fatal_stop : events.handled_stop)
        .merge({to_seconds(record.stop_ns), rank, 0, "", stop});
  }

  void add_failure(const Process& process, Symbols& symbols, Failure failure, Events& events) {
    const Way way = way_of(failure);
    const int rank = failure.rank;
    failed[way].add(rank);
    cut_short.add(rank);
    Earliest<Failure>& earliest = std::get<bool>(way) ? events.failure_in_mpi : events.failure;
    const double at_s = to_seconds(failure.record.time_ns);
    if (!earliest.is_beaten_by(at_s, rank)) return;
    failure.last_calls = last_calls(process, symbols, &failure.record);
    earliest = {at_s, rank, 0, "", std::move(failure)};
  }

  void add_silent(const Process& process, Symbols& symbols, const format::EndingRecord& record,
                  Events& events) {
    const int rank = process.rank();
    const auto offer = [&](Earliest<Failure>& best, double key) {
      if (best.is_beaten_by(key, rank))
        best = {key, rank, 0, "", silent_failure(process, symbols, record)};
    };
    silent.add(rank);
    offer(events.silent, to_seconds(last_seen_ns(process)));
    const std::vector<Sample> resident = process.series(format::kResidentBytes);
    offer(largest, resident.empty() ? 0 : -static_cast<double>(resident.back().value));
    const bool in_handler = record.kind == format::EndingKind::kHandledSignal &&
                            silent_failure(process, symbols, record).cause != Cause::kVanished;
    if (in_handler || !is_in_mpi(process)) {
      silent_outside_mpi.add(rank);
      offer(busy, in_handler ? -1 : 0);
    }
  }

  void merge(const Group& other) {
    processes += other.processes;
    expected = std::max(expected, other.expected);
    is_recorded |= other.is_recorded;
    for (const auto& [clock, events] : other.by_clock) by_clock[clock].merge(events);
    for (const auto& [way, ranks] : other.failed) failed[way].merge(ranks);
    cut_short.merge(other.cut_short);
    left_at_once.merge(other.left_at_once);
    signalled.merge(other.signalled);
    silent.merge(other.silent);
    silent_outside_mpi.merge(other.silent_outside_mpi);
    busy.merge(other.busy);
    largest.merge(other.largest);
    latest.merge(other.latest);
  }

  // When all die within a sample of each other, the one that the rest were waiting for is the
  // likeliest.
  Failure first_silent(const Events& all, bool was_long_before) const {
    if (silent.size() == 1 || was_long_before) return *all.silent.what;
    if (busy.what && busy.what->cause != Cause::kVanished) return *busy.what;
    Failure failure = silent_outside_mpi.size() == 1 ? *busy.what : *largest.what;
    failure.is_certain = false;
    failure.suspects = silent;
    if (silent_outside_mpi.size() != 1) failure.alike = silent;
    return failure;
  }

  // An earlier copy from a node does not show how its ranks ended, so one of those may have been
  // first. That is ruled out by a long silence, or by a rank's dying alone on its host.
  bool may_follow_uncopied(const Events& all) const {
    return all.uncopied.what && !all.silent.is_surely_before(all.uncopied, kLongSilenceS) &&
           !(silent.size() == 1 && by_clock.at(all.silent.clock).saw_cleanup);
  }

  void find_first(const Job& job, const Events& all, Endings& endings) const {
    const std::optional<Stop> told = stop_of(job);
    const bool in_mpi_first = all.failure_in_mpi.is_surely_before(all.failure);
    const Earliest<Failure>& failure = in_mpi_first ? all.failure_in_mpi : all.failure;
    Earliest<Signalled> stop = all.fatal_stop;
    if (!failure.what || !has_own_reason(*failure.what)) stop.merge(all.handled_stop);

    // The launcher may end the others for that status, but the program had run to its end.
    if (!told && !failure.what && all.late_exit.is_surely_before(stop)) return;

    if (all.silent.what && !endings.is_live && !may_follow_uncopied(all)) {
      const bool was_long_before =
          all.silent.at_s + all.silent.error_s + kLongSilenceS < all.last_seen_s &&
          all.silent.is_surely_before(failure, kLongSilenceS) &&
          all.silent.is_surely_before(stop, kLongSilenceS);
      const bool from_outside = told || (stop.what && !may_be_cleanup(*stop.what));
      const bool follows_loss = in_mpi_first && silent.size() == 1 && !signalled.empty() &&
                                all.silent.is_surely_before(failure);
      // A program that MPI's only rank has become by exec leaves it without a word too.
      const bool went_well = job.exit_status == 0 && signalled.empty() && processes == 1;
      if (was_long_before || (!from_outside && !went_well && (!failure.what || follows_loss))) {
        endings.first = first_silent(all, was_long_before);
        return;
      }
    }
    // A stop that killed all ranks at once is in no record, but their peers may notice it.
    const bool follows_stop =
        stop.is_surely_before(failure) ||
        (told && in_mpi_first && !stop.what && failure.what->cause == Cause::kMpiError);
    if (failure.what && !follows_stop) {
      endings.first = failure.what;
      endings.first->alike = failed.at(way_of(*failure.what));
    } else if (told && (stop.what || !cut_short.empty())) {
      endings.stop = told;
    } else if (stop.what &&
               !(may_be_cleanup(*stop.what) && (processes < expected || all.uncopied.what)) &&
               (all.fatal_stop.what || !endings.is_live)) {
      endings.stop = {stop.what->signal == SIGINT ? Stop::By::kInterrupt : Stop::By::kSignal,
                      stop.what->signal};
    }
    if (endings.stop && stop.what && stop.what->sender.starts_with("slurm"))
      endings.stop->by = Stop::By::kSlurm;
  }

  Endings finish(const Job& job, const Clocks& clocks) const {
    Events all;
    for (auto [clock, events] : by_clock) {
      events.move_to(clock, clocks.of(clock));
      all.merge(events);
    }
    Endings endings;
    endings.is_recorded = is_recorded;
    endings.is_live = !job.exit_status && latest.what && latest.what->is_alive();
    find_first(job, all, endings);
    if (endings.first && endings.first->cause == Cause::kExit && endings.first->record.code == 0 &&
        !harmed_others()) {
      endings.first.reset();
    }
    if (endings.first || endings.stop)
      endings.victims = without(cut_short, endings.first ? endings.first->alike : RankSet{});
    if (endings.first) {
      const Failure& first = *endings.first;
      endings.victims_waited =
          stop_of(job) || (all.fatal_stop.what && first.cause == Cause::kAbort &&
                           !may_be_cleanup(*all.fatal_stop.what));
      for (const auto& [way, ranks] : failed) {
        const auto& [cause, signal, in_mpi, site] = way;
        if (!in_mpi && way != way_of(first) && site != Location{})
          endings.later.push_back({ranks, site});
      }
    }
    endings.account = account_of(endings, all);
    return endings;
  }

  // If every rank exits without MPI_Finalize, that is the only fault.
  bool harmed_others() const {
    RankSet exited;
    for (const auto& [way, ranks] : failed) {
      if (std::get<Cause>(way) == Cause::kExit) exited.merge(ranks);
    }
    return !without(cut_short, exited).empty();
  }

  std::string account_of(const Endings& endings, const Events& all) const {
    if (endings.stop) return kStoppedBy + stop_text(*endings.stop);
    if (endings.first)
      return fmt::format("{} {}", ranks_text(endings.first->alike), verb_of(endings.first->cause));
    if (endings.is_live) return "the job is still running";
    if (all.uncopied.what) return "the job was cut short, and which rank ended first is not known";
    if (!cut_short.empty() && without(cut_short, left_at_once).empty())
      return ranks_text(cut_short) + " left by _exit, which skips the last of the recording";
    if (all.late_exit.what && !cut_short.empty()) {
      return fmt::format("rank {} exited with status {}, and the launcher then ended {}",
                         all.late_exit.rank, *all.late_exit.what, ranks_text(cut_short));
    }
    if (!cut_short.empty() && without(cut_short, signalled).empty())
      return "the launcher ended " + ranks_text(cut_short) + ". See its messages for the reason";
    return "";
  }

  int64_t processes = 0;
  int expected = 0;
  bool is_recorded = false;
  std::map<std::string, Events> by_clock;
  std::map<Way, RankSet> failed;
  RankSet cut_short;
  RankSet left_at_once;  // by _exit
  RankSet signalled;     // by the launcher, or with a signal that they recorded
  RankSet silent;        // those that were not, and left no word
  RankSet silent_outside_mpi;
  Earliest<Failure> busy;     // one of those
  Earliest<Failure> largest;  // of the silent ones, by its negated resident size
  Earliest<Pulse> latest;     // of those that may still run, by its negated time
};

class EndingStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    ((process.info().uses & format::kUsesMpi) != 0 ? ranks_ : others_).visit(process, symbols);
  }

  void merge(const EndingStudy& other) {
    ranks_.merge(other.ranks_);
    others_.merge(other.others_);
  }

  // A rank's helper program has its number, and may well be killed.
  Endings finish(const Job& job, const Clocks& clocks) const {
    return (ranks_.processes > 0 ? ranks_ : others_).finish(job, clocks);
  }

 private:
  Group ranks_;
  Group others_;
  HPCDIAG_FIELDS(ranks_, others_)
};

}  // namespace

Study ending_study() {
  return define_study<&EndingStudy::finish>();
}

}  // namespace hpcdiag::studies
