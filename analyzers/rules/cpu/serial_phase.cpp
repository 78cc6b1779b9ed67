#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analyzers/model/report.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/cores.hpp"
#include "analyzers/rules/shared/late_code_text.hpp"
#include "analyzers/studies/cpu/process_threads.hpp"
#include "analyzers/studies/waits/phases.hpp"
#include "libprobe/format/io.hpp"

namespace hpcdiag::rules::serial_phase {
namespace {

using namespace cpu;

// Unless ranks wait for a root, or hardly work at all, one wait must last this share of the run.
// Shorter waits are as likely to be uneven shares of parallel work.
constexpr double kLongWaitShare = 0.2;
constexpr double kMostWaitersWork = 0.1;  // of the phase, for ranks that hardly work
constexpr double kLeastWaitShare = 0.01;  // of a rank's life, for it to count as waiting at a site
constexpr double kLeastWorkingShare = 0.6;  // of the phase, in which the lone rank computes
constexpr double kLeastIoShare = 0.5;       // of the phase, for blocking-io to explain it
constexpr double kLeastSpeedUp = 1.5;
// The work is shared, though unevenly, if the other ranks spend so much of the lone rank's time in
// the same functions; or, where no samples tell, between the same MPI calls. A root's helper
// functions may serve the parallel code too, so it takes more before a call that waits for a root.
struct LeastShares {
  double in_functions;
  double between_calls;
};
constexpr LeastShares kSharedWork{0.01, 0.1};
constexpr LeastShares kSharedWorkBeforeRoot{0.1, 0.2};
// A job's steps on one core are reported from this share of its time, and this length.
constexpr double kLeastSerialStepsShare = 0.2;
constexpr double kLeastSerialStepsS = 1;
constexpr uint32_t kLeastCoresForWarning = 4;
constexpr size_t kMostNamedSteps = 3;

struct RankWork {
  double working_s = 0;  // over its threads
  double outside_mpi_s = 0;
  double mpi_s = 0;
  double io_s = 0;
};

struct RankWait {
  double seconds = 0;
  int rank = 0;
  double longest_s = 0;

  auto operator<=>(const RankWait&) const = default;
};

// If all ranks but one waited at a site, the two shortest waits show it.
struct WaitsAtLine {
  RankSet ranks;
  std::vector<RankWait> shortest;
  double total_s = 0;
  Blame blame;

  void merge(const WaitsAtLine& other) {
    blame = ranks.empty() ? other.blame : std::min(blame, other.blame);
    ranks.merge(other.ranks);
    total_s += other.total_s;
    shortest.insert(shortest.end(), other.shortest.begin(), other.shortest.end());
    std::sort(shortest.begin(), shortest.end());
    shortest.resize(std::min<size_t>(shortest.size(), 2));
  }
};

using LineAndCall = std::pair<Location, std::string>;

struct LonePhase {
  int worker = 0;
  double seconds = 0;
  double worker_threads = 0;
  double job_threads = 0;
};

bool waits_for_root(const std::string& function) {
  const format::MpiFunction& call = format::mpi_function(function);
  return call.is_blocking_collective() && call.shape == format::Shape::kOneToAll;
}

// What the lone rank does while the others wait, and whether they do the same kind of work.
struct LoneWork {
  waits::LateCode code;
  bool is_shared = false;
};

double others_share_between_calls(const waits::Phase& phase, waits::GroupId group, int worker) {
  double own_s = 0;
  double all_s = 0;
  for (const waits::GapId& id : phase.gaps) {
    const waits::Gap& gap = phase.waits.totals.gaps.at(id);
    if (!gap.groups.contains(group)) continue;
    const waits::Executions& own = gap.groups.at(group);
    own_s += to_seconds(std::max(gap.computing.value_of(worker), own.computing_ns / own.ranks));
    for (const auto& [each, executions] : gap.groups) all_s += to_seconds(executions.computing_ns);
  }
  return own_s > 0 && phase.ranks > 1 ? (all_s - own_s) / (phase.ranks - 1) / own_s : 0;
}

LoneWork lone_work(const waits::Phases& phases, const LineAndCall& wait, const LonePhase& lone) {
  const auto phase = std::ranges::find_if(phases, [&](const waits::Phase& each) {
    return std::ranges::any_of(each.sites, [&](waits::SiteId id) {
      const waits::Site& site = each.waits.totals.sites.at(id);
      return site.function == wait.second && site.blame.site == wait.first;
    });
  });
  const waits::GroupId* group =
      phase != phases.end() ? phase->waits.group_of(lone.worker) : nullptr;
  if (group == nullptr) return {};
  RankSet worker;
  worker.add(lone.worker);
  // Samples count only the time for which it had a core.
  const waits::CoreUse& core = phase->waits.totals.cores.at(lone.worker);
  const double lead_s =
      lone.seconds * (core.coreless_s > 0 ? core.own_s() / (core.own_s() + core.coreless_s) : 1);
  LoneWork work{waits::late_code(phase->waits, phase->gaps, worker, lead_s)};
  const LeastShares& least = waits_for_root(wait.second) ? kSharedWorkBeforeRoot : kSharedWork;
  double named_s = 0;
  double shared_s = 0;
  for (const waits::Difference& function : work.code.functions) {
    named_s += function.seconds;
    shared_s += function.others_share >= least.in_functions ? function.seconds : 0;
  }
  // A domain code's rank can be left with nothing to compute, but it still exchanges its halo.
  const bool in_exchange = !format::mpi_function(wait.second).is_blocking_collective() &&
                           phase->run_the_same_code(worker, phase->waiting_ranks());
  work.is_shared = in_exchange || (named_s > lead_s / 2
                                       ? shared_s > named_s / 2
                                       : others_share_between_calls(*phase, *group, lone.worker) >=
                                             least.between_calls);
  return work;
}

class SerialPhase {
 public:
  static constexpr bool kVisitsWorkers = true;

  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    std::map<uint32_t, RankWait> by_site;
    RankWork work;
    for (const auto& calls : process.records<format::MpiCallsRecord>()) {
      RankWait& wait = by_site[calls.site];
      wait.seconds += process.seconds(calls.ticks);
      wait.longest_s = std::max(wait.longest_s, process.seconds(calls.longest_ticks));
      work.mpi_s += process.seconds(calls.ticks);
    }
    const double life_s = process.since_start_s(process.info().last_ns);
    work.outside_mpi_s = life_s - work.mpi_s;
    work.working_s = working_s(process);
    for (const auto& io : process.records<format::IoSiteRecord>()) {
      work.io_s += process.seconds(io.ticks + io.formatting_ticks);
    }
    ranks_.emplace(process.rank(), work);

    std::map<LineAndCall, WaitsAtLine> own;
    for (const auto& [index, wait] : by_site) {
      const auto* site = process.record<format::MpiSiteRecord>(index);
      if (site == nullptr || wait.seconds < kLeastWaitShare * life_s) continue;
      const std::string function(process.text(site->function));
      if (site->category == format::CallCategory::kIo ||
          (site->category == format::CallCategory::kEnvironment &&
           process.function(*site).action != format::Action::kFinalize)) {
        continue;
      }
      Blame blame = symbols.blame(process, site->stack, site->caller);
      WaitsAtLine& waits = own[{blame.site, function}];
      waits.ranks.add(process.rank());
      waits.total_s += wait.seconds;
      waits.shortest = {
          {waits.total_s, process.rank(),
           std::max(wait.longest_s, waits.shortest.empty() ? 0 : waits.shortest[0].longest_s)}};
      waits.blame = std::move(blame);
    }
    for (const auto& [key, waits] : own) sites_[key].merge(waits);
  }

  void merge(const SerialPhase& other) {
    ranks_.insert(other.ranks_.begin(), other.ranks_.end());
    for (const auto& [key, waits] : other.sites_) sites_[key].merge(waits);
  }

  RuleResult judge(const Cpu& cpu, const waits::Phases* phases) const {
    if (ranks_.size() < 2) return {.not_applicable = "the job had one rank"};
    RuleResult result = host_coverage(cpu, false);
    if (!result.not_applicable.empty()) return result;
    double wall_s = 0;
    double cores = 0;
    for (const HostCpu& host : cpu.hosts) {
      wall_s = std::max(wall_s, host.wall_s);
      cores += host.cores > 0 ? host.cores : host.ranks_at_once;
    }
    for (const auto& [key, waits] : sites_) {
      const std::optional<LonePhase> phase = find_phase(key.second, waits, wall_s);
      if (!phase) continue;
      const double speed_up = std::min(phase->job_threads, cores) / phase->worker_threads;
      const double saving_s = phase->seconds * (1 - 1 / speed_up);
      if (speed_up < kLeastSpeedUp || !worth_fixing(saving_s, wall_s)) continue;
      const LoneWork work = phases != nullptr ? lone_work(*phases, key, *phase) : LoneWork{};
      if (work.is_shared) continue;
      Diagnosis diagnosis{describe(key.second, waits, *phase)};
      if (!work.code.functions.empty()) name_late_code(work.code, diagnosis.finding);
      set_saving(diagnosis.finding, saving_s, wall_s);
      diagnosis.finding.cost.text += ", if all ranks shared that work";
      for (const RuleName rule : std::to_array<RuleName>(
               {"load-imbalance", "late-sender", "late-receiver", "redundant-barrier"})) {
        diagnosis.links.push_back(explains(rule, Link::Match::kSameSite));
      }
      if (ranks_.at(phase->worker).io_s >= kLeastIoShare * phase->seconds) {
        diagnosis.links.push_back(explained_by("blocking-io"));
      }
      result.diagnoses.push_back(diagnosis);
    }
    return result;
  }

 private:
  std::optional<LonePhase> find_phase(const std::string& function, const WaitsAtLine& waits,
                                      double wall_s) const {
    const bool all_there = waits.ranks.size() == ranks_.size();
    if (waits.ranks.size() + 1 < ranks_.size() || (all_there && waits.shortest.size() < 2))
      return {};
    const RankWait& waiter = waits.shortest[all_there ? 1 : 0];
    LonePhase phase{waits.shortest[0].rank,
                    waiter.seconds - (all_there ? waits.shortest[0].seconds : 0)};
    if (!worth_fixing(phase.seconds, wall_s)) return {};
    RankWork waiters;
    for (const auto& [rank, work] : ranks_) {
      if (!all_there && !waits.ranks.contains(rank)) phase.worker = rank;
      if (rank == phase.worker && (all_there || !waits.ranks.contains(rank))) continue;
      waiters.working_s += work.working_s / static_cast<double>(ranks_.size() - 1);
      waiters.outside_mpi_s += work.outside_mpi_s / static_cast<double>(ranks_.size() - 1);
    }
    const bool hardly_worked = waiters.outside_mpi_s < kMostWaitersWork * phase.seconds;
    if (!waits_for_root(function) && !hardly_worked && waiter.longest_s < kLongWaitShare * wall_s) {
      return {};
    }
    // A rank that sleeps, reads or waits elsewhere meanwhile is left to other rules.
    const double extra_s = ranks_.at(phase.worker).working_s - waiters.working_s;
    if (extra_s < kLeastWorkingShare * phase.seconds) return {};
    phase.worker_threads = std::max(extra_s / phase.seconds, 1.0);
    const double threads =
        hardly_worked ? 1 : std::max(waiters.working_s / waiters.outside_mpi_s, 1.0);
    phase.job_threads = threads * static_cast<double>(ranks_.size());
    return phase;
  }

  Finding describe(const std::string& function, const WaitsAtLine& waits,
                   const LonePhase& phase) const {
    Finding finding;
    finding.summary = fmt::format("rank {} worked alone for {}, while {} waited in {}",
                                  phase.worker, duration_text(phase.seconds),
                                  plural(ranks_.size() - 1, "other rank"), function);
    finding.ranks = waits.ranks;
    finding.ranks.add(phase.worker);
    finding.ranks_to_act_on.add(phase.worker);
    place(finding, waits.blame);
    finding.fix = fmt::format(
        "Share out what rank {0} does before this call. "
        "Or thread it, and lend rank {0} the cores of its host: unbind the ranks, and have the "
        "others sleep (`hpcdiag explain spinning-waiters`).",
        phase.worker);
    finding.workaround =
        "More ranks cannot shorten this phase. Look in the program's manual for a parallel form of "
        "it, or run fewer ranks, so that fewer cores wait.";
    finding.evidence = {{"working_rank", phase.worker},
                        {"serial_s", phase.seconds},
                        {"working_threads", phase.worker_threads},
                        {"wait_s", waits.total_s}};
    return finding;
  }

  std::map<int, RankWork> ranks_;
  std::map<LineAndCall, WaitsAtLine> sites_;
  HPCDIAG_FIELDS(ranks_, sites_)
};

// A step that sleeps, was killed or failed is left to other rules, and to the table of steps.
bool works_on_one_core(const StepSummary& step) {
  return step.cores == 1 && !step.threaded_or_gpu && step.ending.empty() &&
         step.budget->seconds(TimeKind::kAsleep) < step.wall_s / 2;
}

std::string advice_for(const std::string& program) {
  const std::map<std::string, const char*> parallel = {
      {"gzip", "pigz"}, {"bzip2", "lbzip2"}, {"xz", "xz -T0"}, {"zstd", "zstd -T0"}};
  const auto found = parallel.find(program);
  return (found != parallel.end()
              ? fmt::format("Use `{}` in the place of {}", found->second, program)
              : "Share this work among the cores, with threads or several processes") +
         ", or run it beside a parallel step.";
}

RuleResult judge_steps(const Report& job) {
  const Steps& steps = job.steps;
  const double wall_s = job.run.wall_s.value_or(0);
  Finding finding;
  double serial_s = 0;
  for (size_t step = 0; step < steps.list.size(); ++step) {
    const StepSummary& each = steps.list[step];
    if (!works_on_one_core(each) || each.alone_s < kLeastWaitShare * wall_s) continue;
    finding.steps.push_back(step);
    serial_s += each.alone_s;
  }
  if (steps.held_cores < 2 ||
      serial_s < std::max(kLeastSerialStepsS, kLeastSerialStepsShare * wall_s)) {
    return {};
  }
  std::ranges::stable_sort(finding.steps, std::greater(),
                           [&](size_t step) { return steps.list[step].alone_s; });
  std::vector<std::string> names;
  for (const size_t step : finding.steps) {
    if (names.size() == kMostNamedSteps) {
      names.push_back(plural(finding.steps.size() - kMostNamedSteps, "other program"));
      break;
    }
    names.push_back(steps.list[step].name);
  }
  const uint32_t idle = steps.held_cores - 1;
  if (steps.held_cores < kLeastCoresForWarning) finding.severity = Severity::kNote;
  finding.summary = fmt::format(
      "{} ran on one core for {}, while {} of the job's {} cores had no work", list_text(names),
      duration_text(serial_s), count_text(idle), count_text(steps.held_cores));
  set_saving(finding, serial_s * idle / steps.held_cores, wall_s);
  finding.cost.text += ", if all cores shared that work";
  finding.fix = advice_for(names.front());
  finding.workaround =
      "Move this into a job of its own on one core, and chain the jobs with `sbatch --dependency`.";
  finding.evidence = {
      {"serial_s", serial_s}, {"cores", steps.held_cores}, {"idle_core_s", serial_s * idle}};
  return {.diagnoses = {{std::move(finding)}}};
}

}  // namespace

Rule define() {
  return {.judge = judged_by<&SerialPhase::judge>(),
          .worst = Severity::kWarning,
          .summary = "One rank works while the rest wait",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kThreads, format::Evidence::kCalls},
          .judge_steps = judge_steps};
}

}  // namespace hpcdiag::rules::serial_phase
