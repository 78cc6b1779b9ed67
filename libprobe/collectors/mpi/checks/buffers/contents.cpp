#include "libprobe/collectors/mpi/checks/buffers/contents.hpp"

#include <sys/uio.h>

#include <bit>
#include <cstring>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/hash_map.hpp"

namespace hpcdiag::probe::mpi::contents {
namespace {

constexpr int64_t kChunkBytes = 64 << 10;
constexpr int64_t kMostBytes = 64 << 20;    // of one checksum, and of a site's first ones together
constexpr int64_t kSystemCallBytes = 2048;  // as many are read in the time that one takes
constexpr uint64_t kFirstCalls = 16;
constexpr uint64_t kShareOfTime = 12;  // one part in so many

struct SiteState {
  uint64_t calls;
  int64_t bytes;
};

HashMap<SiteState> sites;
std::atomic<bool> refused{false};
std::byte* chunk = nullptr;
uint64_t first_ticks = 0;
uint64_t spent_ticks = 0;

int64_t read_some(uintptr_t address, std::byte* into, size_t bytes) {
  if (refused) return 0;
  const KeepsErrno keeps_errno;
  const iovec to{into, bytes};
  const iovec from{reinterpret_cast<void*>(address), bytes};
  const long got = syscall(SYS_process_vm_readv, thread_id(), &to, 1L, &from, 1L, 0L);
  if (got < 0 && (errno == EPERM || errno == ENOSYS)) refused = true;
  return std::max(got, 0L);
}

class Summer {
 public:
  // False if it cannot be read.
  bool add(const Blocks& part) {
    const bool is_dense = part.depth != 0 && part.repeats[0].stride - part.bytes < kSystemCallBytes;
    return add(part, part.depth, part.start, is_dense);
  }

  uint64_t sum() const {
    uint64_t sum = 0;
    for (const uint64_t lane : lanes_) sum = std::rotl(sum, 17) + lane;
    return sum;
  }

 private:
  bool add(const Blocks& part, int64_t depth, int64_t start, bool is_dense) {
    if (depth == 0) return add_block(start, start + part.bytes, start + part.bytes);
    const Repeat repeat = part.repeats[depth - 1];
    const int64_t row_end = start + repeat.stride * (repeat.count - 1) + part.bytes;
    for (int64_t at = 0; at < repeat.count && left_ > 0; ++at, start += repeat.stride) {
      const bool added = depth == 1 && is_dense ? add_block(start, start + part.bytes, row_end)
                                                : add(part, depth - 1, start, is_dense);
      if (!added) return false;
    }
    return true;
  }

  // Reads ahead as far as `wanted_end`, for the blocks that follow.
  bool add_block(int64_t start, int64_t end, int64_t wanted_end) {
    while (start < end && left_ > 0) {
      if (start < chunk_start_ || start >= chunk_end_) {
        chunk_start_ = start;
        chunk_end_ = start + read_some(start, chunk, std::min(wanted_end - start, kChunkBytes));
        if (chunk_end_ == start) return false;
        left_ -= kSystemCallBytes;
      }
      const int64_t bytes = std::min(end, chunk_end_) - start;
      mix(chunk + (start - chunk_start_), bytes);
      left_ -= std::max<int64_t>(bytes, 64);
      start += bytes;
    }
    return true;
  }

  // Each step can be undone, so a change of one word always changes the sum.
  static uint64_t step(uint64_t lane, uint64_t word) {
    return std::rotl((lane ^ word) * 0x9e3779b97f4a7c15U, 29);
  }

  void mix(const std::byte* data, size_t bytes) {
    auto [a, b, c, d] = lanes_;
    uint64_t words[4];
    for (; bytes >= sizeof words; bytes -= sizeof words, data += sizeof words) {
      std::memcpy(words, data, sizeof words);
      a = step(a, words[0]);
      b = step(b, words[1]);
      c = step(c, words[2]);
      d = step(d, words[3]);
    }
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
      words[0] = 0;
      std::memcpy(words, data + at, std::min(bytes - at, sizeof(uint64_t)));
      a = step(a, words[0]);
    }
    lanes_ = {a, b, c, d};
  }

  std::array<uint64_t, 4> lanes_{};
  int64_t chunk_start_ = 0;
  int64_t chunk_end_ = 0;
  int64_t left_ = kMostBytes;
};

}  // namespace

bool read(uintptr_t address, std::span<std::byte> into) {
  return read_some(address, into.data(), into.size()) == std::ssize(into);
}

std::optional<uint64_t> checksum(const Layout& layout) {
  if (chunk == nullptr) chunk = static_cast<std::byte*>(allocate(kChunkBytes));
  const uint64_t start = ticks();
  Summer summer;
  bool readable = chunk != nullptr && layout.is_exact();
  for (size_t at = 0; readable && at < layout.parts(); ++at) readable = summer.add(layout.part(at));
  spent_ticks += ticks_since(start);
  return readable ? std::optional(summer.sum()) : std::nullopt;
}

bool is_due(uint32_t site, const Layout& layout) {
  const uint64_t key = uint64_t{site} + 1;
  if (sites.find(key) == nullptr && !sites.insert(key, {})) return false;
  if (first_ticks == 0) first_ticks = ticks();
  SiteState& state = *sites.find(key);
  // Powers of two keep a busy site from taking all of another's turns.
  if (std::has_single_bit(++state.calls) ||
      (state.calls < kFirstCalls && state.bytes < kMostBytes)) {
    state.bytes += std::min(layout.high() - layout.low(), kMostBytes);
    return true;
  }
  return spent_ticks * kShareOfTime < ticks_since(first_ticks);
}

bool is_refused() {
  return refused;
}

void give_up() {
  refused = true;
}

}  // namespace hpcdiag::probe::mpi::contents
