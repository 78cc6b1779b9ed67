// Gathers each world's courses and sums over pairs, and reads the ranks again that must be
// compared.
#include <algorithm>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/framework/study.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/matching/collective_courses.hpp"
#include "analyzers/studies/matching/collective_pairs.hpp"
#include "libprobe/format/mpi_members.hpp"

namespace hpcdiag::collectives {
namespace {

using format::MpiCollectiveSetRecord;

constexpr size_t kMostReadAgain = 128;

// The processes of one MPI_COMM_WORLD.
struct World {
  RankSet ranks;
  RankSet unfinished;
  RankSet unjudged;  // their records cannot be trusted to be whole
  uint64_t processes = 0;
  int size = 0;
  bool reaches_outside = false;
  bool has_unknown_communicators = false;
  std::map<uint64_t, Courses> sets;
  PairwiseCalls pairwise;
  LineBalances balances;

  void merge(const World& other) {
    ranks.merge(other.ranks);
    unfinished.merge(other.unfinished);
    unjudged.merge(other.unjudged);
    processes += other.processes;
    size = std::max(size, other.size);
    reaches_outside = reaches_outside || other.reaches_outside;
    has_unknown_communicators = has_unknown_communicators || other.has_unknown_communicators;
    for (const auto& [key, courses] : other.sets) merge_courses(sets[key], courses);
    pairwise.merge(other.pairwise);
    balances.merge(other.balances);
  }
};

class CollectiveStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr || process.mpi()->world_rank < 0) return;
    const JobStep step = RankId::in_comm_world(process).step;
    World& world = worlds_[step];
    const History history(process);
    ++world.processes;
    world.ranks.add(history.rank);
    world.size = std::max(world.size, process.mpi()->world_size);
    world.reaches_outside = world.reaches_outside || step.spawned;
    if (!history.finalized) world.unfinished.add(history.rank);
    if (!is_trusted(process, world)) return world.unjudged.add(history.rank);
    for (const Calls& calls : history.all_calls) {
      const auto* set = process.record<MpiCollectiveSetRecord>(calls.record.set);
      if (set != nullptr && set->key == set->kUnknown) world.has_unknown_communicators = true;
    }
    add_courses(history, process.place(), world.sets);
    world.pairwise.visit(process, symbols, history);
    world.balances.visit(process, symbols, history);
  }

  void merge(const CollectiveStudy& other) {
    for (const auto& [step, world] : other.worlds_) worlds_[step].merge(world);
  }

  std::vector<ProcessPlace> chosen() const {
    std::map<std::pair<std::string, uint64_t>, ProcessPlace> places;
    for (const bool surely : {true, false}) {
      for (const auto& [step, world] : worlds_) {
        for (const auto& [key, courses] : world.sets) {
          if (places.size() >= kMostReadAgain || is_surely_at_fault(courses) != surely) continue;
          for (const Alike* alike : to_compare(courses))
            places[{alike->place.path, alike->place.offset}] = alike->place;
        }
      }
    }
    std::vector<ProcessPlace> list;
    for (const auto& [where, place] : places) list.push_back(place);
    return list;
  }

  void draw(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    auto history = std::make_shared<History>(process);
    history->describe(process, symbols);
    histories_[RankId::in_comm_world(process).step][process.rank()] = std::move(history);
  }

  Mismatches finish() {
    Mismatches found;
    for (const auto& [step, world] : worlds_) {
      if (world.processes != world.ranks.size()) {
        found.not_compared = "the capture has several launches that cannot be told apart";
        continue;
      }
      std::ranges::move(mismatches_of(world, histories_[step]), std::back_inserter(found.all));
      found.unfinished.merge(world.unfinished);
      if (!world.unjudged.empty()) {
        found.not_compared = "some collectives of " + ranks_text(world.unjudged) +
                             " went unrecorded, or followed the loss of a rank";
      } else if (!world.unfinished.empty()) {
        found.not_compared =
            ranks_text(world.unfinished) +
            " did not finish MPI_Finalize, so the last collectives were not compared";
      } else if (world.has_unknown_communicators && !world.reaches_outside) {
        found.not_compared = "some collectives were on a communicator whose making was not seen";
      }
    }
    return found;
  }

 private:
  // After MPIX_Comm_shrink and its like, members have had different numbers of failed calls.
  static bool is_trusted(const Process& process, World& world) {
    bool recovers = false;
    for (const auto& site : process.records<format::MpiSiteRecord>()) {
      const format::MpiFunction& function = process.function(site);
      world.reaches_outside = world.reaches_outside || function.action == format::Action::kConnect;
      recovers = recovers || (format::is_numbered_collective(function) &&
                              std::string_view(function.name).starts_with("MPIX_"));
    }
    return !recovers && !process.damaged() && process.write_error() == 0 &&
           process.lost(format::Evidence::kCalls) == 0;
  }

  static std::vector<Mismatch> mismatches_of(const World& world, const Histories& histories) {
    std::vector<Mismatch> all;
    for (const auto& [key, courses] : world.sets) add_mismatches(key, courses, histories, all);
    const bool is_whole = world.unfinished.empty() && world.unjudged.empty() &&
                          !world.reaches_outside &&
                          world.ranks.size() == static_cast<uint64_t>(world.size);
    const auto is_fault = [](const Mismatch& each) {
      return each.difference != Difference::kSignedness &&
             each.difference != Difference::kCommunicatorOrder;
    };
    for (Mismatch& pairs : world.pairwise.mismatches()) {
      const auto on_same = [&](const Mismatch& each) {
        return is_fault(each) && (each.identity != 0 && each.difference != Difference::kCommunicator
                                      ? each.identity == pairs.identity
                                      : each.first.communicator == pairs.first.communicator ||
                                            each.other.communicator == pairs.first.communicator);
      };
      if (std::ranges::any_of(all, [&](const Mismatch& each) {
            return on_same(each) && each.earliest <= pairs.latest;
          })) {
        continue;
      }
      std::erase_if(
          all, [&](const Mismatch& each) { return on_same(each) && !pairs.first.call.in_library; });
      // The call whose record shows it need not be the one at fault.
      const auto line = world.balances.mismatch(format::CollectiveArguments::kPairwise);
      if (!pairs.first.stack_is_exact && line &&
          line->first.call.blame.site != pairs.first.call.blame.site) {
        pairs.first.call = line->first.call;
        if (!pairs.other.ranks.empty()) pairs.other.call = line->first.call;
        pairs.first.signature = pairs.other.signature = std::nullopt;
      }
      all.push_back(std::move(pairs));
    }
    if (is_whole && std::ranges::none_of(all, is_fault)) {
      if (std::optional<Mismatch> line = world.balances.mismatch()) all.push_back(std::move(*line));
    }
    return all;
  }

  std::map<JobStep, World> worlds_;
  // It is filled after all merging, and so is never sent.
  struct Drawn : std::map<JobStep, Histories> {
    void visit_fields(Wire& /*wire*/) {}
  } histories_;
  HPCDIAG_FIELDS(worlds_, histories_)
};

}  // namespace
}  // namespace hpcdiag::collectives

namespace hpcdiag::studies {

Study collective_study() {
  return define_study<&collectives::CollectiveStudy::finish>();
}

}  // namespace hpcdiag::studies
