#include "libprobe/collectors/mpi/checks/signature.hpp"

#include <gtest/gtest.h>

#include <initializer_list>

namespace hpcdiag::probe::mpi {
namespace {

uint64_t repetition_of(std::initializer_list<std::pair<uint64_t, uint64_t>> runs) {
  SequenceHash hash;
  for (const auto& [symbol, times] : runs) hash.append(SequenceHash(symbol), times);
  return hash.of_endless_repetition();
}

TEST(SequenceHash, RepetitionsOfOneUnitAreOneSignature) {
  EXPECT_EQ(repetition_of({{2, 1}}), repetition_of({{2, 1'000'000}}));
  EXPECT_EQ(repetition_of({{2, 1}, {4, 1}, {2, 1}}),
            repetition_of({{2, 1}, {4, 1}, {2, 2}, {4, 1}, {2, 1}}));
}

TEST(SequenceHash, OrderAndCountsTellSignaturesApart) {
  EXPECT_NE(repetition_of({{2, 1}}), repetition_of({{4, 1}}));
  EXPECT_NE(repetition_of({{2, 1}, {4, 1}}), repetition_of({{4, 1}, {2, 1}}));
  EXPECT_NE(repetition_of({{2, 1}, {4, 1}}), repetition_of({{2, 2}, {4, 2}}));
}

}  // namespace
}  // namespace hpcdiag::probe::mpi
