// Sorts the members of each set of communicators by a digest of their collectives. Where there are
// several digests, one rank of each is compared call by call.
#pragma once

#include <memory>

#include "analyzers/studies/matching/collective_history.hpp"

namespace hpcdiag::collectives {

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

using Histories = std::map<int, std::shared_ptr<const History>>;

// Adds one rank to the courses of each of its sets.
void add_courses(const History& history, const ProcessPlace& place,
                 std::map<uint64_t, Courses>& sets);
void merge_courses(Courses& courses, const Courses& more);

bool is_surely_at_fault(const Courses& courses);
// Empty if all ranks are alike.
std::vector<const Alike*> to_compare(const Courses& courses);

// Compares those of them that have a history.
void add_mismatches(uint64_t set, const Courses& courses, const Histories& histories,
                    std::vector<Mismatch>& all);

}  // namespace hpcdiag::collectives
