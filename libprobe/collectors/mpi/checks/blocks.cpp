#include "libprobe/collectors/mpi/checks/blocks.hpp"

#include <algorithm>
#include <numeric>

namespace hpcdiag::probe::mpi {
namespace {

constexpr int64_t kFurthest = int64_t{1} << 57;  // past any address, and far from overflowing
constexpr int kMostSteps = 8192;

bool is_in_reach(int64_t value) {
  return value > -kFurthest && value < kFurthest;
}

// Two Blocks overlap if some sum of multiples of their strides lies in a range. This searches for
// one, from the largest stride down.
class Search {
 public:
  Overlap between(const Blocks& left, const Blocks& right) {
    size_ = 0;
    for (const Blocks* blocks : {&left, &right}) {
      for (int64_t level = 0; level < blocks->depth; ++level) add(blocks->repeats[level]);
    }
    int64_t reach = 0;
    int64_t divisor = 0;
    for (size_t at = size_; at-- > 0;) {
      Term& term = terms_[at];
      term.reach_of_rest = reach;
      reach += term.stride * term.most;
      term.divisor = divisor = std::gcd(divisor, term.stride);
    }
    // Counting the right one's blocks from its last makes every multiple positive.
    const int64_t last = right.end() - right.bytes - left.start;
    return find(0, last - left.bytes + 1, last + right.bytes - 1);
  }

  bool step() { return --steps_left_ > 0; }

 private:
  struct Term {
    int64_t stride;
    int64_t most;
    int64_t reach_of_rest;
    int64_t divisor;  // of this stride and the later ones
  };

  void add(Repeat repeat) {
    if (repeat.stride == 0) return;
    Term* const end = terms_.data() + size_;
    Term* place = std::find_if(terms_.data(), end,
                               [&](const Term& term) { return term.stride <= repeat.stride; });
    if (place == end || place->stride != repeat.stride) {
      std::copy_backward(place, end, end + 1);
      *place = {repeat.stride, 0, 0, 0};
      ++size_;
    }
    place->most += repeat.count - 1;
  }

  Overlap find(size_t at, int64_t low, int64_t high) {
    if (high < 0) return Overlap::kNo;
    if (low <= 0) return Overlap::kYes;
    if (at == size_) return Overlap::kNo;
    const Term& term = terms_[at];
    if (high / term.divisor * term.divisor < low) return Overlap::kNo;
    const int64_t first =
        (std::max<int64_t>(low - term.reach_of_rest, 0) + term.stride - 1) / term.stride;
    for (int64_t times = first; times <= std::min(term.most, high / term.stride); ++times) {
      if (!step()) return Overlap::kUnknown;
      const Overlap found = find(at + 1, low - times * term.stride, high - times * term.stride);
      if (found != Overlap::kNo) return found;
    }
    return Overlap::kNo;
  }

  std::array<Term, 2 * Blocks::kMostRepeats> terms_;
  size_t size_ = 0;
  int steps_left_ = kMostSteps;
};

// Compares one part with those of `layout` from `first` on, which are sorted by start.
Overlap with_parts(Search& search, const Blocks& part, const Layout& layout, size_t first) {
  const int64_t end = part.end();
  for (size_t at = first; at < layout.parts(); ++at) {
    const Blocks other = layout.part(at);
    if (other.start >= end) break;
    if (!search.step()) return Overlap::kUnknown;
    const Overlap found = search.between(part, other);
    if (found != Overlap::kNo) return found;
  }
  return Overlap::kNo;
}

// Each loop's first round against its later ones.
Overlap within_part(Search& search, const Blocks& part) {
  for (int64_t level = 0; level < part.depth; ++level) {
    Blocks first = part;
    first.depth = level;
    Blocks later = part;
    later.depth = level + 1;
    later.start += part.repeats[level].stride;
    --later.repeats[level].count;
    const Overlap found = search.between(first, later);
    if (found != Overlap::kNo) return found;
  }
  return Overlap::kNo;
}

}  // namespace

bool Blocks::repeat(Repeat outer) {
  if (outer.count == 1) return true;
  int64_t reach = 0;
  if (!is_in_reach(outer.stride) || !is_in_reach(outer.count) ||
      __builtin_mul_overflow(outer.stride, outer.count - 1, &reach) || !is_in_reach(reach) ||
      !is_in_reach(start + reach) || !is_in_reach(end() + reach)) {
    return false;
  }
  const int64_t stride = outer.stride < 0 ? -outer.stride : outer.stride;
  Repeat* last = depth == 0 ? nullptr : &repeats[depth - 1];
  if (last == nullptr && stride == bytes) {
    bytes *= outer.count;
  } else if (last != nullptr && stride != 0 && stride == last->stride * last->count) {
    last->count *= outer.count;
  } else if (depth < kMostRepeats) {
    repeats[depth++] = {stride, outer.count};
  } else {
    return false;
  }
  start += std::min<int64_t>(reach, 0);
  return true;
}

int64_t Blocks::end() const {
  int64_t end = start + bytes;
  for (int64_t level = 0; level < depth; ++level)
    end += repeats[level].stride * (repeats[level].count - 1);
  return end;
}

Layout::Layout(std::span<const Blocks> element, Repeat elements, uint64_t address) {
  const auto base = static_cast<int64_t>(address);
  if (element.empty() || elements.count <= 0 || !is_in_reach(base)) return;
  int64_t end = element.front().start;
  for (Blocks part : element) {
    end = std::max(end, part.end());
    is_exact_ = is_exact_ && part.repeat(elements);
    one_ = part;
  }
  Blocks bounds{element.front().start, end - element.front().start};
  if (!bounds.repeat(elements)) return;
  low_ = base + bounds.start;
  high_ = base + bounds.end();
  if (!is_exact_) return;
  one_.start += base;
  if (element.size() == 1) return;
  one_ = {.start = base, .repeats = {elements}};
  several_ = element.data();
  several_size_ = static_cast<uint32_t>(element.size());
}

Layout Layout::contiguous(uint64_t address, int64_t bytes) {
  Layout layout;
  const auto start = static_cast<int64_t>(address);
  if (bytes <= 0 || !is_in_reach(bytes) || !is_in_reach(start)) return layout;
  layout.low_ = layout.one_.start = start;
  layout.one_.bytes = bytes;
  layout.high_ = start + bytes;
  return layout;
}

Layout Layout::inexact(int64_t low, int64_t high) {
  Layout layout;
  layout.low_ = low;
  layout.high_ = high;
  layout.is_exact_ = false;
  return layout;
}

Blocks Layout::part(size_t index) const {
  if (several_ == nullptr) return one_;
  Blocks part = several_[index];
  static_cast<void>(part.repeat(one_.repeats[0]));  // the constructor has tried it
  part.start += one_.start;
  return part;
}

Overlap overlap(const Layout& left, const Layout& right) {
  if (std::max(left.low(), right.low()) >= std::min(left.high(), right.high())) return Overlap::kNo;
  if (left.is_contiguous() && right.is_contiguous()) return Overlap::kYes;
  if (!left.is_exact() || !right.is_exact()) return Overlap::kUnknown;
  Search search;
  size_t first = 0;
  for (size_t at = 0; at < left.parts(); ++at) {
    const Blocks part = left.part(at);
    while (first < right.parts() && right.part(first).end() <= part.start) ++first;
    const Overlap found = with_parts(search, part, right, first);
    if (found != Overlap::kNo) return found;
  }
  return Overlap::kNo;
}

Overlap overlap_with_itself(const Layout& layout) {
  if (layout.empty() || layout.is_contiguous()) return Overlap::kNo;
  if (!layout.is_exact()) return Overlap::kUnknown;
  Search search;
  for (size_t at = 0; at < layout.parts(); ++at) {
    const Blocks part = layout.part(at);
    Overlap found = within_part(search, part);
    if (found == Overlap::kNo) found = with_parts(search, part, layout, at + 1);
    if (found != Overlap::kNo) return found;
  }
  return Overlap::kNo;
}

}  // namespace hpcdiag::probe::mpi
