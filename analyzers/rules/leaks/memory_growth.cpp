// Words what studies/heap found in host memory, and studies/gpu in device memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/ending/endings.hpp"
#include "analyzers/studies/gpu/gpus.hpp"
#include "analyzers/studies/heap/rising_memory.hpp"
#include "analyzers/studies/objects/kinds.hpp"

namespace hpcdiag::rules::memory_growth {
namespace {

using Kind = HeapOwner::Kind;

constexpr double kAlike = 0.8;  // ranks this close in rate are said to grow alike

Finding growth_finding(const GrowthOnRanks& growth) {
  const auto fastest = static_cast<double>(growth.fastest);
  std::string rate = bytes_text(fastest) + " a minute";
  if (growth.ranks.size() > 1) {
    rate = static_cast<double>(growth.slowest) >= kAlike * fastest
               ? rate + " on each rank"
               : "up to " + rate + " on one rank";
  }
  Finding finding;
  finding.ranks = growth.ranks;
  finding.cost.bytes = growth.bytes;
  finding.cost.text = rate + ", and still growing at the end";
  finding.workaround = kRestartFromCheckpoints;
  finding.evidence.emplace_back("bytes_per_second", fastest / 60);
  return finding;
}

// Lists the diagnosis under the leaks of these kinds, and says to fix those.
void explain_by_objects(Diagnosis& diagnosis, const ObjectKinds& kinds, Link::Match match) {
  std::vector<std::string> names;
  for (const format::ObjectKind kind : kinds) {
    names.emplace_back(words_for(kind).many);
    for (const RuleName rule :
         std::to_array<RuleName>({"request-leak", "request-pileup", "handle-leak"})) {
      diagnosis.links.push_back(
          {.rule = rule, .match = match, .topic = names.back(), .gives_cost = true});
    }
  }
  Finding& finding = diagnosis.finding;
  finding.evidence.emplace_back("rising_objects", Value::List(names.begin(), names.end()));
  if (names.empty()) return;
  finding.fix =
      fmt::format("Live {} rose with it: release them, then measure again.", list_text(names));
  finding.workaround = kRestartFromCheckpoints;
}

std::string summary_of(const HeapOwner& owner, const std::string& bytes) {
  const std::string inside = owner.function.empty() ? "" : " inside " + owner.function;
  if (owner.kind == Kind::kApplication) {
    return fmt::format("memory that the application allocates here{} keeps growing, to {}",
                       owner.function.empty() ? "" : " with " + owner.function, bytes);
  }
  return fmt::format("memory that {} allocates{} keeps growing, to {}",
                     owner.kind == Kind::kMpi ? "the MPI library" : owner.library, inside, bytes);
}

std::string fix_of(const HeapOwner& owner) {
  if (owner.kind == Kind::kMpi) {
    return "Your code is not at fault: its requests and handles do not grow, and the MPI library "
           "keeps this memory for itself. Try another version or transport of MPI, and report it "
           "to its makers.";
  }
  if (owner.kind == Kind::kLibrary) {
    return fmt::format(
        "If {} makes an object, destroy each one when its step is done with it. If that is done "
        "already, {} itself leaks.",
        owner.function.empty() ? "this call" : owner.function, owner.library);
  }
  if (owner.function == "MPI_Alloc_mem") return "MPI_Free_mem each block, or allocate it once.";
  return "Free it when the step is done with it, or allocate it once outside the loop. If it is a "
         "history or a cache, give it a limit.";
}

Diagnosis diagnose_line(const RisingLine& line) {
  const Blame& blame = line.main.second.blame;
  const HeapOwner& owner = line.main.second.owner;
  const bool estimated = line.sampled && line.variance != 0;
  const std::string bytes =
      (estimated ? "about " : "") + bytes_text(static_cast<double>(line.growth.bytes));

  Diagnosis diagnosis{growth_finding(line.growth)};
  Finding& finding = diagnosis.finding;
  place(finding, blame);
  finding.summary = summary_of(owner, bytes + " in all");
  finding.fix = fix_of(owner);
  if (owner.kind == Kind::kMpi) finding.workaround = finding.fix;
  if (!line.freed_at_end) finding.count = line.blocks;
  if (!line.growth.objects.empty())
    finding.cost.text = bytes + " held inside MPI; " + finding.cost.text;
  if (const Location* caller = caller_of(blame)) {
    finding.notes.push_back(fmt::format("Called from {}.", location_text(*caller)));
  }
  for (const Location& later : line.set_up_at) {
    finding.notes.push_back(
        fmt::format("This includes what each object is given at {}.", location_text(later)));
  }
  if (line.freed_at_end && owner.kind != Kind::kMpi) {
    finding.notes.emplace_back("It is freed as the program ends, so a leak checker sees nothing.");
  }
  finding.evidence.insert(finding.evidence.end(),
                          {{"cause", std::string(cause_name(GrowthCause::kAllocations))},
                           {"owner", std::string(owner.kind_name())},
                           {"library", text_or_null(owner.library)},
                           {"call", text_or_null(owner.function)},
                           {"mode", line.sampled ? "sampled" : "exact"},
                           {"error_bytes", whole(std::sqrt(static_cast<double>(line.variance)))},
                           {"freed_at_end", line.freed_at_end}});
  explain_by_objects(diagnosis, line.growth.objects,
                     line.makes_objects ? Link::Match::kSameSite : Link::Match::kSharedRanks);
  if (owner.kind == Kind::kMpi && line.growth.objects.empty()) {
    finding.notes.emplace_back(
        "MPI also grows when messages arrive faster than they are received: it keeps each one.");
    diagnosis.links = {explained_by("unmatched-message"), explained_by("message-flood")};
  }
  return diagnosis;
}

Diagnosis diagnose_without_line(GrowthCause cause, const GrowthOnRanks& growth) {
  Diagnosis diagnosis{growth_finding(growth)};
  Finding& finding = diagnosis.finding;
  finding.summary = fmt::format("memory grew steadily after warm-up, by {} in all",
                                bytes_text(static_cast<double>(growth.bytes)));
  finding.evidence.emplace_back("cause", std::string(cause_name(cause)));
  if (cause == GrowthCause::kFragmentation) {
    finding.severity = Severity::kNote;
    finding.summary += ", from fragmentation: live blocks did not grow";
    finding.fix =
        "Nothing leaks, but the allocator cannot reuse the gaps between small blocks that live "
        "long. Reuse work arrays from step to step.";
    finding.workaround = "Try another allocator, such as jemalloc or tcmalloc, in LD_PRELOAD.";
  } else if (cause == GrowthCause::kUntracked) {
    finding.summary += ", but not through malloc, new or mmap";
    finding.fix =
        "Look for sbrk or direct system calls, an allocator's own interface, threads that are "
        "never joined, or a device driver.";
  } else if (cause == GrowthCause::kAllocations) {
    finding.summary += ", spread over many stacks or in uneven steps";
    finding.fix =
        "The HTML and JSON reports show live bytes by owner, and the lines that hold most.";
  } else {
    finding.fix =
        "No MPI request or handle accounts for it. Run again with --heap, which names the lines "
        "whose memory grows.";
    finding.launch_edit = LaunchEdit{.record_with = "--heap"};
    finding.remedy_only_records = true;
  }
  explain_by_objects(diagnosis, growth.objects, Link::Match::kSharedRanks);
  return diagnosis;
}

Diagnosis diagnose_device_memory(const std::string& call, const gpu::GrowingAllocation& growth) {
  Finding finding;
  finding.ranks = growth.ranks;
  finding.count = growth.live;
  place(finding, growth.blame);
  finding.summary =
      fmt::format("{} kept allocating device memory: {} in {} were never freed", call,
                  bytes_text(static_cast<double>(growth.bytes)), plural(growth.live, "block"));
  finding.cost.bytes = growth.bytes;
  finding.cost.text = fmt::format("{} of device memory a minute, and still growing at the end",
                                  bytes_text(growth.bytes_per_second * 60));
  finding.evidence = {{"memory", "device"}, {"bytes_per_second", growth.bytes_per_second}};
  if (growth.seconds_to_fill > 0) {
    finding.cost.text +=
        "; at that rate the device is full within " + duration_text(growth.seconds_to_fill);
    finding.evidence.emplace_back("seconds_to_limit", growth.seconds_to_fill);
  }
  finding.fix = "Free each step's buffer with cudaFree, or allocate it once before the loop.";
  finding.workaround = kRestartFromCheckpoints;
  return {finding, "device memory"};
}

void add_time_left(const RisingMemory& memory, bool alone, Finding& finding) {
  MemoryLimit kind{};
  const LimitedMemory* first = nullptr;  // to be reached
  for (const auto& [limit, each] : memory.limits) {
    if (each.bytes_per_minute == 0) continue;
    if (first != nullptr && each.seconds_left() >= first->seconds_left()) continue;
    kind = limit.first;
    first = &each;
  }
  if (first == nullptr) return;
  finding.cost.text +=
      fmt::format("; {} {} is reached in another {}", alone ? "at that rate" : "with all growth",
                  limit_text(kind, first->limit_bytes), duration_text(first->seconds_left()));
  finding.evidence.emplace_back("limit", std::string(limit_name(kind)));
  finding.evidence.emplace_back("limit_bytes", first->limit_bytes);
  finding.evidence.emplace_back("seconds_to_limit", first->seconds_left());
}

// A compiler, sort or xz keeps what it has read until it ends, and looks just like a leak.
void allow_for_serial_step(Finding& finding) {
  finding.severity = Severity::kNote;
  finding.notes.emplace_back(
      "A script's serial programs, such as a compiler or sort, often grow with their input by "
      "design. This matters only if the program repeats the same work.");
}

bool has_died(const RankSet& ranks, const ending::Endings* endings) {
  return endings != nullptr && endings->first && ranks.overlaps(endings->first->alike);
}

RuleResult judge(const Memory& memory, const gpu::DeviceMemoryGrowth& on_devices,
                 const gpu::Gpus* gpus, const ending::Endings* endings) {
  const RisingMemory& rising = memory.rising;
  RuleResult result;
  std::vector<Diagnosis>& found = result.diagnoses;
  for (const auto& [place, line] : rising.lines) found.push_back(diagnose_line(line));
  for (const auto& [cause, growth] : rising.without_line)
    found.push_back(diagnose_without_line(cause, growth));
  const auto largest = std::ranges::max_element(
      found, {}, [](const Diagnosis& each) { return each.finding.cost.bytes; });
  if (rising.is_serial_step) {
    for (Diagnosis& each : found) allow_for_serial_step(each.finding);
  } else if (largest != found.end() && !has_died(largest->finding.ranks, endings)) {
    add_time_left(rising, found.size() == 1, largest->finding);
  }
  for (const auto& [line, growth] : on_devices)
    found.push_back(diagnose_device_memory(line.second, growth));

  if (gpus != nullptr && gpus->is_partial()) result.not_evaluated = gpus->not_recorded;
  if (!rising.unsampled.empty()) {
    result.not_evaluated =
        fmt::format("memory was not sampled on {}", ranks_text(rising.unsampled));
  }
  if (!rising.judged) result.not_applicable = "the run was too short to tell growth from warm-up";
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kWarning,
          .summary = "Memory keeps growing after warm-up",
          .evidence = {format::Evidence::kMemory, format::Evidence::kHeap}};
}

}  // namespace hpcdiag::rules::memory_growth
