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

}  // namespace hpcdiag::probe::mpi
