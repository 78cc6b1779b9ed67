#include "libprobe/collectors/mpi/checks/window_contents.hpp"

#include "libprobe/collectors/mpi/checks/layout.hpp"
#include "libprobe/collectors/mpi/checks/window_log.hpp"
#include "libprobe/stacks/memory_reader.hpp"

namespace hpcdiag::probe::mpi::windows {
namespace {

using format::MpiAccessRecord;
using format::WindowUse;
using Epoch = MpiAccessRecord::Epoch;
using Kind = WindowUse::Kind;

constexpr int64_t kMostCopiedBytes = 65536;
constexpr uint64_t kCopiedEpochs = 16;  // after which only those numbered by a power of 2 are
constexpr size_t kMostChanges = 8;      // that are logged of one epoch

// Calls `visit(offset, bytes)` for each run of bytes that differ from the copy.
void for_each_change(const Window& window, auto visit) {
  MemoryReader memory;
  size_t first = 0;
  for (size_t at = 0; at <= window.watch.copied; ++at) {
    const uintptr_t address = window.memory.base + at;
    if (at < window.watch.copied && memory.can_read(address) &&
        memory.read<uint8_t>(address) != window.copy[at]) {
      continue;
    }
    if (at != first) visit(first, at - first);
    first = at + 1;
  }
}

}  // namespace

WindowUse plain(Kind kind) {
  return {kind, format::ReductionOp::kUnknown, 0, format::NamedTypeId::kUnknown, 0};
}

MpiAccessRecord own_use(const Window& window, Kind kind, uint32_t site) {
  MpiAccessRecord access{};
  access.window = window.record->identity;
  access.number = window.record->fences;
  access.blocks = 1;
  access.epoch = Epoch::kFence;
  access.origin = access.target = window.record->rank;
  access.use = plain(kind);
  access.site = site;
  return access;
}

Layout buffer_in(const Window& window, Arguments arguments, const BufferParameters& buffer) {
  if (!buffer || buffer.type == kAbsent || window.memory.base == 0) return {};
  const uint64_t offset = arguments.buffer(buffer.buffer) - window.memory.base;
  if (offset >= static_cast<uint64_t>(window.record->bytes) || arguments.entry().descriptors)
    return {};
  return layout_of(arguments.handle(ObjectKind::kDatatype, buffer.type),
                   count_or_1(arguments, buffer.count), offset);
}

uint32_t read_word(uintptr_t address, int64_t bytes, uint64_t& word) {
  MemoryReader memory;
  word = 0;
  uint32_t at = 0;
  for (; at < std::min<int64_t>(bytes, sizeof word) && memory.can_read(address + at); ++at)
    word |= uint64_t{memory.read<uint8_t>(address + at)} << 8 * at;
  return at;
}

void copy_memory(Window& window) {
  const uint64_t number = window.record->fences;
  const auto bytes = static_cast<size_t>(std::min(window.record->bytes, kMostCopiedBytes));
  if (window.memory.base == 0 || window.memory.is_gone ||
      (number > kCopiedEpochs && !std::has_single_bit(number)) || !window.copy.grow_to(bytes)) {
    return;
  }
  MemoryReader memory;
  size_t& at = window.watch.copied;
  for (; at < bytes && memory.can_read(window.memory.base + at); ++at)
    window.copy[at] = memory.read<uint8_t>(window.memory.base + at);
}

void log_changes(const Window& window, uint32_t site) {
  size_t changes = 0;
  for_each_change(window, [&](size_t, size_t) { ++changes; });
  if (changes == 0) return;
  const size_t step = (changes + kMostChanges - 1) / kMostChanges;
  size_t number = 0;
  MpiAccessRecord change = own_use(window, Kind::kChanged, site);
  for_each_change(window, [&](size_t offset, size_t bytes) {
    change.offset = static_cast<int64_t>(offset);
    change.bytes = static_cast<int64_t>(bytes);
    if (number++ % step != 0) return;
    const size_t word = offset & ~size_t{7};
    const size_t room = std::min<size_t>(window.watch.copied - word, sizeof change.data);
    change.data_bytes =
        read_word(window.memory.base + word, static_cast<int64_t>(room), change.data);
    change.previous_data = 0;
    std::memcpy(&change.previous_data, &window.copy[word], change.data_bytes);
    log_access(change);
  });
}

}  // namespace hpcdiag::probe::mpi::windows
