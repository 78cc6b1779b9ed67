// Which predefined operations take which datatypes (MPI 4.1, 6.9.2 and 6.9.4).
#include "libprobe/collectors/mpi/checks/argument_handles.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::ReductionOp;
using format::TypeGroup;

template <class... Groups>
constexpr uint32_t set_of(Groups... groups) {
  return ((1U << static_cast<int>(groups)) | ...);
}

struct OpDomain {
  uint32_t allowed;
  uint32_t tolerated;  // by one MPI or both, which then treat the elements as integers
};

OpDomain domain_of(ReductionOp op) {
  using enum TypeGroup;
  constexpr uint32_t kCIntegers = set_of(kSigned, kUnsigned);
  constexpr uint32_t kIntegers = kCIntegers | set_of(kFortranInteger, kMultiLanguage);
  constexpr uint32_t kLikeIntegers = kIntegers | set_of(kCharacter, kByte, kLogical);
  switch (op) {
    case ReductionOp::kMax:
    case ReductionOp::kMin:
      return {kIntegers | set_of(kFloating), kLikeIntegers};
    case ReductionOp::kSum:
    case ReductionOp::kProd:
      return {kIntegers | set_of(kFloating, kComplex), kLikeIntegers};
    case ReductionOp::kLand:
    case ReductionOp::kLor:
    case ReductionOp::kLxor:
      return {kCIntegers | set_of(kLogical), kLikeIntegers};
    case ReductionOp::kBand:
    case ReductionOp::kBor:
    case ReductionOp::kBxor:
      return {kIntegers | set_of(kByte), kLikeIntegers};
    case ReductionOp::kMinloc:
    case ReductionOp::kMaxloc:
      return {set_of(kPair), 0};
    default:
      return {UINT32_MAX, 0};
  }
}

bool check_compared_type(const CheckedCall& call, Position position, const Datatype& type) {
  const TypeGroup group = format::named_type(type.named).group;
  const bool fits =
      group != TypeGroup::kFloating && group != TypeGroup::kComplex && group != TypeGroup::kPair;
  return fits ||
         reject(call, ArgumentFault::kMisfitAtomic, {position, static_cast<int64_t>(type.named)});
}

}  // namespace

bool check_op_fits(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (spec.op == kAbsent && spec.comparebuf == kAbsent) return true;
  const Position position = spec.target_type != kAbsent ? spec.target_type : spec.send.type;
  const Datatype type = datatypes::find(arguments.handle(ObjectKind::kDatatype, position));
  if (spec.op == kAbsent) return check_compared_type(call, position, type);

  const ReductionOp op = datatypes::reduction_op(arguments.handle(ObjectKind::kOp, spec.op));
  const Argument given{spec.op, static_cast<int64_t>(op)};
  const bool one_sided = spec.category == CallCategory::kOneSided;
  if (one_sided ? op == ReductionOp::kUserDefined || (op == ReductionOp::kNoOp && !spec.receive)
                : op == ReductionOp::kReplace || op == ReductionOp::kNoOp) {
    return reject(call, ArgumentFault::kForbiddenOp, given);
  }
  const OpDomain domain = domain_of(op);
  if (!type.exists() || domain.allowed == UINT32_MAX) return true;
  format::NamedTypeId named = type.named;
  if (type.state != Datatype::State::kPredefined) {
    if (!one_sided) return reject(call, ArgumentFault::kToleratedOp, given);
    // An accumulate takes a datatype that is derived from one predefined type.
    if (type.signature == nullptr || type.signature->run_count != 1 ||
        domain.allowed == set_of(TypeGroup::kPair)) {
      return true;
    }
    named = type.signature->runs[0].type;
  }
  const TypeGroup group = format::named_type(named).group;
  if (group == TypeGroup::kUnknown || (domain.allowed & set_of(group)) != 0) return true;
  return reject(call,
                (domain.tolerated & set_of(group)) != 0 ? ArgumentFault::kToleratedOp
                                                        : ArgumentFault::kMisfitOp,
                given, {static_cast<int64_t>(named)});
}

}  // namespace hpcdiag::probe::mpi
