// Checks one-sided communication. An epoch or a displacement can be wrong in any call, so this also
// sees the calls that are in the call-site cache.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/collectors/mpi/objects/window.hpp"

namespace hpcdiag::probe::mpi::windows {

// The call's communicator is the new window.
void created(const CheckedCall& call);

void before_call(const CheckedCall& call);
void after_call(const CheckedCall& call, int error);

// The epochs of the window are unknown from here on.
void after_failure(const Communicator* window);

// These need the outcome of each call.
constexpr bool must_see_return(const MpiFunction& spec) {
  return spec.action == Action::kBeginAccess || spec.action == Action::kAwaitOrigins;
}

// A value of type MPI_Aint.
int64_t address_sized(auto arguments, Position position) {
  return arguments.fortran() ? *arguments.template address<int64_t>(position)
                             : static_cast<int64_t>(arguments.words()[position]);
}

int64_t count_or_1(auto arguments, Position position) {
  return position == kAbsent ? 1 : arguments.count(position);
}

// The epochs that allow an access or a flush.
constexpr uint8_t epochs_for(const MpiFunction& spec) {
  return spec.makes || spec.target_disp == kAbsent ? Window::kLocked : Window::kAnyEpoch;
}

bool has_checked_data(auto arguments, const CheckedAccess& checked) {
  const MpiFunction& spec = arguments.spec;
  if (spec.target_type == kAbsent) return true;
  const uint64_t origin_count = arguments.count(counted_buffer(spec).count);
  const uint64_t target_count = arguments.count(spec.target_count);
  return arguments.raw_handle(spec.target_type) == checked.target_type &&
         origin_count * checked.origin_bytes == target_count * checked.target_bytes;
}

// An access or a flush that is in its epoch, and reaches no further than earlier ones.
bool is_routine(auto arguments, const CheckedAccess& checked) {
  const MpiFunction& spec = arguments.spec;
  const bool flushes = spec.action == Action::kFlush || spec.action == Action::kFlushLocal;
  if (spec.target == kAbsent || (spec.target_disp == kAbsent && !flushes)) return false;
  const uint32_t rank = arguments.integer(spec.target);
  if (rank >= checked.targets) return false;
  const Window& window = *checked.window;
  const Window::Target& target = window.targets[rank];
  if (((window.epochs.of_all | target.epoch) & epochs_for(spec)) == 0) return false;
  if (flushes) return true;
  // Unsigned, since the job's values may overflow.
  const uint64_t start =
      static_cast<uint64_t>(address_sized(arguments, spec.target_disp)) * window.displacement_unit;
  const uint64_t count = count_or_1(arguments, spec.target_count);
  return has_checked_data(arguments, checked) &&
         static_cast<int64_t>(start + checked.first) >= target.low &&
         static_cast<int64_t>(start + checked.last + count * checked.extent) <= target.high;
}

void check_cached(const CheckedCall& call, CheckedAccess& checked);

void before_cached_call(auto arguments, auto& cached, uintptr_t frame) {
  if (is_routine(arguments, cached.access)) [[likely]]
    return;
  std::array<Word, kMostWords> words;  // a copy, so that a wrapper's own can stay in registers
  const size_t arity = arguments.entry().arity;
#pragma GCC unroll 16
  for (size_t at = 0; at < arity; ++at) words[at] = arguments.words()[at];
  check_cached({Arguments(AnyEntry(arguments.entry()), words.data()), cached.place.site,
                cached.communicator, frame, true},
               cached.access);
}

}  // namespace hpcdiag::probe::mpi::windows
