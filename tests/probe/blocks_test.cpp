#include "libprobe/collectors/mpi/checks/blocks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

namespace hpcdiag::probe::mpi {
namespace {

constexpr uint64_t kAddress = 1 << 20;

// A random layout, and how often it covers each byte.
struct Example {
  explicit Example(std::mt19937& random) {
    const auto between = [&](int low, int high) {
      return std::uniform_int_distribution<int64_t>(low, high)(random);
    };
    const Repeat elements{between(-60, 60), between(1, 3)};
    for (int64_t left = between(1, 2); left > 0; --left) {
      Blocks part{between(0, 80), between(1, 4)};
      std::vector<int64_t> offsets;
      for (int64_t byte = 0; byte < part.bytes; ++byte) offsets.push_back(part.start + byte);
      const auto repeat_offsets = [&offsets](Repeat repeat) {
        for (const int64_t offset : std::vector(offsets)) {
          for (int64_t at = 1; at < repeat.count; ++at)
            offsets.push_back(offset + at * repeat.stride);
        }
      };
      for (int64_t depth = between(0, 2); depth > 0; --depth) {
        const Repeat repeat{between(-40, 40), between(1, 4)};
        EXPECT_TRUE(part.repeat(repeat));
        repeat_offsets(repeat);
      }
      repeat_offsets(elements);
      for (const int64_t offset : offsets) ++covered[offset];
      parts.push_back(part);
    }
    std::ranges::sort(parts, {}, &Blocks::start);
    layout = Layout(parts, elements, kAddress);
  }

  std::vector<Blocks> parts;
  std::map<int64_t, int> covered;
  Layout layout;
};

TEST(Layout, OverlapAgreesWithListingEveryByte) {
  std::mt19937 random(1);
  const auto expected = [](bool yes) { return yes ? Overlap::kYes : Overlap::kNo; };
  for (int round = 0; round < 3000; ++round) {
    const Example left(random);
    const Example right(random);
    const auto is_shared = [&](const auto& byte) { return right.covered.contains(byte.first); };
    const auto is_twice = [](const auto& byte) { return byte.second > 1; };
    ASSERT_EQ(overlap(left.layout, right.layout),
              expected(std::ranges::any_of(left.covered, is_shared)));
    ASSERT_EQ(overlap_with_itself(left.layout),
              expected(std::ranges::any_of(left.covered, is_twice)));
    ASSERT_EQ(left.layout.low(), int64_t{kAddress} + left.covered.begin()->first);
    ASSERT_EQ(left.layout.high(), int64_t{kAddress} + left.covered.rbegin()->first + 1);
  }
}

TEST(Layout, ColumnsOfAHugeMatrixAreToldApart) {
  constexpr int64_t kRow = 8'000'000;
  const Blocks element{0, 8};
  const auto column = [&](uint64_t index) {
    return Layout({&element, 1}, {kRow, 1'000'000}, kAddress + 8 * index);
  };
  EXPECT_EQ(overlap(column(1), column(2)), Overlap::kNo);
  EXPECT_EQ(overlap(column(1), Layout::contiguous(kAddress + 999 * kRow, kRow)), Overlap::kYes);
  EXPECT_EQ(overlap(column(1), Layout::inexact(kAddress, kAddress + kRow)), Overlap::kUnknown);
}

}  // namespace
}  // namespace hpcdiag::probe::mpi
