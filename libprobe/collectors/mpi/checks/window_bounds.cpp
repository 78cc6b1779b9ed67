// Checks an access's datatypes against each other, and records what shows whether it lies in the
// target's window.
#include <optional>

#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/collectors/mpi/checks/window_checks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

using format::MpiReachRecord;
using format::MpiSignatureRecord;
using format::WindowReach;

constexpr size_t kMostExtraReaches = 256;  // beyond one for each window
constexpr size_t kMostAttachments = 256;

SpinLock bounds_lock{LockLevel::kTable};
size_t extra_reaches = 0;
HashMap<bool> attachments;

int64_t clamped(__int128_t value) {
  constexpr int64_t kFurthest = int64_t{1} << 62;
  return static_cast<int64_t>(std::clamp<__int128_t>(value, -kFurthest, kFurthest));
}

struct Data {
  Datatype type;
  int64_t count;

  int64_t bytes() const { return clamped(__int128_t{count} * type.bytes); }
  bool is_valid() const { return type.exists() && count >= 0; }
  // MPI_BYTE and MPI_PACKED are taken to match anything.
  bool is_typed() const {
    constexpr uint32_t kUntyped =
        MpiSignatureRecord::kHasRawBytes | MpiSignatureRecord::kHasUnknown;
    return type.signature != nullptr && (type.signature->flags & kUntyped) == 0;
  }
  int64_t only_run() const {
    const bool has_one = type.signature != nullptr && type.signature->run_count == 1;
    return has_one ? std::bit_cast<int64_t>(type.signature->runs[0]) : 0;
  }
};

Data data_of(Arguments arguments, Position type, Position count) {
  return {datatypes::find(arguments.handle(ObjectKind::kDatatype, type)),
          count_or_1(arguments, count)};
}

// As for a message, what is sent must be a prefix of what can be received (MPI 4.1, 12.3.1).
void compare(const CheckedCall& call, const Data& origin, const Data& target, bool origin_sends) {
  const int64_t sent = (origin_sends ? origin : target).bytes();
  const int64_t room = (origin_sends ? target : origin).bytes();
  if (!origin.is_valid() || sent == 0) return;
  const bool differ = origin.is_typed() && target.is_typed() &&
                      origin.type.signature->alike != target.type.signature->alike &&
                      (sent == room || (origin.only_run() != 0 && target.only_run() != 0));
  if (!differ && sent <= room) return;
  Fault fault = fault_of(call, differ ? WindowFault::kTypesDiffer : WindowFault::kTooMuchData);
  fault.values = {fault.values[0], origin.bytes(), origin.only_run(), target.bytes(),
                  target.only_run()};
  record_fault(fault);
}

// False if the target's datatype is not known to be valid.
bool check_datatypes(const CheckedCall& call, CheckedAccess& checked) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  const BufferParameters& counted = counted_buffer(spec);
  const Data origin = data_of(arguments, counted.type, counted.count);
  const Data target = spec.target_type == kAbsent
                          ? origin
                          : data_of(arguments, spec.target_type, spec.target_count);
  if (!target.is_valid()) return false;
  compare(call, origin, target, !spec.receive);
  if (spec.send && spec.receive && spec.target_type != kAbsent &&
      datatypes::reduction_op(arguments.handle(ObjectKind::kOp, spec.op)) !=
          format::ReductionOp::kNoOp) {
    compare(call, data_of(arguments, spec.send.type, spec.send.count), target, true);
  }
  checked.target_type = arguments.raw_handle(spec.target_type);
  checked.origin_bytes = origin.type.bytes;
  checked.target_bytes = target.type.bytes;
  checked.extent = target.type.extent;
  checked.first = target.type.true_lower_bound;
  checked.last = checked.first + target.type.true_extent - checked.extent;
  return true;
}

// Past the limits, targets share a record.
MpiReachRecord* reach_for(Window& window, int target) {
  const uint32_t used = window.used_reaches;
  if (used < Window::kMostReaches && window.reaches[used] == nullptr &&
      (used == 0 || extra_reaches < kMostExtraReaches)) {
    constexpr WindowReach kNone{0, 0, 0, kNoSite};
    const MpiReachRecord blank{window.index, kNone, kNone};
    window.reaches[used] =
        Table<MpiReachRecord>::append_array({&blank, 1}, format::Evidence::kCalls).record;
    if (used != 0) ++extra_reaches;
  }
  if (used < Window::kMostReaches && window.reaches[used] != nullptr)
    return window.reaches[window.used_reaches++];
  return used == 0 ? nullptr : window.reaches[target % used];
}

int64_t byte_of(const WindowReach& reach, const Window& window) {
  return clamped(__int128_t{reach.displacement} * window.displacement_unit + reach.offset);
}

// A kill must not leave a mixture of two accesses.
void replace(WindowReach& stored, const WindowReach& reach) {
  publish(stored.site, kNoSite);
  publish(stored.displacement, reach.displacement);
  publish(stored.offset, reach.offset);
  publish(stored.target, reach.target);
  publish(stored.site, reach.site);
}

void record_reach(Window& window, const WindowReach& lowest, const WindowReach& highest) {
  Window::Target& target = window.targets[lowest.target];
  const int64_t low = byte_of(lowest, window);
  const int64_t high = byte_of(highest, window);
  if (low >= target.low && high <= target.high) return;
  std::optional<LockedInCall> locked;
  if (target.reach == nullptr || window.threads_may_race) locked.emplace(bounds_lock);
  if (target.reach == nullptr) target.reach = reach_for(window, lowest.target);
  target.low = std::min(target.low, low);
  target.high = std::max(target.high, high);
  if (target.reach == nullptr) return;
  MpiReachRecord& record = *target.reach;
  if (record.lowest.site == kNoSite || low < byte_of(record.lowest, window))
    replace(record.lowest, lowest);
  if (record.highest.site == kNoSite || high > byte_of(record.highest, window))
    replace(record.highest, highest);
}

}  // namespace

void check_access(const CheckedCall& call, Window& window, CheckedAccess& checked) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (checked.targets == 0 || !has_checked_data(arguments, checked)) {
    checked.targets = 0;
    if (!check_datatypes(call, checked)) return;
    if (checked.extent >= 0) checked.targets = window.size;
  }
  const int64_t count = count_or_1(arguments, spec.target_count);
  if (count <= 0 || checked.target_bytes == 0) return;
  const int64_t displacement = address_sized(arguments, spec.target_disp);
  if (displacement < 0 && !window.is_dynamic()) {
    Fault fault = fault_of(call, WindowFault::kNegativeDisplacement);
    fault.values[1] = displacement;
    return record_fault(fault);
  }
  const int target = arguments.integer(spec.target);
  const __int128_t to_last = __int128_t{count - 1} * checked.extent;  // negative if the extent is
  const int64_t first = clamped(checked.first + std::min<__int128_t>(to_last, 0));
  const int64_t end = clamped(checked.last + checked.extent + std::max<__int128_t>(to_last, 0));
  record_reach(window, {displacement, first, target, call.site},
               {displacement, end, target, call.site});
}

void record_attachment(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  const format::MpiAttachmentRecord record{window.record->identity,
                                           static_cast<int64_t>(call.arguments.buffer(spec.base)),
                                           address_sized(call.arguments, spec.size)};
  const uint64_t key = combine(combine(record.window, static_cast<uint64_t>(record.address) << 1),
                               static_cast<uint64_t>(record.bytes) << 1);
  const LockedInCall locked(bounds_lock);
  if (attachments.find(key) != nullptr) return;
  if (attachments.size() >= kMostAttachments || !attachments.insert(key, true) ||
      Table<format::MpiAttachmentRecord>::append(record, format::Evidence::kCalls).index ==
          format::kNoIndex) {
    window.record->flags |= MpiWindowRecord::kLostAttachments;
  }
}

}  // namespace hpcdiag::probe::mpi::windows
