// The parts of check_arguments. Each returns false once it has recorded an invalid argument.
#pragma once

#include <optional>

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/format/mpi_arguments.hpp"
#include "libprobe/format/mpi_parameters.hpp"

namespace hpcdiag::probe::mpi {

using format::ArgumentFault;
using format::CheckedParameter;
using format::ParameterCheck;

inline constexpr int64_t kNoElement = -1;

// One argument, or one element of an array.
struct Argument {
  Position position = kAbsent;
  int64_t value = 0;
  int64_t element = kNoElement;
};

// Records the fault, and returns false. mpi_arguments.hpp says what the last two mean.
bool reject(const CheckedCall& call, ArgumentFault kind, Argument argument = {},
            std::array<int64_t, 3> details = {}, uint32_t other_site = format::kNoIndex);

bool check_pointer(const CheckedCall& call, Position position);
bool check_range(const CheckedCall& call, Argument argument, int64_t least,
                 int64_t most = INT64_MAX);
bool check_rank(const CheckedCall& call, Argument rank, int ranks, format::RankOf of);

// The elements of an array parameter. Its length has been checked before it.
int64_t length_of(Arguments arguments, CheckedParameter parameter);

// argument_buffers.cpp: counts, datatypes, addresses, and the room for a buffered send.
bool check_buffers(const CheckedCall& call);
void follow_attached_buffer(const CheckedCall& call);

// argument_ops.cpp
bool check_op_fits(const CheckedCall& call);

// argument_layouts.cpp: ranks in groups, topologies and subarrays.
bool check_communicator_kind(const CheckedCall& call, Handle comm, Position position);
bool check_layout(const CheckedCall& call, CheckedParameter parameter);

// argument_requests.cpp
bool check_requests(const CheckedCall& call);
void follow_persistent_request(const CheckedCall& call);

// argument_order.cpp: MPI_Init, MPI_Finalize and the thread level.
bool check_order(const CheckedCall& call);
void follow_order(const CheckedCall& call);
bool world_is_initialized();

}  // namespace hpcdiag::probe::mpi
