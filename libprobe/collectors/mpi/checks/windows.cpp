// Keeps the windows and their records, and hands each call to the checks that concern it.
#include <memory>

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/checks/window_checks.hpp"
#include "libprobe/collectors/mpi/objects/sessions.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

constexpr size_t kMostWindows = 2048;  // at one time
// The records of the first windows of each shape are kept, and those of the latest to be freed.
constexpr size_t kMostShapes = 48;
constexpr size_t kFreedBeforeReuse = 16;

SpinLock windows_lock{LockLevel::kTable};
HashMap<Window*> by_members;
std::array<Window*, kMostWindows> every_window{};
size_t window_count = 0;
HashMap<bool> kept_shapes;
Window* oldest_freed = nullptr;
Window* newest_freed = nullptr;
size_t freed_count = 0;

// The arrays of freed windows, by the logarithm of their length. In a large job they are large.
struct SpareTargets {
  SpareTargets* next;
};
std::array<SpareTargets*, 32> spare_targets{};

Window* find(const Communicator* members) {
  Window** found = members == nullptr ? nullptr : by_members.find(reinterpret_cast<Word>(members));
  return found != nullptr && *found != nullptr && (*found)->members == members ? *found : nullptr;
}

// Windows that a loop makes and frees are usually of one shape, and one of them stands for all.
uint64_t shape_of(const Window& window) {
  const MpiWindowRecord& record = *window.record;
  int64_t furthest = record.bytes;
  for (const Window::Target& target : std::span(window.targets, window.size))
    furthest = std::max(furthest, target.high);
  uint64_t shape = combine(1, uint64_t{record.site} << 1);
  for (const int64_t part : {record.bytes, record.displacement_unit, furthest})
    shape = combine(shape, static_cast<uint64_t>(part) << 1);
  return shape;
}

void retire(Window& window) {
  const LockedInCall locked(windows_lock);
  if (window.members == nullptr) return;
  publish(window.members, nullptr);
  publish(window.memory.base, 0);
  window.record->flags |= MpiWindowRecord::kFreed;
  const uint64_t shape = window.shape = shape_of(window);
  SpareTargets*& spare = spare_targets[std::countr_zero(std::bit_ceil(window.size))];
  spare = new (window.targets) SpareTargets{spare};
  window.size = 0;
  if (kept_shapes.find(shape) == nullptr && kept_shapes.size() < kMostShapes &&
      kept_shapes.insert(shape, true)) {
    return;
  }
  (freed_count++ == 0 ? oldest_freed : newest_freed->next_retired) = &window;
  newest_freed = &window;
}

Window* take_window() {
  if (freed_count > kFreedBeforeReuse) {
    Window* window = oldest_freed;
    oldest_freed = window->next_retired;
    --freed_count;
    MpiWindowRecord& record = *window->record;
    if (window->used_reaches != 0 && kept_shapes.find(window->shape) == nullptr)
      record.lost_site = record.site;
    publish(record.identity, 0);
    for (format::MpiReachRecord* reach : std::span(window->reaches).first(window->used_reaches))
      reach->lowest.site = reach->highest.site = kNoSite;
    return window;
  }
  Window* window = window_count < kMostWindows ? create<Window>() : nullptr;
  if (window == nullptr) return nullptr;
  MpiWindowRecord blank{};
  blank.lost_site = kNoSite;
  const auto [record, index] = Table<MpiWindowRecord>::append(blank, format::Evidence::kCalls);
  window->record = record;
  window->index = index;
  every_window[window_count] = window;
  publish(window_count, window_count + 1);
  return window;
}

bool make_targets(Window& window, uint32_t size) {
  const uint32_t capacity = std::bit_ceil(size);
  SpareTargets*& spare = spare_targets[std::countr_zero(capacity)];
  void* memory = spare;
  if (spare != nullptr) spare = spare->next;
  if (memory == nullptr) memory = allocate(capacity * sizeof(Window::Target));
  if (memory == nullptr) return false;
  window.targets = static_cast<Window::Target*>(memory);
  std::uninitialized_fill_n(window.targets, size, Window::Target{});
  window.size = size;
  return true;
}

void describe(const CheckedCall& call, Window& window) {
  const MpiFunction& spec = call.arguments.spec;
  const bool is_dynamic = spec.size == kAbsent;
  window.epochs = {};
  window.watch = {};
  window.used_reaches = 0;
  window.started.handle = window.posted.handle = 0;
  window.displacement_unit = is_dynamic ? 1 : call.arguments.count(spec.disp_unit);
  window.memory = memory_of_new_window(call);
  *window.record = {.identity = 0,
                    .bytes = is_dynamic ? 0 : address_sized(call.arguments, spec.size),
                    .displacement_unit = window.displacement_unit,
                    .rank = call.communicator->record().rank,
                    .flags = is_dynamic ? MpiWindowRecord::kDynamic : 0U,
                    .site = call.site,
                    .lost_site = window.record->lost_site,
                    .left_open_site = kNoSite,
                    .finalize_site = kNoSite,
                    .fences = 0,
                    .assertions = {},
                    .asserting_sites = {kNoSite, kNoSite},
                    .fence_sites = {}};
  publish(window.record->identity, call.communicator->record().identity);
  publish(window.members, call.communicator);
}

// A callback inside MPI_Finalize may still close these epochs, so they are no faults yet.
void note_open_epochs(uint32_t finalize_site) {
  for (Window* window : all()) {
    if (window->members == nullptr) continue;
    window->record->finalize_site = finalize_site;
    publish(window->record->left_open_site, open_epoch(*window));
  }
}

// A call with MPI_PROC_NULL does nothing, and one with a rank that does not exist is refused.
bool has_effect(const CheckedCall& call, const Window& window) {
  const Position target = call.arguments.spec.target;
  return target == kAbsent || window.has_rank(call.arguments.integer(target));
}

void check(const CheckedCall& call, Window& window, CheckedAccess& checked) {
  const MpiFunction& spec = call.arguments.spec;
  if (spec.target_disp != kAbsent) {
    check_access(call, window, checked);
  } else {
    checked.targets = window.size;
    check_memory(call, window);
  }
  follow_epochs(call, window);
}

}  // namespace

std::span<Window* const> all() {
  return {every_window.data(), observe(window_count)};
}

Fault fault_of(const CheckedCall& call, WindowFault kind, uint32_t other_site) {
  const Position target = call.arguments.spec.target;
  return {.check = format::MpiCheck::kOneSided,
          .kind = static_cast<uint16_t>(kind),
          .site = call.site,
          .other_site = other_site,
          .values = {target == kAbsent ? format::kNoPeer
                                       : call.communicator->peer(call.arguments.integer(target))}};
}

void created(const CheckedCall& call) {
  if (call.communicator == nullptr) return;
  if (Window* stale = find(call.communicator)) retire(*stale);
  const bool threads_may_race =
      mpi_record().thread_level == Constants::kMultiple || any_open_session() != 0;
  Window* window = nullptr;
  {
    const LockedInCall locked(windows_lock);
    window = take_window();
    if (window == nullptr) {
      if (window_count != 0) every_window[0]->record->lost_site = call.site;
      return;
    }
    if (!make_targets(*window, call.communicator->record().size)) return;
    window->threads_may_race = threads_may_race;
    describe(call, *window);
    const auto key = reinterpret_cast<Word>(call.communicator);
    if (Window** entry = by_members.find(key)) {
      *entry = window;
    } else {
      by_members.insert(key, window);
    }
  }
  if (verifies()) watch_new(*window);
}

void before_call(const CheckedCall& call) {
  if (observe(window_count) == 0 || !call.readable) return;
  const MpiFunction& spec = call.arguments.spec;
  const bool frees = spec.frees && spec.frees.kind == ObjectKind::kWindow;
  Window* window =
      spec.category == CallCategory::kOneSided || frees ? find(call.communicator) : nullptr;
  if (window != nullptr && !has_effect(call, *window)) return;
  if (verifies()) watch_before(call, window);
  if (window != nullptr) {
    window->record->left_open_site = kNoSite;
    CheckedAccess checked;
    check(call, *window, checked);
    if (frees) retire(*window);
  } else if (spec.action == Action::kFinalize) {
    note_open_epochs(call.site);
  } else if (spec.action == Action::kFreeMemory) {
    before_memory_is_freed(call.arguments.buffer(spec.base), call.site);
  } else if (spec.frees && spec.frees.kind == ObjectKind::kGroup) {
    forget_groups();
  }
}

void check_cached(const CheckedCall& call, CheckedAccess& checked) {
  if (checked.window == nullptr) checked.window = find(call.communicator);
  if (checked.window != nullptr && has_effect(call, *checked.window))
    check(call, *checked.window, checked);
}

void after_call(const CheckedCall& call, int error) {
  if (call.arguments.spec.category != CallCategory::kOneSided) return;
  Window* window = find(call.communicator);
  if (window == nullptr) return;
  if (error != 0) return forget_epochs(*window);
  if (call.arguments.spec.action == Action::kAttachMemory) record_attachment(call, *window);
  follow_epochs_after(call, *window);
  if (verifies()) watch_after(call, *window);
}

void after_failure(const Communicator* window) {
  if (Window* known = find(window)) forget_epochs(*known);
}

}  // namespace hpcdiag::probe::mpi::windows
