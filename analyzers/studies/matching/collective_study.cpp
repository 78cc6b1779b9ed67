// Sorts the members of each set of communicators by a digest of their collectives. Where there are
// several digests, one rank of each is read again, and those are compared call by call.
#include <algorithm>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/framework/study.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/matching/collective_comparison.hpp"
#include "analyzers/studies/matching/collective_pairs.hpp"
#include "libprobe/format/mpi_members.hpp"

namespace hpcdiag::collectives {
namespace {

using format::MpiCollectiveSetRecord;
using format::PositionSums;
using format::scramble;

constexpr size_t kMostCourses = 16;   // of one set
constexpr size_t kMostVariants = 6;   // of one course
constexpr size_t kMostCompared = 16;  // ranks of one set
constexpr size_t kMostReadAgain = 128;

// Ranks whose records of a set are the same.
struct Alike {
  RankSet ranks;
  int rank = 0;  // the lowest
  ProcessPlace place;
};

// How far a rank has come on a set, and with which calls.
struct Course {
  uint64_t progress = 0;
  uint64_t hashes = 0;
  bool has_ended = false;
  auto operator<=>(const Course&) const = default;
};

// A course's variants differ in what may be harmless: signatures, and the order of communicators.
using Courses = std::map<Course, std::map<uint64_t, Alike>>;

// Keeps the lowest keys, so that the result does not depend on the order of the ranks.
void add(Courses& courses, const Course& course, uint64_t variant, const Alike& more) {
  auto& variants = courses[course];
  Alike& alike = variants[variant];
  if (alike.ranks.empty() || more.rank < alike.rank) {
    alike.rank = more.rank;
    alike.place = more.place;
  }
  alike.ranks.merge(more.ranks);
  if (variants.size() > kMostVariants) variants.erase(--variants.end());
  if (courses.size() > kMostCourses) courses.erase(--courses.end());
}

bool is_surely_at_fault(const Courses& courses) {
  return std::ranges::adjacent_find(courses,
                                    [](const auto& one, const auto& next) {
                                      return one.first.progress == next.first.progress &&
                                             one.first.hashes != next.first.hashes;
                                    }) != courses.end() ||
         std::ranges::count_if(courses, [](const auto& each) { return each.first.has_ended; }) > 1;
}

// One rank of each course comes before a second of any, and many ranks before few.
std::vector<const Alike*> to_compare(const Courses& courses) {
  std::vector<std::tuple<size_t, int64_t, int, const Alike*>> order;
  for (const auto& [course, variants] : courses) {
    size_t place = 0;
    for (const auto& [variant, alike] : variants)
      order.emplace_back(place++, -static_cast<int64_t>(alike.ranks.size()), alike.rank, &alike);
  }
  std::ranges::sort(order);
  std::vector<const Alike*> chosen;
  for (const auto& each : order) {
    if (order.size() > 1 && chosen.size() < kMostCompared) chosen.push_back(std::get<3>(each));
  }
  return chosen;
}

// For each set, the order of its first calls among those on the world and with the same members.
std::map<uint64_t, uint64_t> order_digests(const History& history) {
  std::map<uint64_t, uint64_t> digests;
  std::map<uint32_t, uint64_t> latest_of_group;
  uint64_t latest_of_world = 0;
  for (const Calls& calls : history.all_calls) {
    const auto on = history.communicators.find(calls.record.first_identity);
    if (on == history.communicators.end() || !calls.keeps_order()) continue;
    const uint64_t call = scramble(on->first + calls.record.first_number);
    uint64_t& latest = latest_of_group[history.sets.at(on->second.set).group];
    if (on->second.set == MpiCollectiveSetRecord::kWorld) {
      latest_of_world = call;
    } else {
      digests[on->second.set] += scramble(scramble(call + latest) + latest_of_world);
    }
    latest = call;
  }
  return digests;
}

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
    for (const auto& [key, courses] : other.sets) {
      for (const auto& [course, variants] : courses) {
        for (const auto& [variant, alike] : variants) add(sets[key], course, variant, alike);
      }
    }
    pairwise.merge(other.pairwise);
    balances.merge(other.balances);
  }
};

using Histories = std::map<int, std::shared_ptr<const History>>;

// Compares the chosen ranks of one set, and gives each mismatch all the ranks of its two sides.
class SetComparison {
 public:
  SetComparison(uint64_t key, const Courses& courses, const Histories& histories) {
    for (const Alike* alike : to_compare(courses)) {
      if (histories.contains(alike->rank)) alike_[alike->rank] = alike;
    }
    for (auto one = alike_.begin(); one != alike_.end(); ++one) {
      for (auto two = std::next(one); two != alike_.end(); ++two) {
        found_[{one->first, two->first}] =
            compare(*histories.at(one->first), *histories.at(two->first), key);
      }
    }
  }

  void add_to(std::vector<Mismatch>& all) const {
    // The pair that differs first on each communicator, and stands for the most ranks.
    std::map<uint64_t, std::pair<std::tuple<bool, uint64_t, int64_t>, Pair>> earliest;
    for (const auto& [pair, mismatches] : found_) {
      const auto ranks = static_cast<int64_t>(alike_.at(pair.first)->ranks.size() +
                                              alike_.at(pair.second)->ranks.size());
      for (const Mismatch& each : mismatches) {
        const std::pair entry(
            std::tuple(each.difference == Difference::kSignedness, each.latest, -ranks), pair);
        auto& known = earliest.try_emplace(each.identity, entry).first->second;
        known = std::min(known, entry);
      }
    }
    for (const auto& [identity, entry] : earliest) {
      for (const Mismatch& each : found_.at(entry.second)) {
        if (each.identity == identity) all.push_back(with_ranks(each));
      }
    }
  }

 private:
  using Pair = std::pair<int, int>;

  bool differ(int one, int two, const Mismatch& at) const {
    return one != two &&
           std::ranges::any_of(found_.at(std::minmax(one, two)), [&](const auto& each) {
             const bool is_crossed = at.difference == Difference::kCommunicator ||
                                     at.difference == Difference::kCommunicatorOrder;
             return is_crossed ? each.difference == at.difference
                               : each.identity == at.identity && each.latest == at.latest;
           });
  }

  Mismatch with_ranks(Mismatch mismatch) const {
    for (const auto& [rank, alike] : alike_) {
      const bool from_first = differ(rank, mismatch.first.rank, mismatch);
      const bool from_other = differ(rank, mismatch.other.rank, mismatch);
      if (from_first && from_other) {
        mismatch.further.merge(alike->ranks);
      } else if (from_first || from_other) {
        (from_other ? mismatch.first : mismatch.other).ranks.merge(alike->ranks);
      }
    }
    return mismatch;
  }

  std::map<int, const Alike*> alike_;
  std::map<Pair, std::vector<Mismatch>> found_;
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
    add_courses(history, process.place(), world);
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

  static void add_courses(const History& history, const ProcessPlace& place, World& world) {
    std::map<uint64_t, Course> courses;
    for (const auto& [identity, on] : history.communicators) {
      if (history.finalized) break;
      courses[on.set].progress += scramble(identity + 2 * on.collectives + history.has_ended(on));
    }
    std::map<uint64_t, uint64_t> variants = order_digests(history);
    Alike alike{{}, history.rank, place};
    alike.ranks.add(history.rank);
    for (const auto& [key, set] : history.sets) {
      Course& course = courses[key];
      course.has_ended = history.finalized;
      course.progress += set.identities;
      for (const Calls* calls : set.calls) {
        const PositionSums& positions = calls->record.positions;
        course.progress += positions.folded();
        course.hashes += calls->record.all_hashes().folded();
        if (calls->signature) variants[key] += positions.folded() * calls->signature->identity;
      }
      add(world.sets[key], course, variants[key], alike);
    }
  }

  static std::vector<Mismatch> mismatches_of(const World& world, const Histories& histories) {
    std::vector<Mismatch> all;
    for (const auto& [key, courses] : world.sets)
      SetComparison(key, courses, histories).add_to(all);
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
