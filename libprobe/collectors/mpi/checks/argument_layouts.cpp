#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/argument_handles.hpp"
#include "mpi_function_table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::CommunicatorKind;
using format::RankOf;

// An array of integers that is not null.
struct Integers {
  Arguments arguments;
  Position position;
  int length;

  Argument operator[](int element) const {
    return {position, arguments.integer_in_array(position, element), element};
  }
};

// Of the group that is the first parameter; -1 if the probe may not ask.
int group_size(Arguments arguments) {
  const Handle group = arguments.handle(ObjectKind::kGroup, 0);
  if (group == abi.group_empty) return 0;
  return live_handle(ObjectKind::kGroup, group) != nullptr ? query::group_size(group) : -1;
}

bool check_ranks(const CheckedCall& call, Integers ranks, int size, RankOf of, bool may_be_null) {
  for (int at = 0; at < ranks.length && size >= 0; ++at) {
    if (!(may_be_null && ranks[at].value == abi.proc_null) &&
        !check_rank(call, ranks[at], size, of))
      return false;
  }
  return true;
}

bool check_distinct(const CheckedCall& call, Integers ranks) {
  constexpr int kMostCompared = 64;  // so that the time follows the length, not its square
  for (int at = 1; at < ranks.length; ++at) {
    for (int earlier = std::max(at - kMostCompared, 0); earlier < at; ++earlier) {
      if (ranks[earlier].value == ranks[at].value)
        return reject(call, ArgumentFault::kRepeatedRank, ranks[at]);
    }
  }
  return true;
}

// Triplets of first, last and stride. Only the ranks that a range reaches must be in the group.
bool check_ranges(const CheckedCall& call, Integers ranges, int size) {
  for (int at = 0; at < ranges.length && size >= 0; ++at) {
    const int64_t first = ranges[3 * at].value;
    const int64_t stride = ranges[3 * at + 2].value;
    if (stride == 0) continue;  // MPI refuses it
    const int64_t steps = std::max<int64_t>((ranges[3 * at + 1].value - first) / stride, 0);
    for (const int64_t rank : {first, first + steps * stride}) {
      if (!check_rank(call, {ranges.position, rank, at}, size, RankOf::kGroupArgument))
        return false;
    }
  }
  return true;
}

// The product of the sizes other than 0, or none if one is below `least`.
std::optional<int64_t> checked_product(const CheckedCall& call, Integers sizes, int least) {
  int64_t product = 1;
  for (int at = 0; at < sizes.length; ++at) {
    if (!check_range(call, sizes[at], least)) return std::nullopt;
    if (sizes[at].value != 0 && product <= INT32_MAX) product *= sizes[at].value;
  }
  return product;
}

bool check_starts(const CheckedCall& call, Position starts, int dimensions) {
  for (int at = 0; at < dimensions; ++at) {
    const Argument start{starts, call.arguments.count_in_array(starts, at), at};
    const int64_t part = call.arguments.count_in_array(starts - 1, at);
    const int64_t whole = call.arguments.count_in_array(starts - 2, at);
    if (part == 0) continue;
    if (!check_range(call, start, 0)) return false;
    if (start.value > whole - part)
      return reject(call, ArgumentFault::kOutsideArray, start, {part, whole});
  }
  return true;
}

bool check_coordinates(const CheckedCall& call, Position position, const query::Grid& grid) {
  if (grid.dimensions > 0 && !check_pointer(call, position)) return false;
  const Integers coordinates{call.arguments, position, grid.dimensions};
  for (int at = 0; at < std::min(grid.dimensions, query::Grid::kMostDimensions); ++at) {
    if (grid.periodic[at] == 0 && !check_range(call, coordinates[at], 0, grid.sizes[at] - 1))
      return false;
  }
  return true;
}

// MPI_Pack and MPI_Unpack have the packed buffer, its size and the position side by side.
bool check_position(const CheckedCall& call, Position at) {
  const Arguments arguments = call.arguments;
  if (!check_pointer(call, at)) return false;
  const Argument position{at, arguments.count_in_array(at, 0)};
  const BufferParameters& data = counted_buffer(arguments.spec);
  const Datatype type = datatypes::find(arguments.handle(ObjectKind::kDatatype, data.type));
  const int64_t bytes = type.exists() ? type.bytes * arguments.count(data.count) : 0;
  if (bytes <= 0) return true;
  const int64_t size = arguments.count(at - 1);
  return check_pointer(call, at - 2) && check_range(call, position, 0) &&
         (position.value + bytes <= size ||
          reject(call, ArgumentFault::kPackedOverrun, position, {bytes, size}));
}

// For the checks that need to know the call's communicator.
bool check_in_communicator(const CheckedCall& call, ParameterCheck check, Integers array) {
  const Arguments arguments = call.arguments;
  const Position at = array.position;
  const int size = call.communicator->record().size;
  const auto grid = [&] {
    return query::grid(arguments.handle(ObjectKind::kCommunicator, arguments.spec.comm));
  };
  switch (check) {
    case ParameterCheck::kMembers:
      return check_ranks(call, array, size, RankOf::kLocalGroup, true);
    case ParameterCheck::kGrid: {
      const std::optional<int64_t> ranks = checked_product(call, array, 1);
      return ranks &&
             (*ranks <= size || reject(call, ArgumentFault::kGridTooLarge, {at, *ranks}, {size}));
    }
    case ParameterCheck::kDirection:
      return check_range(call, {at, arguments.integer(at)}, 0, grid().dimensions - 1);
    case ParameterCheck::kCoordinates:
      return check_coordinates(call, at, grid());
    case ParameterCheck::kNodes:
      return check_range(call, {at, arguments.integer(at)}, 0, size);
    default:
      return true;
  }
}

}  // namespace

bool check_communicator_kind(const CheckedCall& call, Handle comm, Position position) {
  const CommunicatorKind needed = format::kMpiParameters[call.arguments.spec.id].communicator;
  if (needed == CommunicatorKind::kAny) return true;
  const Communicator* known =
      call.communicator != nullptr ? call.communicator : Communicator::find(comm);
  if (known == nullptr) return true;
  const bool inter = known->record().remote_size != 0;
  bool fits = inter == (needed == CommunicatorKind::kInter);
  if (fits && needed >= CommunicatorKind::kCartesian) {
    const int topology = query::topology(comm);
    fits = needed == CommunicatorKind::kTopology
               ? topology > 0
               : topology == (needed == CommunicatorKind::kGraph ? abi.graph_topology
                                                                 : abi.cartesian_topology);
  }
  return fits || reject(call, ArgumentFault::kWrongCommunicator, {position},
                        {static_cast<int64_t>(needed)});
}

bool check_layout(const CheckedCall& call, CheckedParameter parameter) {
  const Arguments arguments = call.arguments;
  const Position at = parameter.position;
  Integers array{arguments, at, 0};
  if (parameter.length != kAbsent) array.length = arguments.integer(parameter.length);
  const int nodes = array.length;
  if (parameter.check == ParameterCheck::kEdges && nodes > 0)
    array.length = arguments.integer_in_array(at - 1, nodes - 1);
  if (array.length > 0 && !check_pointer(call, at)) return false;
  switch (parameter.check) {
    case ParameterCheck::kPosition:
      return check_position(call, at);
    case ParameterCheck::kSubset:
      return check_ranks(call, array, group_size(arguments), RankOf::kGroupArgument, false) &&
             check_distinct(call, array);
    case ParameterCheck::kGroupRanks:
      return check_ranks(call, array, group_size(arguments), RankOf::kGroupArgument, true);
    case ParameterCheck::kRanges:
      return check_ranges(call, array, group_size(arguments));
    case ParameterCheck::kEdges:
      return check_ranks(call, array, nodes, RankOf::kGroupArgument, false);
    case ParameterCheck::kStarts:
      return check_starts(call, at, array.length);
    case ParameterCheck::kFactors: {
      const std::optional<int64_t> given = checked_product(call, array, 0);
      const int ranks = arguments.integer(0);
      return given && (ranks % *given == 0 ||
                       reject(call, ArgumentFault::kNotAFactor, {at, *given}, {ranks}));
    }
    default:
      return call.communicator == nullptr || check_in_communicator(call, parameter.check, array);
  }
}

}  // namespace hpcdiag::probe::mpi
