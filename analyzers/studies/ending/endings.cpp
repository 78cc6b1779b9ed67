#include "analyzers/studies/ending/endings.hpp"

#include <fmt/core.h>

#include <csignal>

#include "analyzers/model/endings.hpp"
#include "analyzers/model/wording.hpp"

namespace hpcdiag::ending {
namespace {

constexpr size_t kMostLaterFailures = 2;

std::string victims_text(const Endings& endings) {
  const std::string who = ranks_text(endings.victims);
  if (endings.is_live) return fmt::format("The job still runs, with {} left.", who);
  if (!endings.victims_waited) return fmt::format("The launcher then ended {}.", who);
  return fmt::format("That left {} waiting, until the job was stopped.", who);
}

}  // namespace

// Captures come from Linux, whose numbers these are on all common processors.
std::string signal_name(int signal) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
       "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
       "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"});
  if (signal < 1 || signal > static_cast<int>(kNames.size()))
    return fmt::format("signal {}", signal);
  return fmt::format("SIG{}", kNames[signal - 1]);
}

std::string stop_text(const Stop& stop) {
  switch (stop.by) {
    case Stop::By::kInterrupt:
      return "Ctrl-C (SIGINT)";
    case Stop::By::kSlurm:
      return fmt::format("Slurm ({}), at its time limit or by scancel", signal_name(stop.signal));
    case Stop::By::kHangTimeout:
      return "hpcdiag's hang timeout";
    case Stop::By::kSignal:
      break;
  }
  return signal_name(stop.signal) + (stop.signal == SIGXCPU ? ", for its limit on CPU time" : "");
}

RankSet without(const RankSet& all, const RankSet& some) {
  if (all.empty()) return all;
  const int size = std::min(all.ranges().back().last, INT32_MAX - 1) + 1;
  RankSet others = all.missing_below(size);
  others.merge(some);
  return others.missing_below(size);
}

void quote_message(const std::string& message, Finding& finding) {
  if (message.empty()) return;
  finding.summary += ": " + message;
  finding.evidence.emplace_back(kJobMessage, message);
}

void describe_failure(const Endings& endings, Finding& finding) {
  const Failure& first = *endings.first;
  finding.ended_job = true;
  finding.ranks = first.alike;
  finding.last_calls = first.last_calls;
  const size_t notes = finding.notes.size();
  place(finding, first.blame);
  // A library's own thread has no caller to speak of.
  if (first.blame.in_middleware && !first.in_main_thread) finding.notes.resize(notes);
  if (first.is_certain) {
    const bool has_peers = first.alike.size() > 1 || !endings.victims.empty();
    std::string note =
        fmt::format("Rank {} failed{} on {} after {}{}.", first.rank, has_peers ? " first," : "",
                    first.host, duration_text(first.after_s),
                    first.in_main_thread ? "" : ", in a thread other than its main one");
    if (!endings.victims.empty()) note += ' ' + victims_text(endings);
    finding.notes.push_back(std::move(note));
  } else if (!endings.victims.empty()) {
    finding.notes.push_back(fmt::format("Rank {} probably failed first, on {}. {}", first.rank,
                                        first.host, victims_text(endings)));
  }
  for (size_t at = 0; at < std::min(endings.later.size(), kMostLaterFailures); ++at) {
    finding.notes.push_back(fmt::format("Meanwhile {} failed too, at {}.",
                                        ranks_text(endings.later[at].ranks),
                                        location_text(endings.later[at].site)));
  }
  finding.evidence.emplace_back("first_rank", first.rank);
  finding.evidence.emplace_back("host", first.host);
  finding.evidence.emplace_back("victims", endings.victims.text());
}

}  // namespace hpcdiag::ending
