#include "libprobe/collectors/mpi/checks/arguments.hpp"

#include <bit>

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/abi/special_buffers.hpp"
#include "libprobe/collectors/mpi/abi/statuses.hpp"
#include "libprobe/collectors/mpi/checks/argument_handles.hpp"
#include "libprobe/collectors/mpi/checks/faults.hpp"
#include "libprobe/collectors/mpi/checks/used_buffers.hpp"
#include "mpi_function_table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::RankOf;

int largest_tag() {
  static std::atomic<int> largest{0};
  if (largest == 0 && world_is_initialized())
    largest = query::world_attribute(constants().tag_ub_key).value_or(INT32_MAX);
  return largest == 0 ? INT32_MAX : largest.load();
}

bool is_valid_tag(int tag, bool receives) {
  constexpr int kGuaranteedTags = 32767;
  if (tag < 0) return receives && tag == format::kAnyTag;
  return tag <= kGuaranteedTags || tag <= largest_tag();
}

Fault tag_fault(uint32_t site, Position position, int tag) {
  const auto kind =
      tag == format::kAnyTag ? ArgumentFault::kWildcardTag : ArgumentFault::kOutOfRange;
  return {.check = format::MpiCheck::kArgument,
          .kind = static_cast<uint16_t>(kind),
          .site = site,
          .parameter = position,
          .values = {tag, kNoElement, 0, largest_tag()}};
}

bool is_valid_mode(const MpiFunction& spec, int mode) {
  using C = Constants;
  const C& values = constants();
  if (spec.category == CallCategory::kIo) {
    return std::has_single_bit<unsigned>(mode & (C::kRead | C::kWrite | C::kBoth)) &&
           ((mode & C::kRead) == 0 || (mode & (C::kCreate | C::kExclusive)) == 0) &&
           ((mode & C::kBoth) == 0 || (mode & C::kSequential) == 0);
  }
  int allowed = values.no_check;
  if (spec.action == Action::kExpose) allowed |= values.no_store | values.no_put;
  if (spec.action == Action::kFence)
    allowed = values.no_store | values.no_put | values.no_precede | values.no_succeed;
  return (mode & ~allowed) == 0;
}

bool check_constant(const CheckedCall& call, CheckedParameter parameter) {
  const int value = call.arguments.integer(parameter.position);
  const auto is_among = [value](int first, int count, int step = 1) {
    return value >= first && value < first + count * step && (value - first) % step == 0;
  };
  const ParameterCheck check = parameter.check;
  return (check == ParameterCheck::kMode && is_valid_mode(call.arguments.spec, value)) ||
         (check == ParameterCheck::kLockType && is_among(constants().lock_exclusive, 2)) ||
         (check == ParameterCheck::kOrder && is_among(constants().order_c, 2)) ||
         (check == ParameterCheck::kWhence && is_among(Constants::kSeekSet, 3, 2)) ||
         (check == ParameterCheck::kThreadLevel && is_among(Constants::kSingle, 4)) ||
         reject(call, ArgumentFault::kNoSuchConstant, {parameter.position, value});
}

bool check_peer(const CheckedCall& call, CheckedParameter parameter) {
  if (call.communicator == nullptr) return true;
  const format::MpiCommunicatorRecord& comm = call.communicator->record();
  const int rank = call.arguments.integer(parameter.position);
  const ParameterCheck check = parameter.check;
  const bool remote = comm.remote_size != 0 && check != ParameterCheck::kMember;
  const bool is_root = check == ParameterCheck::kRoot;
  if ((rank == abi.proc_null && (is_root ? remote : check != ParameterCheck::kMember)) ||
      (rank == abi.any_source && check == ParameterCheck::kSource) ||
      (rank == constants().root && is_root && remote)) {
    return true;
  }
  return check_rank(call, {parameter.position, rank}, remote ? comm.remote_size : comm.size,
                    remote ? RankOf::kRemoteGroup : RankOf::kLocalGroup);
}

// The bridge and the remote leader are significant only in the local leader.
bool check_bridge(const CheckedCall& call, CheckedParameter parameter) {
  constexpr Position kLocalLeader = 1;
  constexpr Position kBridge = 2;
  const Arguments arguments = call.arguments;
  if (call.communicator == nullptr ||
      call.communicator->record().rank != arguments.integer(kLocalLeader)) {
    return true;
  }
  const Handle handle = arguments.handle(ObjectKind::kCommunicator, kBridge);
  if (parameter.check == ParameterCheck::kBridge)
    return check_handle(call, ObjectKind::kCommunicator, {kBridge, static_cast<int64_t>(handle)});
  const Communicator* bridge = Communicator::find(handle);
  return bridge == nullptr || bridge->record().remote_size != 0 ||
         check_rank(call, {parameter.position, arguments.integer(parameter.position)},
                    bridge->record().size, RankOf::kBridge);
}

// Checks that an array is there, and then `is_valid(element)` of each element.
bool check_each(const CheckedCall& call, CheckedParameter parameter, auto is_valid) {
  const int64_t length = length_of(call.arguments, parameter);
  if (length > 0 && !check_pointer(call, parameter.position)) return false;
  for (int element = 0; element < length; ++element) {
    if (!is_valid(element)) return false;
  }
  return true;
}

bool check_parameter(const CheckedCall& call, CheckedParameter parameter) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  const Position at = parameter.position;
  const auto handle_of = [&](ObjectKind kind) {
    return Argument{at, static_cast<int64_t>(arguments.handle(kind, at))};
  };
  const auto is_handle = [&](ObjectKind kind) { return check_handle(call, kind, handle_of(kind)); };
  const auto is_datatype = [&](Handle type, bool committed, int64_t element = kNoElement) {
    return check_datatype(call, {at, static_cast<int64_t>(type), element}, datatypes::find(type),
                          committed);
  };
  constexpr auto kType = ObjectKind::kDatatype;
  using enum ParameterCheck;
  switch (parameter.check) {
    case kPointer:
      return length_of(arguments, parameter) <= 0 || check_pointer(call, at);
    case kString:  // some are significant only at the root
      return spec.root != kAbsent || check_pointer(call, at);
    case kCallback:  // of several, some may be null
      return !std::has_single_bit(spec.callbacks) || check_pointer(call, at);
    case kBase:  // a window on MPI_BOTTOM spans the address space
      return spec.size == kAbsent || buffer_address(arguments, at).address != 0 ||
             size_argument(arguments, spec.size) <= 0 ||
             size_argument(arguments, spec.size) >= INT32_MAX ||
             reject(call, ArgumentFault::kNullPointer, {at});
    case kNewStatus:
      return abi.status_ignore == 0 || (spec.n != kAbsent && arguments.integer(spec.n) == 0) ||
             check_pointer(call, at);
    case kStatus:
      return (arguments.fortran() || arguments.words()[at] != abi.status_ignore ||
              reject(call, ArgumentFault::kIgnoredStatus, {at})) &&
             check_pointer(call, at);
    case kNatural:
      return check_range(call, {at, arguments.integer(at)}, 0);
    case kPositive:
      return check_range(call, {at, arguments.integer(at)}, 1);
    case kCount:
      return check_range(call, {at, arguments.count(at)}, 0);
    case kNaturals:
      return check_each(call, parameter, [&](int element) {
        return check_range(call, {at, arguments.integer_in_array(at, element), element}, 0);
      });
    case kCounts:
      return check_each(call, parameter, [&](int element) {
        return check_range(call, {at, arguments.count_in_array(at, element), element}, 0);
      });
    case kSize:
      return check_range(call, {at, size_argument(arguments, at)}, 0);
    case kOffset:  // a seek may go back from the end or from where it is
      return (!spec.send && !spec.receive && arguments.integer(at + 1) != Constants::kSeekSet) ||
             check_range(call, {at, wide_integer(arguments, at)}, 0);
    case kTag:
    case kReceiveTag:
      if (is_valid_tag(arguments.integer(at), parameter.check == kReceiveTag)) return true;
      record_fault(tag_fault(call.site, at, arguments.integer(at)));
      return false;
    case kColor:
      return arguments.integer(at) == Constants::kUndefined ||
             check_range(call, {at, arguments.integer(at)}, 0);
    case kMode:
    case kLockType:
    case kOrder:
    case kWhence:
    case kThreadLevel:
      return check_constant(call, parameter);
    case kCommunicator:
      return is_handle(ObjectKind::kCommunicator) &&
             check_communicator_kind(call, arguments.handle(ObjectKind::kCommunicator, at), at);
    case kGroup:
      return is_handle(ObjectKind::kGroup);
    case kWindow:
      return is_handle(ObjectKind::kWindow);
    case kFile:
      return is_handle(ObjectKind::kFile);
    case kOp:
      return is_handle(ObjectKind::kOp);
    case kHints:
      return arguments.handle(ObjectKind::kInfo, at) == abi[ObjectKind::kInfo].null ||
             is_handle(ObjectKind::kInfo);
    case kInfo:
      return is_handle(ObjectKind::kInfo);
    case kDatatype:
    case kCommitted:
      return is_datatype(arguments.handle(kType, at), parameter.check == kCommitted);
    case kTargetType:
      return arguments.count(spec.target_count) == 0 || arguments.is_proc_null(spec.target) ||
             is_datatype(arguments.handle(kType, at), true);
    case kDatatypes:
      return check_each(call, parameter, [&](int element) {
        return arguments.count_in_array(spec.blocklengths, element) == 0 ||
               is_datatype(arguments.handle_at(kType, arguments.variable(kType, at, element)),
                           false, element);
      });
    case kToCommit:
      return check_pointer(call, at) &&
             is_datatype(arguments.handle_at(kType, arguments.address(at)), false);
    case kToFree:
      return check_handle_to_free(call);
    case kBridge:
    case kRemoteLeader:
      return check_bridge(call, parameter);
    case kDest:
    case kSource:
    case kRoot:
    case kTarget:
    case kMember:
      return check_peer(call, parameter);
    default:
      return check_layout(call, parameter);
  }
}

bool is_followed(HandleParameter handle) {
  return handle && handle.kind != ObjectKind::kRequest && handle.kind != ObjectKind::kDatatype &&
         handle.kind != ObjectKind::kPersistentRequest;
}

Handle handle_in(Arguments arguments, HandleParameter parameter) {
  const void* variable = arguments.address(parameter.position);
  return variable == nullptr ? 0 : arguments.handle_at(parameter.kind, variable);
}

}  // namespace

bool reject(const CheckedCall& call, ArgumentFault kind, Argument argument,
            std::array<int64_t, 3> details, uint32_t other_site) {
  record_fault(
      {.check = format::MpiCheck::kArgument,
       .kind = static_cast<uint16_t>(kind),
       .site = call.site,
       .parameter = argument.position,
       .other_site = other_site,
       .communicator = call.communicator == nullptr ? format::kNoIndex : call.communicator->index(),
       .values = {argument.value, argument.element, details[0], details[1], details[2]},
       .text = call.site == format::kNoIndex ? call.arguments.spec.name : ""});
  return false;
}

bool check_pointer(const CheckedCall& call, Position position) {
  return call.arguments.address(position) != nullptr ||
         reject(call, ArgumentFault::kNullPointer, {position});
}

bool check_range(const CheckedCall& call, Argument argument, int64_t least, int64_t most) {
  return (argument.value >= least && argument.value <= most) ||
         reject(call, ArgumentFault::kOutOfRange, argument, {least, most});
}

bool check_rank(const CheckedCall& call, Argument rank, int ranks, RankOf of) {
  if (rank.value >= 0 && rank.value < ranks) return true;
  auto constant = format::RankConstant::kNone;
  if (rank.value == abi.any_source) constant = format::RankConstant::kAnySource;
  if (rank.value == abi.proc_null) constant = format::RankConstant::kProcNull;
  if (rank.value == constants().root) constant = format::RankConstant::kRoot;
  return reject(call, ArgumentFault::kRankOutOfRange, rank,
                {ranks, static_cast<int64_t>(of), static_cast<int64_t>(constant)});
}

int64_t length_of(Arguments arguments, CheckedParameter parameter) {
  if (parameter.length == kAbsent) return 1;
  return parameter.length == arguments.spec.blocks ? arguments.count(parameter.length)
                                                   : arguments.integer(parameter.length);
}

void check_arguments(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  datatypes::find_predefined();
  // Fortran's MPI_Init_thread has its parameters in other places, and no handles are readable yet.
  if (!check_order(call) || !call.readable ||
      (spec.action == Action::kInit && call.arguments.fortran())) {
    return;
  }
  for (const CheckedParameter parameter : format::kMpiParameters[spec.id].checked) {
    if (parameter.check == ParameterCheck::kNone) break;
    if (!check_parameter(call, parameter)) return;
  }
  if (spec.request != kAbsent) check_requests(call);
  if ((spec.send || spec.receive) && check_buffers(call)) check_op_fits(call);
}

void check_logged_arguments(const MpiFunction& spec, const format::MpiLogRecord& logged) {
  const uint32_t site = logged.place.site;
  if (spec.tag != kAbsent && !is_valid_tag(logged.tag, false))
    return record_fault(tag_fault(site, spec.tag, logged.tag));
  if (spec.recvtag != kAbsent && !is_valid_tag(logged.receive_tag, true))
    record_fault(tag_fault(site, spec.recvtag, logged.receive_tag));
}

// Before the call, since another thread may then get the handle for a new object.
void follow_arguments_before(const CheckedCall& call) {
  const HandleParameter frees = call.arguments.spec.frees;
  if (call.readable && is_followed(frees))
    handle_freed(frees.kind, handle_in(call.arguments, frees), call.site);
}

void follow_arguments_after(const CheckedCall& call, int error) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (error != 0) {
    if (call.readable && is_followed(spec.frees))  // the handle is as it was
      handle_made(spec.frees.kind, handle_in(arguments, spec.frees), call.site);
    return;
  }
  if (spec.category == CallCategory::kEnvironment) return follow_order(call);
  if (!call.readable) return;
  if (spec.is_persistent()) follow_persistent_request(call);
  if (spec.action == Action::kAttachBuffer || spec.action == Action::kDetachBuffer)
    follow_attached_buffer(call);
  if (is_followed(spec.makes) && !arguments.is_proc_null(spec.source) &&
      (spec.flag == kAbsent || *arguments.address<int>(spec.flag) != 0)) {
    handle_made(spec.makes.kind, handle_in(arguments, spec.makes), call.site);
  }
}

}  // namespace hpcdiag::probe::mpi
