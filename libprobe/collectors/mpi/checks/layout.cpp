#include "libprobe/collectors/mpi/checks/layout.hpp"

#include "libprobe/base/per_thread.hpp"
#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using query::Combiner;

constexpr size_t kMostParts = 1024;         // of one datatype
constexpr size_t kMostStoredParts = 32768;  // of all that have several: 3 MB
constexpr size_t kMostNesting = 8;

// Takes a datatype apart, through MPI_Type_get_contents.
class Decoder {
 public:
  // Sorted by start, and valid until the next call. Empty if the datatype is too intricate.
  std::span<const Blocks> decode(Handle type, int64_t bytes) {
    size_ = 0;
    members_ = {};
    structs_met_ = 0;
    if (!add(type, 0)) return {};
    const std::span parts(parts_.begin(), size_);
    std::ranges::sort(parts, {}, &Blocks::start);
    for (const Blocks& part : parts) {
      uint64_t covered = part.bytes;
      for (const Repeat& repeat : part.repeats) covered *= repeat.count;
      bytes -= static_cast<int64_t>(covered);
    }
    return bytes == 0 ? parts : std::span<Blocks>();
  }

  const Members& members() const { return members_; }

 private:
  bool push(const Blocks& part) {
    if (size_ == kMostParts || !parts_.grow_to(size_ + 1)) return false;
    parts_[size_++] = part;
    return true;
  }

  // Joins a plain block to the one before it, if that is from `first` on and the two form a row.
  bool push_or_join(const Blocks& part, size_t first) {
    if (size_ == first || part.depth != 0) return push(part);
    Blocks& last = parts_[size_ - 1];
    Repeat& row = last.repeats[0];
    if (last.depth == 0 && last.end() == part.start) {
      last.bytes += part.bytes;
    } else if (last.depth == 0 && last.bytes == part.bytes) {
      return last.repeat({part.start - last.start, 2});
    } else if (last.depth == 1 && last.bytes == part.bytes &&
               part.start == last.start + row.stride * row.count) {
      ++row.count;
    } else {
      return push(part);
    }
    return true;
  }

  bool repeat_from(size_t first, Repeat repeat, int64_t shift = 0) {
    if (repeat.count <= 0) size_ = first;
    for (size_t at = first; at < size_; ++at) {
      parts_[at].start += shift;
      if (!parts_[at].repeat(repeat)) return false;
    }
    return true;
  }

  // The last member of a pair, such as MPI_SHORT_INT, may follow a gap.
  bool add_predefined(Handle type) {
    const auto bytes = static_cast<int64_t>(query::type_bytes(type));
    if (bytes == 0) return true;
    const int64_t spanned = query::extents(type).true_extent;
    constexpr int64_t kInt = sizeof(int);
    if (spanned == bytes) return push({0, bytes});
    return bytes > kInt && push({0, bytes - kInt}) && push({spanned - kInt, kInt});
  }

  bool add(Handle type, size_t nesting) {
    if (!query::envelope(type).derived) return add_predefined(type);
    if (nesting == kMostNesting) return false;
    query::Contents& contents = contents_[nesting];
    if (!contents.read(type)) return false;
    const bool added = add_derived(contents, nesting + 1);
    contents.free_types();
    return added;
  }

  bool add_derived(const query::Contents& contents, size_t nesting) {
    const size_t first = size_;
    const Combiner combiner = contents.combiner();
    if (combiner == Combiner::kStruct || combiner == Combiner::kHvector ||
        combiner == Combiner::kHindexed || combiner == Combiner::kHindexedBlock) {
      members_.has_addresses = true;
    }
    if (combiner == Combiner::kStruct) return add_struct(contents, nesting);
    if (contents.types() != 1 || !add(contents.type(0), nesting)) return false;
    const int64_t extent = query::extents(contents.type(0)).extent;
    switch (combiner) {
      case Combiner::kDup:
      case Combiner::kResized:
        return true;
      case Combiner::kContiguous:
        return repeat_from(first, {extent, contents[0]});
      case Combiner::kVector:
      case Combiner::kHvector:
        return repeat_from(first, {extent, contents[1]}) &&
               repeat_from(first, {contents[2] * (combiner == Combiner::kVector ? extent : 1),
                                   contents[0]});
      case Combiner::kIndexed:
      case Combiner::kHindexed:
      case Combiner::kIndexedBlock:
      case Combiner::kHindexedBlock:
        return place_indexed(contents, first, extent);
      case Combiner::kSubarray:
        return place_subarray(contents, first, extent);
      default:
        return false;
    }
  }

  bool add_struct(const query::Contents& contents, size_t nesting) {
    const int64_t count = contents[0];
    const size_t own_first = size_;
    const bool is_outermost = structs_met_++ == 0;
    for (int64_t member = 0; member < std::min(count, contents.types()); ++member) {
      const size_t first = size_;
      const Handle type = contents.type(member);
      if (!add(type, nesting) ||
          !repeat_from(first, {query::extents(type).extent, contents[1 + member]},
                       contents[1 + count + member])) {
        return false;
      }
      if (is_outermost) list_member(type, contents[1 + member], contents[1 + count + member]);
    }
    if (!is_outermost || size_ == own_first) return true;
    const int64_t start =
        std::ranges::min(std::span(&parts_[own_first], size_ - own_first), {}, &Blocks::start)
            .start;
    for (size_t at = 0; at < members_.count; ++at) members_.first[at].offset -= start;
    return true;
  }

  void list_member(Handle handle, int64_t count, int64_t offset) {
    if (count <= 0 || count > UINT32_MAX || members_.count == members_.first.size()) return;
    const Datatype type = datatypes::find(handle);
    if (type.state != Datatype::State::kPredefined) return;
    members_.first[members_.count++] = {
        offset, {static_cast<uint32_t>(count), type.named, static_cast<uint16_t>(type.bytes)}};
  }

  // Replaces the old type's parts, which begin at `first`, by a copy for each block.
  bool place_indexed(const query::Contents& contents, size_t first, int64_t extent) {
    const Combiner combiner = contents.combiner();
    const bool one_length =
        combiner == Combiner::kIndexedBlock || combiner == Combiner::kHindexedBlock;
    const bool in_bytes = combiner == Combiner::kHindexed || combiner == Combiner::kHindexedBlock;
    const int64_t count = contents[0];
    const size_t copies = size_;
    for (int64_t block = 0; block < count; ++block) {
      const int64_t length = contents[one_length ? 1 : 1 + block];
      const int64_t shift = contents[(one_length ? 2 : 1 + count) + block];
      for (size_t at = first; at < copies && length > 0; ++at) {
        Blocks part = parts_[at];
        part.start += in_bytes ? shift : shift * extent;
        if (!part.repeat({extent, length}) || !push_or_join(part, copies)) return false;
      }
    }
    std::copy(parts_.begin() + copies, parts_.begin() + size_, parts_.begin() + first);
    size_ -= copies - first;
    return true;
  }

  bool place_subarray(const query::Contents& contents, size_t first, int64_t stride) {
    const int64_t dimensions = contents[0];
    // With large counts, the order comes before them. MPI_ORDER_FORTRAN is odd in both ABIs.
    const int64_t sizes = contents.has_large_counts() ? 2 : 1;
    const bool fortran = contents[contents.has_large_counts() ? 1 : 1 + 3 * dimensions] % 2 != 0;
    for (int64_t step = 0; step < dimensions; ++step) {
      const int64_t at = sizes + (fortran ? step : dimensions - 1 - step);
      if (!repeat_from(first, {stride, contents[at + dimensions]},
                       stride * contents[at + 2 * dimensions])) {
        return false;
      }
      stride *= contents[at];
    }
    return true;
  }

  std::array<query::Contents, kMostNesting> contents_;
  Array<Blocks> parts_;
  size_t size_ = 0;
  Members members_;
  size_t structs_met_ = 0;
};

// One element of the datatype that a handle stood for at `serial`.
struct Element {
  std::span<const Blocks> parts() const {
    return several.empty() ? std::span(&one, size) : several;
  }

  uint64_t serial;
  size_t size;  // 0 if it is too intricate
  Blocks one;
  std::span<const Blocks> several;
};

SpinLock lock{LockLevel::kTable};
HashMap<Element> by_handle;
HashMap<std::span<const Blocks>> by_content;
size_t stored_parts = 0;

// Jobs make and free the same datatypes in every step, and a pending buffer outlives its datatype.
std::span<const Blocks> store_once(std::span<const Blocks> parts) {
  uint64_t key = 1;
  for (const Blocks& part : parts) {
    key = combine(combine(key, part.start), part.bytes);
    for (const Repeat& repeat : part.repeats)
      key = combine(combine(key, repeat.stride), repeat.count);
  }
  if (const auto* known = by_content.find(key))
    return std::ranges::equal(*known, parts) ? *known : std::span<const Blocks>();
  if (stored_parts + parts.size() > kMostStoredParts) return {};
  auto* copy = static_cast<Blocks*>(allocate(parts.size_bytes()));
  if (copy == nullptr) return {};
  std::ranges::copy(parts, copy);
  stored_parts += parts.size();
  by_content.insert(key, {copy, parts.size()});
  return {copy, parts.size()};
}

Element element_of(Handle handle, const Datatype& type) {
  {
    const LockedInCall locked(lock);
    const Element* known = by_handle.find(handle);
    if (known != nullptr && known->serial == type.serial) return *known;
  }
  const InsideProbe inside;
  Decoder* decoder = PerThread<Decoder>::get();
  const auto parts =
      decoder == nullptr ? std::span<const Blocks>() : decoder->decode(handle, type.bytes);
  const LockedInCall locked(lock);
  Element element{type.serial, parts.size() == 1, parts.empty() ? Blocks{} : parts[0], {}};
  if (parts.size() > 1) element.several = store_once(parts);
  if (Element* known = by_handle.find(handle)) {
    *known = element;
  } else {
    by_handle.insert(handle, element);
  }
  return element;
}

}  // namespace

Layout layout_of(Handle handle, int64_t count, uint64_t address) {
  const Datatype type = datatypes::find(handle);
  if (!type.exists() || count <= 0 || type.bytes <= 0) return {};
  if (type.state == Datatype::State::kPredefined && type.bytes == type.extent) {
    int64_t bytes = 0;
    return __builtin_mul_overflow(count, type.bytes, &bytes) ? Layout()
                                                             : Layout::contiguous(address, bytes);
  }
  const Element element = element_of(handle, type);
  if (!element.parts().empty()) return {element.parts(), {type.extent, count}, address};
  const Blocks spanned{type.true_lower_bound, type.true_extent};
  const Layout bounds({&spanned, 1}, {type.extent, count}, address);
  return Layout::inexact(bounds.low(), bounds.high());
}

Members members_of(Handle handle) {
  const Datatype type = datatypes::find(handle);
  if (type.state == Datatype::State::kPredefined) return {};
  const InsideProbe inside;
  Decoder* decoder = type.exists() ? PerThread<Decoder>::get() : nullptr;
  if (decoder == nullptr || decoder->decode(handle, type.bytes).empty()) return {{}, 0, true};
  return decoder->members();
}

}  // namespace hpcdiag::probe::mpi
