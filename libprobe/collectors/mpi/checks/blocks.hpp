// Sets of bytes as strided blocks, and whether two of them overlap. Nothing here knows of MPI.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hpcdiag::probe::mpi {

enum class Overlap : uint8_t { kNo, kYes, kUnknown };

struct Repeat {
  int64_t stride = 0;
  int64_t count = 1;

  bool operator==(const Repeat&) const = default;
};

// `bytes` from `start`, repeated as by nested loops. No stride is negative.
struct Blocks {
  static constexpr int64_t kMostRepeats = 4;

  // False, with no change, if that takes a loop too many or passes any address.
  [[nodiscard]] bool repeat(Repeat outer);
  int64_t end() const;
  bool operator==(const Blocks&) const = default;

  int64_t start = 0;
  int64_t bytes = 0;
  int64_t depth = 0;
  std::array<Repeat, kMostRepeats> repeats{};  // the innermost first
};

// The bytes that some elements of a datatype cover. It refers to nothing that is ever freed.
class Layout {
 public:
  Layout() = default;
  // `element` is sorted by start and, unless it is one Blocks, lasts as long as the process.
  Layout(std::span<const Blocks> element, Repeat elements, uint64_t address);
  static Layout contiguous(uint64_t address, int64_t bytes);
  // Some of the bytes between those bounds.
  static Layout inexact(int64_t low, int64_t high);

  bool empty() const { return low_ >= high_; }
  bool is_exact() const { return is_exact_; }
  bool is_contiguous() const { return is_exact_ && several_ == nullptr && one_.depth == 0; }
  int64_t low() const { return low_; }
  int64_t high() const { return high_; }
  bool operator==(const Layout&) const = default;

  // 0 unless it is exact.
  size_t parts() const { return several_ != nullptr ? several_size_ : is_exact_ && !empty(); }
  Blocks part(size_t index) const;

 private:
  int64_t low_ = 0;
  int64_t high_ = 0;
  Blocks one_;  // with `several_`: its start is the address, and its first repeat the elements
  const Blocks* several_ = nullptr;
  uint32_t several_size_ = 0;
  bool is_exact_ = true;
};

// Interleaved columns of one matrix do not overlap. kUnknown where an inexact layout's bounds do,
// and where the answer would take over some tens of microseconds.
Overlap overlap(const Layout& left, const Layout& right);
Overlap overlap_with_itself(const Layout& layout);

}  // namespace hpcdiag::probe::mpi
