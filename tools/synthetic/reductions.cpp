#include "reductions.hpp"

#include <algorithm>
#include <vector>

#include "libprobe/format/mpi.hpp"
#include "libprobe/format/mpi_collectives.hpp"

namespace hpcdiag::synthetic {
namespace {

using format::CollectiveArguments;
using format::MpiCollectiveCallsRecord;
using format::MpiCollectiveSlotRecord;
using format::PositionSums;

constexpr uint64_t kWorld = format::MpiCommunicatorRecord::kWorld;
constexpr size_t kSlots = 128;
constexpr uint64_t kCheckpoints = 16;

// `count` numbers from `first` on, `step` apart.
PositionSums evenly(uint64_t first, uint64_t step, uint64_t count) {
  const PositionSums steps = PositionSums::of_first(kWorld, count - 1);
  return {
      count, count * first + step * steps.by_position,
      count * first * first + 2 * first * step * steps.by_position + step * step * steps.by_square};
}

uint16_t add_real8(ProcessWriter& writer) {
  const auto& types = format::kNamedTypes;
  const auto* real8 = std::ranges::find(types, "MPI_REAL8", &format::NamedType::name);
  format::MpiSignatureRecord signature{1, 1, 0, 1, {}};
  signature.runs[0] = {1, static_cast<format::NamedTypeId>(real8 - types.begin()), sizeof(double)};
  return static_cast<uint16_t>(writer.add(signature));
}

}  // namespace

void add_reductions(const Plan& plan, int rank, std::span<const uint32_t> sites,
                    ProcessWriter& writer) {
  const uint64_t total = sites.size() * plan.steps;
  const uint64_t odd = rank == plan.mismatching ? plan.mismatch_at : 0;
  const CollectiveArguments sum{sizeof(double), 1, 0, add_real8(writer), format::ReductionOp::kSum};
  CollectiveArguments maximum = sum;
  maximum.op = format::ReductionOp::kMax;

  std::vector<MpiCollectiveCallsRecord> calls;
  for (uint64_t first = 1; const uint32_t site : sites) {
    calls.push_back({0,
                     site,
                     format::kNoIndex,
                     format::kNoIndex,
                     sum,
                     kWorld,
                     first,
                     0,
                     evenly(first, sites.size(), plan.steps),
                     {},
                     0,
                     0});
    ++first;
  }
  if (odd != 0) {
    MpiCollectiveCallsRecord& usual = calls[(odd - 1) % sites.size()];
    MpiCollectiveCallsRecord once = usual;
    once.arguments = maximum;
    once.first_number = odd;
    once.positions = PositionSums::at(odd);
    usual.positions -= once.positions;
    if (usual.first_number == odd) usual.first_number += sites.size();
    calls.push_back(once);
  }
  writer.add_all<MpiCollectiveCallsRecord>(calls);

  std::array<MpiCollectiveSlotRecord, kSlots> slots{};
  for (uint64_t number = total; number != 0 && number + kSlots > total; --number) {
    const uint64_t index = number == odd ? sites.size() : (number - 1) % sites.size();
    slots[number % kSlots].call = number + (index << MpiCollectiveSlotRecord::kIndexShift);
  }
  const auto member = static_cast<uint32_t>(rank);
  writer.add(format::MpiCollectiveLogRecord{
      kWorld, 0, 0, writer.add_all<MpiCollectiveSlotRecord>(slots), member, 0});
  writer.add(format::MpiCollectiveSetRecord{format::MpiCollectiveSetRecord::kWorld,
                                            1,
                                            kWorld,
                                            {},
                                            1,
                                            member,
                                            static_cast<uint32_t>(plan.ranks),
                                            0});

  const uint64_t step = std::max<uint64_t>(2 * std::bit_floor(total) / kCheckpoints, 1);
  for (uint64_t number = step; number < total; number += step) {
    format::MpiCollectiveCheckpointRecord checkpoint{
        kWorld, number, PositionSums::of_first(kWorld, number) * sum.hash(), 0};
    if (odd != 0 && odd <= number)
      checkpoint.hashes += PositionSums::at(odd) * (maximum.hash() - sum.hash());
    checkpoint.check = format::check_word(checkpoint);
    writer.add(checkpoint);
  }
}

}  // namespace hpcdiag::synthetic
