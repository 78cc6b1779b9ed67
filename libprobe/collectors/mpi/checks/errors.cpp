#include "libprobe/collectors/mpi/checks/errors.hpp"

#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Evidence;

constexpr size_t kMostReturnedErrors = 32;  // a fatal one is always stored
constexpr size_t kMostSentTypes = 256;      // the sends of any further one have no size in the log

SpinLock errors_lock{LockLevel::kTable};
HashMap<format::MpiErrorRecord*> returned_errors;
HashMap<format::MpiSentTypeRecord*> sent_types;

uint32_t class_of(int code) {
  const auto number = abi.name == format::MpiAbi::kMpich ? &format::ErrorClass::in_mpich
                                                         : &format::ErrorClass::in_open_mpi;
  const auto& classes = format::kErrorClasses;
  const auto* found = std::ranges::find(classes, code & abi.error_class_mask, number);
  return found == classes.end() ? 0 : found - classes.begin();
}

uint64_t key_of_error(const RaisedError& error) {
  return combine(hash_text(error.function), (uint64_t{error.site} << 16 | class_of(error.code))
                                                << 1);
}

}  // namespace

bool may_be_truncation(int code) {
  const std::string_view name = format::error_class_name(class_of(code));
  return name == "MPI_ERR_TRUNCATE" || name == "MPI_ERR_IN_STATUS";
}

bool count_known_error(const RaisedError& error) {
  if (error.is_fatal) return false;
  format::MpiErrorRecord** known = returned_errors.find(key_of_error(error));
  if (known != nullptr) __atomic_fetch_add(&(*known)->count, 1, __ATOMIC_RELAXED);
  return known != nullptr || returned_errors.size() >= kMostReturnedErrors;
}

void record_error(const RaisedError& error) {
  const InsideProbe inside;
  const uint32_t stack = current_stack();
  const LockedInCall locked(errors_lock);
  if (count_known_error(error)) return;
  const format::MpiErrorRecord record{
      .is_fatal = error.is_fatal ? 1U : 0U,
      .error_class = class_of(error.code),
      .site = error.site,
      .stack = stack,
      .count = 1,
      .function = store_text(error.function),
      .message = store_text(error.message),
      .receives =
          Table<format::MpiFailedReceiveRecord>::append_all(error.receives, Evidence::kCalls),
      .call = error.logged != nullptr ? *error.logged : format::MpiLogRecord{}};
  auto* stored = Table<format::MpiErrorRecord>::append(record, Evidence::kCalls).record;
  if (!error.is_fatal) returned_errors.insert(key_of_error(error), stored);
}

void record_sent_type(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  if (spec.dest == kAbsent || !call.readable) return;
  const Datatype type =
      datatypes::find(call.arguments.handle(ObjectKind::kDatatype, spec.send.type));
  if (!type.exists()) return;
  const Word handle = call.arguments.raw_handle(spec.send.type);
  const auto bytes = static_cast<uint32_t>(std::min<int64_t>(type.bytes, UINT32_MAX));
  const uint64_t key = combine(combine(1, handle << 1), uint64_t{call.site} << 1);
  if (format::MpiSentTypeRecord** known = sent_types.find(key))
    return publish((*known)->bytes, bytes);
  if (sent_types.size() >= kMostSentTypes) return;
  const InsideProbe inside;
  const LockedInCall locked(errors_lock);
  if (sent_types.find(key) != nullptr) return;
  sent_types.insert(
      key, Table<format::MpiSentTypeRecord>::append({handle, call.site, bytes}, Evidence::kCalls)
               .record);
}

}  // namespace hpcdiag::probe::mpi
