#include "libprobe/mpi/payload.hpp"

#include "libprobe/mpi/queries.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// Reads the count and datatype parameters that count on this process.
class Data {
 public:
  Data(const Arguments& arguments, TypeSizeCache& type_size, bool as_root)
      : arguments_(arguments),
        type_size_(type_size),
        count_(as_root ? arguments.spec.rootcount : arguments.spec.count),
        counts_(as_root ? arguments.spec.rootcounts : arguments.spec.counts),
        type_(as_root ? arguments.spec.roottype : arguments.spec.type) {}

  bool varies() const { return counts_ != kAbsent; }

  uint64_t bytes_for(int process) const {
    int64_t count = 1;
    if (varies()) count = arguments_.count_in_array(counts_, process);
    if (count_ != kAbsent) count = arguments_.count(count_);
    // With a count of 0 the datatype need not be valid.
    return count <= 0 ? 0 : count * type_size_.bytes(type_for(process));
  }

  uint64_t bytes_for_all(int processes) const {
    if (!varies()) return processes == 0 ? 0 : processes * bytes_for(0);
    uint64_t bytes = 0;
    for (int process = 0; process < processes; ++process) bytes += bytes_for(process);
    return bytes;
  }

 private:
  Handle type_for(int process) const {
    constexpr auto kKind = ObjectKind::kDatatype;
    if (type_ != kAbsent) return arguments_.handle(kKind, type_);
    return arguments_.handle_at(kKind, arguments_.variable(kKind, arguments_.spec.types, process));
  }

  const Arguments& arguments_;
  TypeSizeCache& type_size_;
  Position count_;
  Position counts_;
  Position type_;
};

}  // namespace

uint64_t collective_bytes(Arguments arguments, TypeSizeCache& type_size) {
  const CallSpec& spec = arguments.spec;
  // MPI_ROOT and MPI_PROC_NULL, on an intercommunicator: the other group has the data.
  if (spec.root != kAbsent && arguments.integer(spec.root) < 0) return 0;
  const Handle comm = arguments.handle(ObjectKind::kCommunicator, spec.comm);
  const bool as_root = spec.roottype != kAbsent && !query::is_inter(comm) &&
                       arguments.integer(spec.root) == query::rank(comm);
  const Data data(arguments, type_size, as_root);
  if (spec.spread == Spread::kPeers) return data.bytes_for_all(query::peers(comm));
  if (spec.spread == Spread::kNeighbors) return data.bytes_for_all(query::outgoing_neighbors(comm));
  return data.bytes_for(data.varies() && !query::is_inter(comm) ? query::rank(comm) : 0);
}

}  // namespace hpcdiag::probe::mpi
