#include "stencil_job.hpp"

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <random>

#include "analyzers/capture/process_writer.hpp"
#include "analyzers/symbols/binary.hpp"
#include "libprobe/format/ending.hpp"
#include "libprobe/format/io.hpp"
#include "libprobe/format/mpi.hpp"
#include "libprobe/format/objects.hpp"
#include "libprobe/format/process.hpp"
#include "libprobe/format/profile.hpp"
#include "libprobe/format/threads.hpp"
#include "reductions.hpp"

namespace hpcdiag::synthetic {
namespace {

using format::CallCategory;
using format::kNoIndex;

// A tick is a nanosecond.
constexpr uint64_t kBootNs = 1'000'000'000'000;
constexpr uint64_t kStartUnixNs = 1'700'000'000'000'000'000;
constexpr uint64_t kSetUpNs = 500'000'000;
constexpr uint64_t kComputeNs = 10'000'000;  // of one solver in one step
constexpr uint64_t kPostNs = 400;
constexpr uint64_t kTransferNs = 40'000;
constexpr uint64_t kReduceNs = 30'000;
constexpr uint64_t kMessageBytes = 32'768;
constexpr uint64_t kNeighbours = 6;
constexpr uint64_t kHeapBytes = 600'000'000;
constexpr uint32_t kPid = 4000;
constexpr std::string_view kProgram = "/opt/stencil/bin/stencil";
constexpr std::string_view kBuildId = "generated stencil id";

struct Line {
  uint32_t number;
  const char* function;  // that it calls
  CallCategory category;
  const char* text;
};

constexpr Line kInit{8, "MPI_Init", CallCategory::kEnvironment, "  call MPI_Init(ierr)"};
constexpr Line kAdvance{20, "", {}, "    call advance(u)"};
constexpr Line kSave{24, "", {}, "  write(unit) u"};
constexpr Line kFinalize{30, "MPI_Finalize", CallCategory::kEnvironment,
                         "  call MPI_Finalize(ierr)"};
constexpr Line kReceive{
    12, "MPI_Irecv", CallCategory::kPointToPoint,
    "    call MPI_Irecv(halo(:, d), n, MPI_REAL8, peer(d), 7, comm, r(d), ierr)"};
constexpr Line kSend{14, "MPI_Isend", CallCategory::kPointToPoint,
                     "    call MPI_Isend(edge(:, d), n, MPI_REAL8, peer(d), 7, comm, s(d), ierr)"};
constexpr Line kWait{17, "MPI_Waitall", CallCategory::kCompletion,
                     "  call MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE, ierr)"};
constexpr Line kReduce{21, "MPI_Allreduce", CallCategory::kCollective,
                       "  call MPI_Allreduce(local, norm, 1, MPI_REAL8, MPI_SUM, comm, ierr)"};
constexpr Line kRelax{19, "", {}, "  u(2:n - 1) = (u(1:n - 2) + u(3:n)) / 2"};
constexpr Line kCoarse{9, "", {}, "    x(i) = (b(i) - dot_product(a(:i, i), x(:i))) / a(i, i)"};
constexpr int kMainFile = -1;  // other files go by their solver's number
constexpr int kCoarseFile = -2;

uint64_t address_of(int file, const Line& line) {
  return 0x1000 * static_cast<uint64_t>(file + 2) + 16 * uint64_t{line.number};
}

uint64_t work_ns(const Plan& plan) {
  return plan.work != 0 ? std::max<uint64_t>(kComputeNs * plan.work / plan.ranks, 100) : kComputeNs;
}

uint64_t serial_ns(const Plan& plan, int solver) {
  return solver == 0 ? uint64_t{1000} * plan.serial_us : 0;
}

// The time of one solve. It is the same on every rank, since it ends in a reduction.
uint64_t solve_ns(const Plan& plan, int solver) {
  const uint64_t each = work_ns(plan);
  const uint64_t slowest =
      solver == 0 && plan.slow != kNobody ? each + each * plan.solvers / 2 : each + each / 100;
  return slowest + serial_ns(plan, solver) + 2 * kNeighbours * kPostNs + kTransferNs + kReduceNs;
}

uint64_t loop_ns(const Plan& plan) {
  return plan.steps * (solve_ns(plan, 0) + (plan.solvers - 1) * solve_ns(plan, 1));
}

class RankRecords {
 public:
  RankRecords(const Plan& plan, int rank)
      : plan_(plan), steps_(plan.steps), rank_(rank), random_(static_cast<uint32_t>(rank) + 1) {
    const auto side = static_cast<int>(std::cbrt(plan.ranks));
    for (const int stride : {1, side, side * side}) {
      peers_.push_back((rank + stride) % plan.ranks);
      peers_.push_back((rank + plan.ranks - stride % plan.ranks) % plan.ranks);
    }
  }

  std::string write() {
    writer_.add(format::ModuleRecord{writer_.text(kProgram), writer_.text(kBuildId)});
    uint32_t last_site = add_site(kMainFile, kInit, 1, 0, kSetUpNs);
    for (int solver = 0; solver < plan_.solvers; ++solver)
      last_site = add_solver(solver, last_site);
    if (plan_.cut_short == 0) add_site(kMainFile, kFinalize, 1, 0, kReduceNs);
    if (is_sampled()) writer_.add(format::ProfileRecord{loop_ns(plan_), 0, 1, 0});
    add_identity(last_site);
    if (plan_.crashed != kNobody) add_ending();
    std::vector<uint32_t> reductions;
    for (const Solve& solve : solves_) reductions.push_back(solve.first_site + 3);
    add_reductions(plan_, rank_, reductions, writer_);
    add_checkpoints();
    add_series();
    add_core();
    add_timeline();
    return writer_.bytes(plan_.cut_short == 0);
  }

 private:
  static constexpr uint64_t kLoopStartNs = kBootNs + kSetUpNs;

  bool is_sampled() const { return plan_.work != 0 || plan_.serial_us != 0; }
  uint64_t end_ns() const { return kLoopStartNs + loop_ns(plan_); }

  static format::Frame frame(int file, const Line& line) {
    return format::Frame::at(0, address_of(file, line));
  }

  uint32_t stack(int file, const Line& line) {
    const std::array frames = {frame(file, line), frame(kMainFile, kAdvance)};
    return writer_.add(format::StackRecord{
        writer_.add_all(std::span<const format::Frame>(frames).first(file == kMainFile ? 1 : 2))});
  }

  uint32_t add_site(int file, const Line& line, uint64_t count, uint64_t bytes, uint64_t each_ns) {
    const uint32_t site = writer_.add(format::MpiSiteRecord{frame(file, line),
                                                            writer_.text(line.function),
                                                            0,
                                                            stack(file, line),
                                                            line.category,
                                                            0,
                                                            {}});
    // One call in a hundred is lucky enough not to wait.
    const uint64_t shortest = std::min(each_ns, &line == &kWait ? kTransferNs : kReduceNs);
    const uint64_t quick = each_ns == shortest ? count : count / 100;
    writer_.add(format::MpiCallsRecord{site, format::size_class(bytes), count, count * bytes,
                                       count * each_ns, shortest, 2 * each_ns, quick,
                                       quick * shortest, &line == &kReduce ? 1U : 0U, 0});
    return site;
  }

  void add_gap(uint32_t from, uint32_t to, uint64_t count, uint64_t each_ns) {
    const auto each = static_cast<double>(each_ns);
    writer_.add(format::MpiGapRecord{from, to, count, count * each_ns,
                                     static_cast<double>(count) * each * each, 0, 0, 0, 0});
  }

  void add_requests(int solver, const Line& line, uint64_t leaked) {
    format::OriginRecord origin{};
    origin.flags = &line == &kReceive ? format::kReceives : 0;
    origin.stack = kNoIndex;
    origin.caller = frame(solver, line);
    origin.function = writer_.text(line.function);
    origin.created = steps_ * kNeighbours;
    origin.ended = origin.created - leaked;
    origin.peak = static_cast<uint32_t>(kNeighbours + leaked);
    origin.rises = origin.last_rise_step = static_cast<uint32_t>(std::max<uint64_t>(leaked, 1));
    origin.last_step = plan_.steps;
    writer_.add(origin);
  }

  void add_samples(int file, const Line& line, uint32_t site, uint64_t ns) {
    if (!is_sampled() || ns == 0) return;
    constexpr uint64_t kPeriodNs = 10'000'000;
    format::SampleRecord sample{};
    sample.node = writer_.add(format::CallNodeRecord{frame(file, line), kNoIndex, 0});
    sample.site = site;
    sample.activity = &line == &kReduce ? format::Activity::kInMpi : format::Activity::kOutsideMpi;
    sample.main_thread = 1;
    sample.count = ns / kPeriodNs;
    sample.cpu_ns = ns;
    writer_.add(sample);
  }

  // Returns its last site.
  uint32_t add_solver(int solver, uint32_t previous_site) {
    const uint64_t messages = steps_ * kNeighbours;
    constexpr uint64_t kExchangeNs = 2 * kNeighbours * kPostNs + kTransferNs;
    const uint64_t alone_ns = rank_ == 0 ? serial_ns(plan_, solver) : 0;
    const bool late = solver == 0 && rank_ == plan_.slow;
    const uint64_t compute_ns =
        late ? solve_ns(plan_, 0) - kExchangeNs - kReduceNs
             : work_ns(plan_) + random_() % (work_ns(plan_) / 100) + alone_ns;
    const uint64_t reduce_ns = solve_ns(plan_, solver) - kExchangeNs - compute_ns;
    const uint32_t receive = add_site(solver, kReceive, messages, kMessageBytes, kPostNs);
    const uint32_t send = add_site(solver, kSend, messages, kMessageBytes, kPostNs);
    const uint32_t wait = add_site(solver, kWait, steps_, 0, kTransferNs);
    const uint32_t reduce = add_site(solver, kReduce, steps_, sizeof(double), reduce_ns);

    if (solver == 0) {
      add_gap(previous_site, receive, 1, 0);
      add_gap(static_cast<uint32_t>(4 * plan_.solvers), receive, steps_ - 1, 0);
    } else {
      add_gap(previous_site, receive, steps_, 0);
    }
    add_gap(receive, send, messages, 0);
    add_gap(send, receive, messages - steps_, 0);
    add_gap(send, wait, steps_, 0);
    add_gap(wait, reduce, steps_, compute_ns);
    for (const int peer : peers_) {
      const auto add_channel = [&](uint32_t site, format::ChannelKind kind, uint64_t each_ns) {
        writer_.add(format::MpiChannelRecord{site, kind, peer, 7, 0, 0, steps_,
                                             steps_ * kMessageBytes, steps_ * each_ns});
      };
      add_channel(send, format::ChannelKind::kSent, kPostNs);
      add_channel(wait, format::ChannelKind::kSendAwaited, kTransferNs);
      add_channel(wait, format::ChannelKind::kReceived, kTransferNs);
    }
    add_requests(solver, kReceive, 0);
    add_requests(solver, kSend, solver == 0 && rank_ == plan_.leaking ? steps_ : 0);
    add_samples(solver, kRelax, wait, steps_ * (compute_ns - alone_ns));
    add_samples(kCoarseFile, kCoarse, wait, steps_ * alone_ns);
    add_samples(solver, kReduce, reduce, steps_ * (reduce_ns + kExchangeNs));
    solves_.push_back({receive, compute_ns, reduce_ns});
    return reduce;
  }

  void add_identity(uint32_t last_site) {
    const bool finished = plan_.cut_short == 0;
    format::ProcessRecord info{};
    info.pid = kPid + static_cast<uint32_t>(rank_ % plan_.ranks_per_node);
    info.uses = format::kUsesMpi;
    info.exit_status = finished ? 0 : -1;
    info.launcher_rank = rank_;
    info.launcher_size = plan_.ranks;
    info.host = writer_.text(host_of(plan_, rank_));
    info.program = writer_.text(kProgram);
    info.arguments = writer_.text(std::string(kProgram) + '\0');
    info.step = writer_.text("1.0");
    info.launcher = writer_.text("slurm");
    info.start_unix_ns = kStartUnixNs;
    info.start_ns = info.start_ticks = kBootNs;
    info.last_ns = info.last_ticks = end_ns() + kReduceNs;
    info.host_memory_bytes = uint64_t{512} << 30;
    writer_.add(info);
    writer_.add(
        format::MpiRecord{finished ? format::MpiState::kFinalized : format::MpiState::kRunning,
                          format::MpiAbi::kMpich, rank_, plan_.ranks, 0, 0,
                          writer_.text("none: these ranks are generated"), kLoopStartNs,
                          finished ? end_ns() : 0, 0, 0, 0, 0, format::MpiChecks::kDefault, 0});

    format::MpiThreadRecord thread{};
    thread.tid = tid_ = info.pid;
    thread.current_site = finished || rank_ == plan_.crashed ? kNoIndex : last_site;
    thread.entered_ticks = thread.left_ticks = end_ns();
    thread.progress = steps_ * plan_.solvers * (2 * kNeighbours + 2);
    thread.last_site = last_site;
    thread.dest = thread.source = format::kNoPeer;
    writer_.add(thread);
    writer_.add(format::MpiPendingRecord{});
    writer_.add(format::MpiCommunicatorRecord{format::MpiCommunicatorRecord::kWorld,
                                              steps_ * plan_.solvers, last_site, kNoIndex, 1, rank_,
                                              plan_.ranks, 0, 0, 0});
  }

  void add_ending() {
    format::EndingRecord ending{};
    if (rank_ == plan_.crashed) {
      ending.kind = format::EndingKind::kSignal;
      ending.time_ns = end_ns();
      ending.tid = tid_;
      ending.signal = SIGSEGV;
      ending.code = SEGV_MAPERR;
      ending.stack = stack(0, kRelax);
      ending.mpi_site = kNoIndex;
    }
    writer_.add(ending);
  }

  void add_checkpoints() {
    constexpr uint64_t kWrites = 10;
    constexpr uint64_t kWriteNs = 50'000'000;
    const uint32_t file = writer_.add(
        format::IoFileRecord{writer_.text(fmt::format("/scratch/run/state_{}.dat", rank_)),
                             writer_.text("/scratch/run/state_*.dat"), 0, 0});
    writer_.add(format::IoSiteRecord{frame(kMainFile, kSave), stack(kMainFile, kSave), file,
                                     format::IoOperation::kWrite, tid_, kWrites,
                                     kWrites * kHeapBytes / 10, kWrites * kWriteNs, kWriteNs, 0,
                                     kLoopStartNs, end_ns()});
  }

  void add_line(format::Metric metric, uint64_t start, uint64_t gain, uint64_t noise = 1) {
    format::SeriesRecord series{metric, 0, {}};
    for (size_t slot = 0; slot < format::kSeriesSlots; ++slot) {
      series.value[slot] = start + gain * slot / (format::kSeriesSlots - 1) + random_() % noise;
    }
    writer_.add(series);
  }

  void add_series() {
    format::SeriesClockRecord clock{};
    for (size_t slot = 0; slot < format::kSeriesSlots; ++slot) {
      clock.time_ns[slot] = kLoopStartNs + loop_ns(plan_) * slot / (format::kSeriesSlots - 1);
    }
    writer_.add(clock);
    for (const auto metric :
         {format::kResidentBytes, format::kAnonymousBytes, format::kDataBytes}) {
      add_line(metric, kHeapBytes, rank_ == plan_.growing ? 1'000'000'000 : 0, 65'536);
    }
    add_line(format::kProbeBytes, 300'000, 0);
    add_line(format::kLiveObjects, 0, rank_ == plan_.leaking ? steps_ : 0);
    const uint64_t messages = steps_ * kNeighbours * plan_.solvers;
    for (const auto metric : {format::kMessagesSent, format::kMessagesReceived}) {
      add_line(metric, 0, messages);
    }
    for (const auto metric : {format::kBytesSent, format::kBytesReceived}) {
      add_line(metric, 0, messages * kMessageBytes);
    }
  }

  format::Span cpu_set(int first, int count) {
    std::vector<format::CpuWordRecord> words((first + count + 63) / 64);
    for (int cpu = first; cpu < first + count; ++cpu)
      words[cpu / 64].bits |= uint64_t{1} << cpu % 64;
    return writer_.add_all<format::CpuWordRecord>(words);
  }

  // Each rank is bound to a core of its own, and spins there when it waits.
  void add_core() {
    const int cores = std::min(plan_.ranks_per_node, plan_.ranks);
    for (int core = 0; core < cores; ++core) {
      const auto number = static_cast<uint16_t>(core);
      const auto socket = static_cast<uint16_t>(2 * core / cores);
      writer_.add(format::CpuRecord{number, number, socket, socket});
    }
    writer_.add(format::CpuLimitsRecord{cpu_set(0, cores), {}, 0, 0, 0, 0});
    const uint64_t running_ns = loop_ns(plan_);
    uint64_t waiting_ns = running_ns;
    for (const Solve& solve : solves_) waiting_ns -= steps_ * solve.compute_ns;
    const uint64_t delay_ns = running_ns / 10'000;
    writer_.add(format::ThreadRecord{tid_, 1, format::ThreadOrigin::kMain, kNoIndex,
                                     cpu_set(rank_ % cores, 1), running_ns - delay_ns, delay_ns,
                                     steps_, waiting_ns, 0, 0, 0});
    for (const auto metric : {format::kThreadCpuNs, format::kCpuNs}) {
      add_line(metric, 0, running_ns - delay_ns);
    }
    for (const auto metric : {format::kThreadDelayNs, format::kDelayNs})
      add_line(metric, 0, delay_ns);
    add_line(format::kThreadSwitches, 0, steps_);
    add_line(format::kSpinCpuNs, 0, waiting_ns);
    add_line(format::kSpinDelayNs, 0, 0);
  }

  // Whole solves from `now` on, as many as fit. Returns the time after them.
  uint64_t add_events(uint64_t now, size_t first_solve, size_t solves) {
    using format::Direction;
    using format::EventKind;
    const auto add = [&](uint32_t site, uint64_t ns, int peer, EventKind kind,
                         Direction direction) {
      writer_.add(format::TimelineEventRecord{now, now + ns, peer < 0 ? 0 : kMessageBytes, site,
                                              tid_, peer, 7, 1, kind, direction, 0});
    };
    for (size_t number = first_solve; number < first_solve + solves; ++number) {
      const Solve& solve = solves_[number % solves_.size()];
      for (const int peer : peers_) {
        add(solve.first_site, kPostNs, peer, EventKind::kCall, Direction::kNone);
        now += kPostNs;
        add(solve.first_site + 1, kPostNs, peer, EventKind::kCall, Direction::kSent);
        now += kPostNs;
      }
      for (const int& peer : peers_) {
        add(solve.first_site + 2, kTransferNs, peer,
            &peer == peers_.data() ? EventKind::kCall : EventKind::kMessage, Direction::kReceived);
      }
      now += kTransferNs + solve.compute_ns;
      add(solve.first_site + 3, solve.reduce_ns, format::kNoPeer, EventKind::kCall,
          Direction::kNone);
      now += solve.reduce_ns;
    }
    return now;
  }

  // The start of the run, and its end.
  void add_timeline() {
    constexpr size_t kEventsInSolve = 3 * kNeighbours + 1;
    const auto budget = static_cast<uint64_t>(plan_.timeline_bytes);
    const size_t all = steps_ * solves_.size();
    const size_t half =
        std::min(budget / sizeof(format::TimelineEventRecord) / kEventsInSolve, all) / 2;
    if (half == 0) return;
    uint64_t tail_start = end_ns();
    for (size_t solve = all - half; solve < all; ++solve) {
      tail_start -= solve_ns(plan_, static_cast<int>(solve % solves_.size()));
    }
    format::TimelineRecord timeline{};
    timeline.budget_bytes = budget;
    timeline.capacity = 2 * half * kEventsInSolve;
    timeline.events = all * kEventsInSolve;
    timeline.head_end_ticks = add_events(kLoopStartNs, 0, half);
    timeline.cut_end_ticks = tail_start;
    add_events(tail_start, all - half, half);
    writer_.add(timeline);
  }

  struct Solve {
    uint32_t first_site;
    uint64_t compute_ns;
    uint64_t reduce_ns;
  };

  const Plan& plan_;
  uint64_t steps_;
  int rank_;
  uint32_t tid_ = 0;
  std::minstd_rand random_;
  std::vector<int> peers_;
  std::vector<Solve> solves_;  // by solver
  ProcessWriter writer_;
};

}  // namespace

std::string host_of(const Plan& plan, int rank) {
  return fmt::format("node{:05}", rank / plan.ranks_per_node);
}

std::string records_of(const Plan& plan, int rank) {
  return RankRecords(plan, rank).write();
}

SymbolCache symbols_of(const Plan& plan) {
  SymbolCache cache;
  const auto add = [&cache](int file, const std::string& name, const Line& line) {
    cache.frames[hex_text(kBuildId)][address_of(file, line)] = {
        {fmt::format("/opt/stencil/src/{}.f90", name), line.number, name, line.text}};
  };
  for (const Line& line : {kInit, kAdvance, kSave, kFinalize}) add(kMainFile, "stencil", line);
  add(kCoarseFile, "coarse_grid", kCoarse);
  for (int solver = 0; solver < plan.solvers; ++solver) {
    for (const Line& line : {kReceive, kSend, kWait, kRelax, kReduce}) {
      add(solver, fmt::format("solver_{}", solver), line);
    }
  }
  return cache;
}

Job job_of(const Plan& plan) {
  Job job;
  job.command = {"srun", "-n", std::to_string(plan.ranks), std::string(kProgram)};
  job.wall_s = static_cast<double>(kSetUpNs + loop_ns(plan) + kReduceNs) * 1e-9;
  job.exit_status = plan.cut_short == 0 ? 0 : 137;
  job.expects_ranks = true;
  return job;
}

}  // namespace hpcdiag::synthetic
