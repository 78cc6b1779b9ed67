#include "libprobe/collectors/mpi/checks/window_log.hpp"

#include <bit>
#include <utility>

#include "libprobe/base/hash_map.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

using format::MpiAccessRecord;

constexpr size_t kFirstAccesses = 512;
constexpr size_t kLatestAccesses = MpiAccessRecord::kMost - kFirstAccesses;
constexpr size_t kMostRecordsOfLayout = 8;
constexpr size_t kMostHeld = 64;

struct Held {
  MpiAccessRecord access;
  bool is_complete;
};

size_t logged = 0;
MpiAccessRecord* latest = nullptr;
std::array<MpiAccessRecord*, kLatestAccesses> ring{};
std::array<Held, kMostHeld> held{};
size_t held_count = 0;
uint64_t latest_collective = 0;  // 0 while accesses under locks are not held

// Whether different displacements adjoin depends on the target's unit, so those are never merged.
bool merge(MpiAccessRecord& into, const MpiAccessRecord& access) {
  if (into.window != access.window || into.number != access.number || into.epoch != access.epoch ||
      into.target != access.target || into.site != access.site || into.use != access.use ||
      into.displacement != access.displacement ||
      access.use.kind == format::WindowUse::Kind::kChanged || into.blocks != 1 ||
      access.blocks != 1 || access.bytes == 0 || access.offset < into.offset ||
      access.offset > into.offset + into.bytes) {
    return false;
  }
  into.data_bytes = 0;
  into.bytes = std::max(into.bytes, access.offset + access.bytes - into.offset);
  return true;
}

void store(MpiAccessRecord access) {
  if (latest != nullptr && merge(*latest, access)) return;
  MpiAccessRecord** slot =
      logged < kFirstAccesses ? nullptr : &ring[(logged - kFirstAccesses) % ring.size()];
  ++logged;
  if (slot == nullptr || *slot == nullptr) {
    latest = Table<MpiAccessRecord>::append_array({&access, 1}, format::Evidence::kCalls).record;
    if (slot != nullptr) *slot = latest;
    return;
  }
  latest = *slot;
  const uint64_t window = std::exchange(access.window, 0);
  publish(latest->window, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  *latest = access;
  publish(latest->window, window);
}

}  // namespace

bool log_access(const MpiAccessRecord& access) {
  if (access.epoch != MpiAccessRecord::Epoch::kLock) {
    store(access);
  } else if (latest_collective != 0) {
    if (held_count == held.size()) return false;
    held[held_count++] = {access, false};
  }
  return true;
}

bool log_access(MpiAccessRecord access, const Layout& layout, int64_t shift) {
  size_t records = 0;
  bool is_whole = layout.parts() != 0;
  for (size_t index = 0; index < layout.parts(); ++index) {
    const Blocks part = layout.part(index);
    const Repeat inner = part.depth > 0 ? part.repeats[0] : Repeat{};
    const Repeat outer = part.depth > 1 ? part.repeats[1] : Repeat{};
    is_whole = is_whole && part.depth <= 2;
    access.bytes = part.bytes;
    access.stride = inner.stride;
    access.blocks = static_cast<uint32_t>(std::min<int64_t>(inner.count, UINT32_MAX));
    for (int64_t round = 0; round < outer.count; ++round) {
      if (records++ == kMostRecordsOfLayout) return false;
      access.offset = part.start + round * outer.stride - shift;
      is_whole = log_access(access) && is_whole;
    }
  }
  return is_whole;
}

void complete_locked_accesses(uint64_t window, int target) {
  for (Held& each : std::span(held).first(held_count)) {
    if (each.access.window == window && (target < 0 || each.access.target == target))
      each.is_complete = true;
  }
}

void drop_complete_accesses() {
  const auto is_complete = [](const Held& access) { return access.is_complete; };
  held_count = std::remove_if(held.begin(), held.begin() + held_count, is_complete) - held.begin();
}

void drop_accesses_until_collective() {
  held_count = 0;
  latest_collective = 0;
}

void enter_synchronizing_collective(uint64_t identity) {
  for (Held& each : std::span(held).first(identity == 0 ? 0 : held_count)) {
    each.access.number = combine(latest_collective, std::rotl(identity, 32));
    store(each.access);
  }
  held_count = 0;
  latest_collective = identity;
}

}  // namespace hpcdiag::probe::mpi::windows
