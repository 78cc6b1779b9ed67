#include "libprobe/collectors/mpi/checks/used_buffers.hpp"

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "mpi_function_table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Shape;

UsedBuffers of_collective(Arguments arguments, const format::MpiCommunicatorRecord& comm) {
  const MpiFunction& spec = arguments.spec;
  const bool intra = comm.remote_size == 0;
  const int peers = intra ? comm.size : comm.remote_size;
  const int gathered = spec.op == kAbsent ? peers : 1;
  if (spec.root != kAbsent) {
    const int root = arguments.integer(spec.root);
    const bool is_root = root == (intra ? comm.rank : constants().root);
    const UsedBuffer own{intra || root >= 0 ? 1 : 0, intra && is_root};
    if (spec.send.buffer == spec.receive.buffer) return {{is_root ? 1 : own.blocks}, {}};
    const UsedBuffer of_all{is_root ? gathered : 0};
    return spec.shape == Shape::kAllToOne ? UsedBuffers{own, of_all} : UsedBuffers{of_all, own};
  }
  if (spec.shape == Shape::kNeighbors) {
    const auto [incoming, outgoing] =
        query::neighbors(arguments.handle(ObjectKind::kCommunicator, spec.comm));
    return {{spec.per_peer ? outgoing : std::min(outgoing, 1)}, {incoming}};
  }
  if (format::kMpiParameters[spec.id].exclusive && comm.rank == 0) return {{1, true}, {}};
  return {{spec.per_peer ? peers : 1, intra}, {gathered}};
}

}  // namespace

UsedBuffers used_buffers(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (!spec.send && !spec.receive) return {};
  if (spec.category == CallCategory::kCollective) {
    return call.communicator == nullptr ? UsedBuffers{}
                                        : of_collective(arguments, call.communicator->record());
  }
  if (arguments.is_proc_null(spec.target)) return {};
  const bool only_fetches = spec.target != kAbsent && spec.op != kAbsent && spec.receive &&
                            datatypes::reduction_op(arguments.handle(ObjectKind::kOp, spec.op)) ==
                                format::ReductionOp::kNoOp;
  return {{spec.send && !only_fetches && !arguments.is_proc_null(spec.dest) ? 1 : 0},
          {spec.receive && !arguments.is_proc_null(spec.source) ? 1 : 0}};
}

int64_t block_count(Arguments arguments, const BufferParameters& buffer, int peer) {
  if (buffer.counts != kAbsent) return arguments.count_in_array(buffer.counts, peer);
  return buffer.count == kAbsent ? 1 : arguments.count(buffer.count);
}

Handle block_type(Arguments arguments, const BufferParameters& buffer, int peer) {
  constexpr auto kKind = ObjectKind::kDatatype;
  if (buffer.type != kAbsent) return arguments.handle(kKind, buffer.type);
  return arguments.handle_at(kKind, arguments.variable(kKind, buffer.types, peer));
}

int64_t block_displacement(Arguments arguments, const BufferParameters& buffer, int peer) {
  if (arguments.spec.shape == Shape::kNeighbors && buffer.types != kAbsent)
    return arguments.address<int64_t>(buffer.displacements)[peer];
  return arguments.count_in_array(buffer.displacements, peer);
}

int64_t wide_integer(Arguments arguments, Position position) {
  return arguments.fortran() ? *arguments.address<int64_t>(position)
                             : static_cast<int64_t>(arguments.words()[position]);
}

int64_t size_argument(Arguments arguments, Position position) {
  return arguments.spec.action == Action::kAttachBuffer ? arguments.count(position)
                                                        : wide_integer(arguments, position);
}

}  // namespace hpcdiag::probe::mpi
