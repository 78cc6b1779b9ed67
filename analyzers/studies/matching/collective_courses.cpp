#include "analyzers/studies/matching/collective_courses.hpp"

#include <algorithm>

#include "analyzers/studies/matching/collective_comparison.hpp"

namespace hpcdiag::collectives {
namespace {

using format::MpiCollectiveSetRecord;
using format::PositionSums;
using format::scramble;

constexpr size_t kMostCourses = 16;   // of one set
constexpr size_t kMostVariants = 6;   // of one course
constexpr size_t kMostCompared = 16;  // ranks of one set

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

}  // namespace

void add_courses(const History& history, const ProcessPlace& place,
                 std::map<uint64_t, Courses>& sets) {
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
    add(sets[key], course, variants[key], alike);
  }
}

void merge_courses(Courses& courses, const Courses& more) {
  for (const auto& [course, variants] : more) {
    for (const auto& [variant, alike] : variants) add(courses, course, variant, alike);
  }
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

void add_mismatches(uint64_t set, const Courses& courses, const Histories& histories,
                    std::vector<Mismatch>& all) {
  SetComparison(set, courses, histories).add_to(all);
}

}  // namespace hpcdiag::collectives
