#include "libprobe/collectors/mpi/checks/datatypes.hpp"

#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/signature.hpp"

namespace hpcdiag::probe::mpi::datatypes {
namespace {

using format::NamedTypeId;
using format::ReductionOp;
using State = Datatype::State;

constexpr auto kKind = ObjectKind::kDatatype;
constexpr size_t kMostHandles = 16384;  // any further datatype is unknown

struct Known {
  Datatype type;
  Signature signature;
  uint32_t references;  // MPI may return one handle several times, and each is freed by itself
};

SpinLock lock{LockLevel::kTable};
HashMap<Known*> by_handle;
std::atomic<bool> has_predefined{false};
std::array<Handle, 128> open_mpis_predefined{};  // by their Fortran handles
std::array<Handle, static_cast<size_t>(ReductionOp::kUserDefined)> predefined_ops{};

Known* known(Handle type) {
  Known** found = type == 0 ? nullptr : by_handle.find(type);
  return found == nullptr ? nullptr : *found;
}

void store(Handle handle, Known value) {
  value.type.signature = value.signature.record;
  value.type.signature_index = value.signature.index;
  const LockedInCall locked(lock);
  static uint64_t stored = 0;
  value.type.serial = ++stored;
  if (Known* entry = known(handle)) {
    *entry = value;
  } else if (by_handle.size() < kMostHandles && (entry = create<Known>()) != nullptr) {
    *entry = value;
    by_handle.insert(handle, entry);
  }
}

Known measured(Handle handle, State state, uint32_t site) {
  const query::Extents extents = query::extents(handle);
  return {{.state = state,
           .site = site,
           .bytes = static_cast<int64_t>(query::type_bytes(handle)),
           .extent = extents.extent,
           .true_lower_bound = extents.true_lower_bound,
           .true_extent = extents.true_extent},
          {},
          1};
}

NamedTypeId id_of(std::string_view name) {
  // The standard has two names for each of these.
  if (name == "MPI_LONG_LONG") name = "MPI_LONG_LONG_INT";
  if (name == "MPI_C_FLOAT_COMPLEX") name = "MPI_C_COMPLEX";
  const auto& table = format::kNamedTypes;
  const auto* found = std::ranges::find(table, name, &format::NamedType::name);
  return static_cast<NamedTypeId>(found == table.end() ? 0 : found - table.begin());
}

void add_predefined(Handle handle) {
  Known added = measured(handle, State::kPredefined, format::kNoIndex);
  std::array<char, query::kLongestName> name{};
  added.type.named = id_of(query::type_name(handle, name));
  const format::NamedType& named = format::named_type(added.type.named);
  const auto bytes = static_cast<uint16_t>(added.type.bytes);
  SignatureBuilder builder;
  if (named.group == format::TypeGroup::kPair) {
    const uint16_t second = named.first == named.second ? bytes / 2 : sizeof(int);
    builder.append(id_of(named.first), bytes - second);
    builder.append(id_of(named.second), second);
  } else if (bytes != 0) {
    builder.append(added.type.named, bytes);
  }
  added.signature = builder.finish();
  store(handle, added);
}

bool mpi_is_running() {
  const format::MpiState state = observe(mpi_record().state);
  return state == format::MpiState::kRunning || state == format::MpiState::kFinalizing;
}

// Open MPI's predefined handles are addresses, which its first Fortran handles lead to.
void find_open_mpis_predefined() {
  for (size_t fortran = 1; fortran < open_mpis_predefined.size(); ++fortran) {
    const Handle handle = abi[kKind].from_fortran(static_cast<int>(fortran));
    if (handle == 0 || handle == abi[kKind].null || query::envelope(handle).derived) break;
    open_mpis_predefined[fortran] = handle;
  }
  for (size_t op = 1; op < predefined_ops.size(); ++op)
    predefined_ops[op] = abi[ObjectKind::kOp].from_fortran(static_cast<int>(op));
  std::swap(predefined_ops[static_cast<size_t>(ReductionOp::kMinloc)],
            predefined_ops[static_cast<size_t>(ReductionOp::kMaxloc)]);
}

// MPICH's ABI fixes these: a kind, the size and a number; or one of five pairs.
bool is_mpichs_predefined(Handle type) {
  constexpr Handle kLastNumber = 0x45;
  constexpr Handle kFirstPair = 0x8c000000;
  const Handle number = type & 0xff;
  return (type >> 16 == 0x4c00 && number != 0 && number <= kLastNumber) || type - kFirstPair < 5;
}

bool is_predefined(Handle type) {
  if (abi.name == format::MpiAbi::kMpich) return is_mpichs_predefined(type);
  return type != 0 && has_predefined.load(std::memory_order_acquire) &&
         std::ranges::find(open_mpis_predefined, type) != open_mpis_predefined.end();
}

Signature signature_of_struct(Arguments arguments) {
  const MpiFunction& spec = arguments.spec;
  SignatureBuilder builder;
  for (int64_t member = 0; member < arguments.count(spec.blocks); ++member) {
    const int64_t count = arguments.count_in_array(spec.blocklengths, static_cast<int>(member));
    if (count <= 0) continue;
    const Handle type =
        arguments.handle_at(kKind, arguments.variable(kKind, spec.oldtypes, member));
    const Known* old = find(type).exists() ? known(type) : nullptr;
    if (old == nullptr) return {};
    builder.append(old->signature, count, count * old->type.bytes);
  }
  return builder.finish();
}

// Every constructor but that of a struct repeats its one old type.
void add_constructed(const CheckedCall& call, Handle handle) {
  const MpiFunction& spec = call.arguments.spec;
  Known added = measured(handle, State::kUncommitted, call.site);
  if (spec.oldtypes != kAbsent) {
    added.signature = signature_of_struct(call.arguments);
    return store(handle, added);
  }
  const Handle old_handle = call.arguments.handle(kKind, spec.oldtype);
  const Datatype old = find(old_handle);
  if (spec.duplicates && old.state != State::kUncommitted) added.type.state = State::kCommitted;
  if (old.exists() && old.bytes != 0 && added.type.bytes != 0) {
    added.signature = known(old_handle)->signature;
    added.signature.repeats *= added.type.bytes / old.bytes;
  }
  store(handle, added);
}

// For a datatype that MPI hands out without the job's having described it.
void add_returned(const CheckedCall& call, const void* variable) {
  const Handle handle = call.arguments.handle_at(kKind, variable);
  const Datatype type = find(handle);
  if (type.state == State::kNull || type.state == State::kPredefined) return;
  if (type.exists()) {
    __atomic_fetch_add(&known(handle)->references, 1, __ATOMIC_RELAXED);
  } else if (query::envelope(handle).derived) {
    store(handle, measured(handle, State::kCommitted, call.site));
  } else {
    add_predefined(handle);
  }
}

Known* derived_at(Arguments arguments, Position position) {
  const void* variable = arguments.address(position);
  Known* type = variable == nullptr ? nullptr : known(arguments.handle_at(kKind, variable));
  return type != nullptr && type->type.exists() && type->type.state != State::kPredefined ? type
                                                                                          : nullptr;
}

}  // namespace

Datatype find(Handle type) {
  if (const Known* found = known(type)) [[likely]]
    return found->type;
  if (type == abi[kKind].null) return {.state = State::kNull};
  if (!is_predefined(type) || !mpi_is_running()) return {};
  const InsideProbe inside;
  add_predefined(type);
  const Known* added = known(type);
  return added != nullptr ? added->type : Datatype{};
}

ReductionOp reduction_op(Handle op) {
  constexpr Handle kMpichsOps = 0x58000000;  // in the order of ReductionOp
  if (op == 0 || op == abi[ObjectKind::kOp].null) return ReductionOp::kUnknown;
  const size_t index = abi.name == format::MpiAbi::kMpich
                           ? std::min<Handle>(op - kMpichsOps, predefined_ops.size())
                           : std::ranges::find(predefined_ops, op) - predefined_ops.begin();
  return static_cast<ReductionOp>(index);
}

void find_predefined() {
  if (!has_predefined.load(std::memory_order_acquire) && mpi_is_running()) [[unlikely]] {
    const InsideProbe inside;
    if (abi.name == format::MpiAbi::kOpenMpi) find_open_mpis_predefined();
    has_predefined = true;
  }
}

// Before the call, since another thread may then get the handle for a new datatype.
void before_free(const CheckedCall& call) {
  const HandleParameter& frees = call.arguments.spec.frees;
  Known* type = frees && frees.kind == kKind ? derived_at(call.arguments, frees.position) : nullptr;
  if (type == nullptr || __atomic_sub_fetch(&type->references, 1, __ATOMIC_RELAXED) != 0) return;
  type->type.state = State::kFreed;
  type->type.site = call.site;
}

void after_call(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (spec.category != CallCategory::kHandle) return;
  const InsideProbe inside;
  if (spec.action == Action::kCommit) {
    if (Known* type = derived_at(arguments, spec.committed_type))
      type->type.state = State::kCommitted;
  } else if (spec.action == Action::kGetContents) {
    const int64_t returned = query::envelope(arguments.handle(kKind, spec.queried_type)).datatypes;
    for (int64_t element = 0; element < returned; ++element)
      add_returned(call, arguments.variable(kKind, spec.returned_types, element));
  } else if (spec.oldtype != kAbsent || spec.oldtypes != kAbsent) {
    add_constructed(call, arguments.handle_at(kKind, arguments.address(spec.makes.position)));
  } else {
    for (const HandleParameter made : {spec.makes, spec.also_makes}) {
      if (made && made.kind == kKind) add_returned(call, arguments.address(made.position));
    }
  }
}

}  // namespace hpcdiag::probe::mpi::datatypes
