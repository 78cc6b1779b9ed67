#include "analyzers/rules/shared/memory_shortage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::rules {
namespace {

constexpr size_t kRanksNamed = 3;
constexpr size_t kLinesShown = 4;
// A line is shown from a twentieth of the memory, and is blamed from a fifth.
constexpr uint64_t kShownLineDivisor = 20;
constexpr uint64_t kMainLineDivisor = 5;
constexpr uint64_t kMebibyte = 1 << 20;

std::string size(uint64_t bytes) {
  return bytes_text(static_cast<double>(bytes));
}

bool is_ulimit(const Shortage& shortage) {
  return shortage.limit == MemoryLimit::kAddressSpace || shortage.limit == MemoryLimit::kData;
}

bool is_on_device(const Shortage& shortage) {
  return shortage.limit == MemoryLimit::kDevice;
}

bool shares_limit(const Shortage& shortage, const LastRank& own, const LastRank& other) {
  if (&own == &other) return true;
  if (is_ulimit(shortage)) return false;
  if (is_on_device(shortage)) {
    return own.device && other.device && own.device->uuid == other.device->uuid &&
           other.device->used_bytes != 0;
  }
  return shortage.limit != MemoryLimit::kCgroup || own.limits.cgroup == other.limits.cgroup;
}

// As at the rank's failed allocation, if it had one: handling the error may have freed much.
const BytesByLine& lines_of(const Shortage& shortage, const LastRank& rank) {
  static const BytesByLine kNone;
  for (const FailedAllocation& failure : rank.failures) {
    if (failure.on_device == is_on_device(shortage) && shortage.failure != nullptr &&
        (!failure.recovered || &failure == shortage.failure)) {
      return failure.held;
    }
  }
  return is_on_device(shortage) ? kNone : rank.held;
}

uint64_t sum(const BytesByLine& lines) {
  uint64_t total = 0;
  for (const auto& [line, bytes] : lines) total += bytes;
  return total;
}

uint64_t bytes_of(const Shortage& shortage, const LastRank& rank) {
  if (is_on_device(shortage)) {
    return std::max(rank.device ? rank.device->used_bytes : 0, sum(lines_of(shortage, rank)));
  }
  if (!is_ulimit(shortage)) return rank.resident_at(shortage.time_ns);
  const format::Ulimits& own = shortage.failure ? shortage.failure->ulimits : rank.limits.ulimits;
  return shortage.limit == MemoryLimit::kData ? own.data_used : own.address_space_used;
}

// "rank 2 held 9.0 GB, rank 0 1.1 GB and 6 other ranks 5.0 GB"
std::string holders_text(const Shortage& shortage) {
  const auto& holders = shortage.holders;
  const auto most = holders.front().first;
  if (holders.size() > 1 && holders.back().first >= most - most / 5) {
    RankSet all;
    for (const auto& [bytes, rank] : holders) all.add(rank);
    return fmt::format("{} held about {} each", ranks_text(all),
                       size(holders[holders.size() / 2].first));
  }
  const size_t named = holders.size() <= kRanksNamed + 1 ? holders.size() : kRanksNamed;
  std::vector<std::string> parts;
  uint64_t rest = 0;
  for (const auto& [bytes, rank] : holders) {
    if (parts.size() < named) {
      parts.push_back(fmt::format("rank {} {}{}", rank, parts.empty() ? "held " : "", size(bytes)));
    } else {
      rest += bytes;
    }
  }
  if (named < holders.size()) {
    parts.push_back(fmt::format("{} {}", plural(holders.size() - named, "other rank"), size(rest)));
  }
  return list_text(parts);
}

void note_holders(const Shortage& shortage, const LastRank& own, Finding& finding) {
  if (shortage.used_bytes == 0) return;
  if (is_ulimit(shortage)) {
    finding.notes.push_back(fmt::format(
        "Rank {} had {} of {} already. The limit counts what is allocated, used or not.",
        shortage.rank, size(shortage.used_bytes),
        shortage.limit == MemoryLimit::kData ? "data" : "address space"));
    return;
  }
  const std::string where = is_on_device(shortage) && own.device && !own.device->name.empty()
                                ? fmt::format("the {} of {}", own.device->name, own.host)
                                : own.host;
  finding.notes.push_back(
      fmt::format("On {}, {}{}.", where, holders_text(shortage),
                  shortage.holders.size() > 1 ? ": " + size(shortage.used_bytes) + " in all" : ""));
}

void relate_lines(const Shortage& shortage, const LastMemory& memory, Finding& finding) {
  std::map<LineKey, std::pair<uint64_t, RankSet>> lines;
  for (const auto& [held, rank] : shortage.holders) {
    for (const auto& [line, bytes] : lines_of(shortage, memory.ranks.at(rank))) {
      lines[line].first += bytes;
      lines[line].second.add(rank);
    }
  }
  std::multimap<uint64_t, LineKey, std::greater<>> by_size;
  for (const auto& [line, held] : lines) by_size.emplace(held.first, line);
  Value::List listed;
  for (const auto& [bytes, line] : by_size) {
    if (listed.size() == kLinesShown || bytes < shortage.used_bytes / kShownLineDivisor) break;
    const Blame& blame = memory.lines.at(line).blame;
    const std::string who = ranks_text(lines[line].second);
    if (blame.site == finding.site) {
      finding.notes.push_back(fmt::format("This line had allocated {} on {}.", size(bytes), who));
    } else {
      finding.related.push_back(
          {fmt::format("{} allocated on {}", size(bytes), who), blame.site, blame.source_line});
    }
    listed.emplace_back(Value::Object{{"file", std::string(file_name(blame.site.path))},
                                      {"line", blame.site.line},
                                      {"bytes", bytes}});
  }
  finding.evidence.emplace_back("lines", std::move(listed));
}

// What the ranks had allocated or asked for counts too: they would have gone on to use it.
uint64_t bytes_to_ask_for(const Shortage& shortage, const LastMemory& memory) {
  uint64_t needed = shortage.failure != nullptr ? shortage.failure->bytes : 0;
  for (const auto& [bytes, rank] : shortage.holders) {
    needed += std::max(bytes, sum(lines_of(shortage, memory.ranks.at(rank))));
  }
  return std::max(needed + needed / 4, shortage.limit_bytes + shortage.limit_bytes / 2);
}

// Rounded up, in whole gibibytes or hundreds of mebibytes.
uint64_t round_mebibytes(uint64_t bytes) {
  const uint64_t unit = bytes > 4096 * kMebibyte ? 1024 : 100;
  return (bytes / kMebibyte / unit + 1) * unit;
}

bool one_rank_holds_most(const Shortage& shortage) {
  return shortage.holders.size() > 1 && shortage.holders[0].first > 3 * shortage.holders[1].first;
}

std::string fewer_ranks(const Shortage& shortage, uint64_t wanted, bool in_slurm_job) {
  const uint64_t ranks = shortage.holders.size();
  if (ranks == 1 || shortage.limit_bytes == 0 || one_rank_holds_most(shortage)) return "";
  const uint64_t fitting = shortage.limit_bytes / std::max<uint64_t>(wanted / ranks, 1);
  if (fitting == 0) return "";
  if (is_on_device(shortage))
    return fmt::format("put at most {} on a GPU", plural(fitting, "rank"));
  return fmt::format("run at most {} on a node, on more nodes{}", plural(fitting, "rank"),
                     in_slurm_job ? fmt::format(" (--ntasks-per-node={})", fitting) : "");
}

std::string launch_advice(const Shortage& shortage, const LastMemory& memory, Finding& finding) {
  const RankLimits& limits = memory.ranks.at(shortage.rank).limits;
  const uint64_t wanted = bytes_to_ask_for(shortage, memory);
  const uint64_t mebibytes = round_mebibytes(wanted);
  if (is_ulimit(shortage)) {
    finding.remedy = fmt::format("ulimit -{} {}", shortage.limit == MemoryLimit::kData ? 'd' : 'v',
                                 mebibytes * 1024);
    return fmt::format("raise the limit to {} or more, or to unlimited, where the ranks start",
                       size(mebibytes * kMebibyte));
  }
  std::string more;
  if (is_on_device(shortage)) {
    more = "use more GPUs, or ones with more memory";
  } else if (!shortage.limit) {
    more = "check the job's memory limit in the batch system's report, and ask for more";
  } else if (wanted > limits.node_bytes || shortage.limit == MemoryLimit::kOvercommit) {
    more = "use more nodes, or ones with more memory";
  } else if (limits.in_slurm_job) {
    more = mebibytes % 1024 == 0 ? fmt::format("ask Slurm for --mem={}G or more", mebibytes / 1024)
                                 : fmt::format("ask Slurm for --mem={}M or more", mebibytes);
  } else {
    more = fmt::format("raise the job's or container's memory limit to {} or more",
                       size(mebibytes * kMebibyte));
  }
  const std::string fewer = fewer_ranks(shortage, wanted, limits.in_slurm_job);
  return fewer.empty() ? more : fewer + ", or " + more;
}

}  // namespace

void set_limit(Shortage& shortage, const LastMemory& memory, std::optional<MemoryLimit> limit,
               uint64_t bytes) {
  shortage.limit = limit;
  shortage.limit_bytes = bytes;
  shortage.holders.clear();
  uint64_t own_bytes = 0;
  uint64_t shared_bytes = 0;
  const bool is_resident = !is_ulimit(shortage) && !is_on_device(shortage);
  const LastRank& own = memory.ranks.at(shortage.rank);
  for (const int number : memory.by_host.at(own.host)) {
    const LastRank& rank = memory.ranks.at(number);
    if (!shares_limit(shortage, own, rank)) continue;
    const uint64_t held = bytes_of(shortage, rank);
    const uint64_t shared = is_resident ? std::min(rank.shared_bytes, held) : 0;
    shortage.holders.emplace_back(held, number);
    own_bytes += held - shared;
    shared_bytes = std::max(shared_bytes, shared);
  }
  shortage.used_bytes = own_bytes + shared_bytes;
  std::ranges::stable_sort(shortage.holders, std::greater(), &std::pair<uint64_t, int>::first);
}

const Allocation* main_line(const Shortage& shortage, const LastMemory& memory) {
  const LastRank& rank = memory.ranks.at(shortage.rank);
  const BytesByLine& lines = lines_of(shortage, rank);
  const auto most = std::ranges::max_element(lines, {}, &BytesByLine::value_type::second);
  if (most == lines.end() || most->second < bytes_of(shortage, rank) / kMainLineDivisor) {
    return nullptr;
  }
  return &memory.lines.at(most->first);
}

void describe_holders(const Shortage& shortage, const LastMemory& memory, Finding& finding) {
  const LastRank& own = memory.ranks.at(shortage.rank);
  note_holders(shortage, own, finding);
  relate_lines(shortage, memory, finding);
  const bool in_cgroup = shortage.limit == MemoryLimit::kCgroup && !own.limits.cgroup.empty();
  if (in_cgroup) {
    finding.notes.push_back(fmt::format(
        "The limit is that of {} (cgroup v{}){}.", own.limits.cgroup, own.limits.cgroup_version,
        own.limits.cgroup_is_ancestor ? ", an ancestor of the rank's own group" : ""));
  }
  finding.evidence.insert(
      finding.evidence.end(),
      {{"limit", text_or_null(shortage.limit ? limit_name(*shortage.limit) : "")},
       {"limit_bytes", shortage.limit_bytes == 0 ? Value() : Value(shortage.limit_bytes)},
       {"cgroup", text_or_null(in_cgroup ? own.limits.cgroup : "")},
       {"held_bytes", shortage.used_bytes},
       {"largest_rank", shortage.holders.front().second}});
}

void advise(const Shortage& shortage, const LastMemory& memory, bool grew_steadily,
            Finding& finding) {
  std::string launch = launch_advice(shortage, memory, finding) + '.';
  launch[0] = static_cast<char>(std::toupper(launch[0]));
  finding.workaround = finding.fix = launch;
  if (grew_steadily) {
    finding.fix =
        "Its memory rose steadily. If that is a leak, more memory only puts the end off: free what "
        "each step allocates.";
  } else if (one_rank_holds_most(shortage) && !is_on_device(shortage)) {
    finding.fix = fmt::format("Rank {} holds far more than the others: spread its data over them.",
                              shortage.holders.front().second);
  }
}

}  // namespace hpcdiag::rules
