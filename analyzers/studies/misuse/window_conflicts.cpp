// Finds the accesses of different ranks that conflict in one epoch.
#include <algorithm>
#include <bit>

#include "analyzers/studies/misuse/windows.hpp"

namespace hpcdiag::misuse {
namespace {

using format::MpiAccessRecord;
using format::ReductionOp;
using Epoch = MpiAccessRecord::Epoch;
using Kind = format::WindowUse::Kind;

// Thousands of ranks may add to one counter, so each access is compared with only so many others.
constexpr size_t kMostNeighbours = 64;
constexpr int64_t kMostComparedBlocks = 4096;
constexpr __int128_t kFurthestByte = __int128_t{1} << 60;

// An access in the bytes of its target.
struct Placed {
  const Access* access;
  int64_t low;
  int64_t high;

  const MpiAccessRecord& record() const { return access->record; }
};

std::optional<Placed> placed(const Access& access, const Window::Memory& target) {
  const MpiAccessRecord& record = access.record;
  const __int128_t low = __int128_t{record.displacement} * target.displacement_unit + record.offset;
  if (record.bytes <= 0 || record.blocks == 0 || record.stride < 0 || low < 0 ||
      low > kFurthestByte) {
    return {};
  }
  const __int128_t high = low + __int128_t{record.stride} * (record.blocks - 1) + record.bytes;
  if (high > kFurthestByte) return {};
  return Placed{&access, static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

// The first of its bytes from `low` on and below `high`.
std::optional<int64_t> first_byte_in(const Placed& use, int64_t low, int64_t high) {
  low = std::max(low, use.low);
  const int64_t stride = use.record().stride;
  if (use.record().blocks > 1 && stride > use.record().bytes) {
    const int64_t into_block = (low - use.low) % stride;
    if (into_block >= use.record().bytes) low += stride - into_block;
  }
  return low < std::min(high, use.high) ? std::optional(low) : std::nullopt;
}

std::optional<int64_t> shared_byte(const Placed& left, const Placed& right) {
  if (left.record().blocks > right.record().blocks) return shared_byte(right, left);
  for (int64_t block = 0; block < std::min<int64_t>(left.record().blocks, kMostComparedBlocks);
       ++block) {
    const int64_t low = left.low + block * left.record().stride;
    if (const auto byte = first_byte_in(right, low, low + left.record().bytes)) return byte;
  }
  return {};
}

// What a write makes of an element; nothing where that is not worked out.
std::optional<uint64_t> result_of(const MpiAccessRecord& write, uint64_t before) {
  if (write.use.kind == Kind::kPut || write.use.op == ReductionOp::kReplace) return write.data;
  if (write.use.op != ReductionOp::kSum) return {};
  const format::TypeGroup group = format::named_type(write.use.type).group;
  if (group >= format::TypeGroup::kSigned && group <= format::TypeGroup::kMultiLanguage)
    return before + write.data;
  if (group != format::TypeGroup::kFloating) return {};
  if (write.use.element_bytes == sizeof(double))
    return std::bit_cast<uint64_t>(std::bit_cast<double>(before) +
                                   std::bit_cast<double>(write.data));
  if (write.use.element_bytes != sizeof(float)) return {};
  const auto real = [](uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); };
  return std::bit_cast<uint32_t>(real(before) + real(write.data));
}

// A byte of the write's first element that became something which the write does not make it.
std::optional<int64_t> unexplained_byte(const Placed& write, const Placed& change) {
  const int64_t skipped = write.low - (change.low & ~int64_t{7});
  const int64_t bytes = write.record().data_bytes;
  if (bytes == 0 || skipped < 0 || skipped + bytes > std::min(change.record().data_bytes, 8U))
    return {};
  const uint64_t before = change.record().previous_data >> 8 * skipped;
  const uint64_t after = change.record().data >> 8 * skipped;
  const std::optional<uint64_t> expected = result_of(write.record(), before);
  for (int64_t at = 0; expected && at < bytes; ++at) {
    const auto byte = [at](uint64_t word) { return static_cast<uint8_t>(word >> 8 * at); };
    if (byte(after) != byte(before) && byte(after) != byte(*expected)) return write.low + at;
  }
  return {};
}

class Search {
 public:
  // The uses of one target's memory in one epoch. `has_all_writes` if none can be missing.
  void among(std::vector<Placed>& uses, const Window::Memory& target, bool has_all_writes) {
    std::ranges::stable_sort(uses, {}, &Placed::low);
    for (size_t at = 0; at < uses.size(); ++at) {
      const Placed& use = uses[at];
      const Kind kind = use.record().use.kind;
      if (kind == Kind::kChanged) with_change(uses, use, target, has_all_writes);
      if (kind == Kind::kNoPut) with_promise(uses, use, target);
      if (kind > Kind::kLocalWrite) continue;
      for (const Placed& next :
           std::span(uses).subspan(at + 1).first(std::min(uses.size() - at - 1, kMostNeighbours))) {
        if (next.low >= use.high) break;
        if (next.record().use.kind > Kind::kLocalWrite) continue;
        use.record().use.is_remote() ? compare(use, next, target) : compare(next, use, target);
      }
    }
  }

  std::vector<Conflict> found() {
    std::vector<Conflict> all;
    for (auto& [lines, conflict] : by_lines_) all.push_back(std::move(conflict));
    return all;
  }

 private:
  void compare(const Placed& use, const Placed& other, const Window::Memory& target) {
    if (!use.record().use.is_remote() || use.record().origin == other.record().origin ||
        !conflict(use.record().use, other.record().use, false)) {
      return;
    }
    // Of a read and a write, the write is blamed.
    const bool swaps = other.record().use.is_remote() && !use.record().use.writes();
    add(swaps ? other : use, swaps ? use : other, target, shared_byte(use, other));
  }

  void with_promise(std::span<const Placed> uses, const Placed& promise,
                    const Window::Memory& target) {
    for (const Placed& use : uses) {
      if (use.record().use.is_remote() && use.record().use.writes())
        add(use, promise, target, use.low);
    }
  }

  // A write that arrived early changes the memory too. Several of them are a conflict already, or
  // are accumulates whose order is unknown.
  void with_change(std::span<const Placed> uses, const Placed& change, const Window::Memory& target,
                   bool has_all_writes) {
    std::vector<const Placed*> writes;
    const int64_t word = change.low & ~int64_t{7};
    for (const Placed& use : uses) {
      if (use.record().use.writes() && first_byte_in(use, word, std::max(change.high, word + 8)))
        writes.push_back(&use);
    }
    if (writes.empty()) {
      for (const Placed& use : uses) compare(use, change, target);
    } else if (const MpiAccessRecord& write = writes.front()->record();
               writes.size() == 1 && write.use.is_remote() && write.origin != write.target &&
               (write.use.kind == Kind::kPut || has_all_writes)) {
      add(*writes.front(), change, target, unexplained_byte(*writes.front(), change));
    }
  }

  void add(const Placed& use, const Placed& other, const Window::Memory& target,
           std::optional<int64_t> byte) {
    if (!byte) return;
    const auto [first, second] =
        std::minmax(use.access->call->blame.site, other.access->call->blame.site);
    Conflict& conflict =
        by_lines_
            .try_emplace({first, second}, Conflict{use.access, other.access, &target, *byte, {}})
            .first->second;
    conflict.ranks.add(use.access->rank);
    conflict.ranks.add(other.access->rank);
  }

  std::map<std::pair<Location, Location>, Conflict> by_lines_;
};

bool has_all_writes(const Window& window) {
  return std::ranges::none_of(window.members, [](const auto& member) {
    return (member.second.flags & format::MpiWindowRecord::kLostAccesses) != 0;
  });
}

}  // namespace

std::vector<Conflict> find_conflicts(const Windows& windows) {
  // By window, target, origin and the origin's number for the epoch.
  std::map<std::tuple<uint64_t, int, int64_t, uint64_t>, uint64_t> posts;
  for (const Access& access : windows.accesses) {
    const MpiAccessRecord& record = access.record;
    if (record.use.kind == Kind::kExposure)
      posts[{record.window, record.target, record.displacement, record.number}] = record.offset;
  }
  // By window, target and epoch.
  std::map<std::tuple<uint64_t, int, Epoch, uint64_t>, std::vector<Placed>> epochs;
  for (const Access& access : windows.accesses) {
    const MpiAccessRecord& record = access.record;
    const auto window = windows.by_identity.find(record.window);
    if (window == windows.by_identity.end()) continue;
    const Window::Memory* target = window->second.memory_of(record.target);
    const std::optional<Placed> use = target == nullptr ? std::nullopt : placed(access, *target);
    if (!use) continue;
    uint64_t number = record.number;
    if (record.epoch == Epoch::kStart) {
      const auto post = posts.find({record.window, record.target, record.origin, number});
      if (post == posts.end()) continue;
      number = post->second;
    }
    epochs[{record.window, record.target, record.epoch, number}].push_back(*use);
  }
  std::map<uint64_t, bool> is_whole;
  for (const auto& [identity, window] : windows.by_identity)
    is_whole[identity] = !windows.lost_accesses && has_all_writes(window);
  Search search;
  for (auto& [key, uses] : epochs) {
    const auto [identity, target, epoch, number] = key;
    search.among(uses, *windows.by_identity.at(identity).memory_of(target), is_whole[identity]);
  }
  return search.found();
}

}  // namespace hpcdiag::misuse
