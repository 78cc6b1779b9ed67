#include "analyzers/rules/shared/memory_kills.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::rules::out_of_memory {
namespace {

// Without a count from the kernel, a SIGKILL points to memory if the ranks were this near a limit,
// or if the rank was this large and still rising.
constexpr double kNearLimit = 0.85;
constexpr uint64_t kLargeBytes = 500'000'000;
constexpr uint64_t kRisingBytesPerSecond = 20'000'000;

// Whether anybody on the rank's host read a higher count than the rank last did.
bool kill_was_counted(const LastRank& victim, bool in_cgroup, const LastMemory& memory,
                      const MemoryKills& after_job) {
  const auto count = in_cgroup ? &SeenKills::in_cgroup : &SeenKills::on_host;
  const std::string file = in_cgroup ? victim.kills.cgroup_file : format::kHostKillsFile;
  const auto is_higher = [&](uint64_t later) {
    return later != format::kNoValue && later > victim.kills.*count;
  };
  const auto after = after_job.by_file.find(file);
  if (after_job.host == victim.host && after != after_job.by_file.end() &&
      is_higher(after->second)) {
    return true;
  }
  return std::ranges::any_of(memory.by_host.at(victim.host), [&](int number) {
    const LastRank& other = memory.ranks.at(number);
    return (!in_cgroup || other.kills.cgroup_file == file) && is_higher(other.kills.*count);
  });
}

// Slurm enforces its limit through a cgroup, or else by looking at the job now and then.
void set_lowest_limit(Shortage& shortage, const LastMemory& memory, bool by_kernel) {
  const RankLimits& limits = memory.ranks.at(shortage.rank).limits;
  if (limits.cgroup_bytes != 0 && limits.cgroup_bytes < limits.node_bytes) {
    set_limit(shortage, memory, MemoryLimit::kCgroup, limits.cgroup_bytes);
  } else if (!by_kernel && limits.slurm_bytes != 0 && limits.slurm_bytes < limits.node_bytes) {
    set_limit(shortage, memory, MemoryLimit::kSlurm, limits.slurm_bytes);
  } else {
    set_limit(shortage, memory, MemoryLimit::kNode, limits.node_bytes);
  }
}

bool is_near_limit(const Shortage& shortage, const LastMemory& memory) {
  uint64_t bytes = shortage.used_bytes;
  for (const auto& [held, rank] : shortage.holders) bytes += memory.ranks.at(rank).unseen_bytes;
  return shortage.limit_bytes != 0 &&
         static_cast<double>(bytes) >= kNearLimit * static_cast<double>(shortage.limit_bytes);
}

Case kill_of(int number, const LastMemory& memory, const MemoryKills& after_job) {
  const LastRank& rank = memory.ranks.at(number);
  const bool in_cgroup = kill_was_counted(rank, true, memory, after_job);
  const bool on_host = in_cgroup || kill_was_counted(rank, false, memory, after_job);
  Case found{Certainty::kProbably, {number, rank.last_ns}, {}, "", "", kKilled};
  found.ranks.add(number);
  Shortage& shortage = found.shortage;
  set_lowest_limit(shortage, memory, on_host);
  const bool near = is_near_limit(shortage, memory);
  const std::string limit = limit_text(*shortage.limit, shortage.limit_bytes);
  const uint64_t resident = rank.resident_at(rank.last_ns);
  const bool rising = rank.bytes_per_second >= kRisingBytesPerSecond;

  if (in_cgroup || (on_host && near)) {
    found.certainty = Certainty::kSure;
    found.summary = "the kernel killed the rank for lack of memory";
    found.summary += near ? ", at " + limit : "";
    if (!near) {
      found.note = fmt::format(
          "When last seen, the ranks were well below {}. They may have grown fast, or other "
          "processes, files in /dev/shm or a full node took the rest.",
          limit);
    }
  } else if (near || (resident >= kLargeBytes && (rising || on_host))) {
    found.summary = fmt::format("the rank was killed with {} resident{}: probably out of memory{}",
                                bytes_text(static_cast<double>(resident)),
                                rising ? " and rising" : "", near ? ", at " + limit : "");
    found.note = on_host ? "The kernel killed a process on this host for memory at about that time."
                         : "No kill was seen in the kernel's counts, but a batch system or a "
                           "daemon may also send SIGKILL for memory.";
    if (!near) set_limit(shortage, memory, {}, 0);
  } else {
    return {};
  }
  return found;
}

}  // namespace

// Some launchers kill the other ranks so fast that all seem to vanish at once. On each host, the
// kernel chooses the largest.
Case killed(const LastMemory& memory, const ending::Endings& endings,
            const MemoryKills& after_job) {
  const auto resident = [&memory](int number) {
    const LastRank& rank = memory.ranks.at(number);
    return rank.resident_at(rank.last_ns);
  };
  std::map<std::string_view, int> largest;
  for (const auto& [number, rank] : memory.ranks) {
    if (!failed_first(endings, number) && !endings.first->suspects.contains(number)) continue;
    int& known = largest.try_emplace(rank.host, number).first->second;
    if (resident(number) > resident(known)) known = number;
  }
  Case best;
  const auto consider = [&](int number) {
    Case found = kill_of(number, memory, after_job);
    // Its size alone does not make a rank the first.
    if (!found.shortage.limit && !failed_first(endings, number)) return;
    if (found.certainty > best.certainty ||
        (found.certainty == best.certainty && found.certainty != Certainty::kNo &&
         resident(number) > resident(best.shortage.rank))) {
      best = std::move(found);
    }
  };
  if (memory.ranks.contains(endings.first->rank)) consider(endings.first->rank);
  for (const auto& [host, number] : largest) consider(number);
  return best;
}

Case neighbour_killed(const LastMemory& memory, const ending::Failure& first) {
  const auto rank = memory.ranks.find(first.rank);
  if (rank == memory.ranks.end() || first.cause == ending::Cause::kCrash) return {};
  const uint64_t seen_ns = rank->second.kills.last_in_cgroup_ns;
  if (seen_ns == 0 || rank->second.last_ns - seen_ns > kSoonNs) return {};
  Case found{Certainty::kProbably,  {first.rank, seen_ns}, first.alike, "", "",
             "other-process-killed"};
  set_lowest_limit(found.shortage, memory, true);
  found.summary = fmt::format(
      "the job probably failed because the kernel had just killed a process of its cgroup for lack "
      "of memory, under {}",
      limit_text(*found.shortage.limit, found.shortage.limit_bytes));
  return found;
}

}  // namespace hpcdiag::rules::out_of_memory
