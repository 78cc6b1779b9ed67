// The job's windows, as all their ranks saw them, and the faults that only a comparison shows.
#pragma once

#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_windows.hpp"

namespace hpcdiag::misuse {

// Many ranks and windows share each call.
using SharedCall = std::shared_ptr<const Call>;

// In this file a `rank` is of MPI_COMM_WORLD, and a `member` is a rank in the window.
struct Window {
  struct Memory {
    int rank = 0;
    int64_t bytes = 0;
    int64_t displacement_unit = 1;
    uint32_t flags = 0;  // of format::MpiWindowRecord
    SharedCall made_by;
    std::vector<std::pair<int64_t, int64_t>> attached;  // addresses and bytes

    bool is_dynamic() const { return (flags & format::MpiWindowRecord::kDynamic) != 0; }
  };

  // The lowest or highest access to one target.
  struct Reach {
    int64_t displacement = 0;
    int64_t offset = 0;
    int rank = 0;
    SharedCall call;
  };
  // The target, whether it is the highest, and the origins' own displacement unit.
  using ReachKey = std::tuple<int, bool, int64_t>;

  // The fences of the ranks that asserted alike. The calls are the lowest rank's.
  struct Fences {
    RankSet ranks;
    std::vector<SharedCall> first;
    std::array<SharedCall, 2> asserting;
  };
  struct Assertions {
    uint64_t fences = 0;
    std::array<uint64_t, 2> early{};
    std::array<uint64_t, 2> hashes{};

    auto operator<=>(const Assertions&) const = default;
  };

  // Null unless exactly one process is that member.
  const Memory* memory_of(int member) const {
    const auto found = members.find(member);
    return found == members.end() || is_ambiguous ? nullptr : &found->second;
  }

  std::map<int, Memory> members;
  std::map<ReachKey, Reach> reaches;
  std::map<Assertions, Fences> fences;
  bool is_ambiguous = false;
};

struct Access {
  uint64_t window = 0;
  format::MpiAccessRecord::Epoch epoch{};
  uint64_t number = 0;
  int rank = 0;
  uint32_t index = 0;  // in that rank's table
  format::MpiAccessRecord record{};
  SharedCall call;

  bool operator<(const Access& other) const {
    return std::tie(window, epoch, number, rank, index) <
           std::tie(other.window, other.epoch, other.number, other.rank, other.index);
  }
};

struct OpenAtFinalize {
  RankSet ranks;
  Call finalize;
};

// What a bounded table left unchecked. A library could get no error, so its calls are not here.
struct Gap {
  enum class Kind { kBounds, kAttachments, kConflicts };

  RankSet ranks;
  Call example;
};

struct Windows {
  std::map<uint64_t, Window> by_identity;
  std::set<Access> accesses;
  bool lost_accesses = false;
  bool lost_calls = false;  // which may have opened or ended epochs
  std::map<Call, OpenAtFinalize> left_open;
  std::map<Gap::Kind, Gap> gaps;
};

// An access that is not within its target's memory.
struct Overrun {
  const Window::Reach* access;
  const Window::Memory* target;
  int64_t byte;  // its first if that is too low, and otherwise the one past its last
  RankSet ranks;
};
// One for each line.
std::vector<Overrun> find_overruns(const Windows& windows);

// A fence at which some ranks gave an assertion that all or none must give.
struct Disagreement {
  size_t assertion;  // an index in MpiWindowRecord::assertions
  std::optional<uint64_t> number;
  RankSet with;
  RankSet without;
  SharedCall asserting;
  SharedCall other;  // may be null
  bool line_is_guess;
};
std::vector<Disagreement> find_disagreements(const Windows& windows);

// Two uses of a byte by different ranks in one epoch.
struct Conflict {
  const Access* access;  // a remote one
  const Access* other;
  const Window::Memory* target;
  int64_t byte;
  RankSet ranks;
};
// One for each pair of lines.
std::vector<Conflict> find_conflicts(const Windows& windows);

}  // namespace hpcdiag::misuse
