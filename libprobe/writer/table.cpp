#include "libprobe/writer/table.hpp"

#include <algorithm>

#include "libprobe/base/statics.hpp"
#include "libprobe/base/storage.hpp"
#include "libprobe/writer/process_record.hpp"
#include "libprobe/writer/record_file.hpp"

namespace hpcdiag::probe {

bool UntypedTable::make_room(size_t bytes) {
  if (newest_ != nullptr) {
    const format::SectionHeader& section = *newest_->section;
    if (sizeof section + size_t{section.count} * record_size_ + bytes <= section.length)
      return true;
  }
  // Sections grow with their table, so that little of the file is headers or unused room.
  const size_t usual =
      count_ == 0 ? 192 : std::clamp<size_t>(size_t{count_} * record_size_ / 16, 1024, 32768);
  const size_t room = std::max(bytes, usual / record_size_ * record_size_);
  format::SectionHeader* section = record_file::add_section(kind_, version_, record_size_, room);
  auto* chunk = section == nullptr ? nullptr : create<Chunk>();
  if (chunk == nullptr) return false;
  *chunk = {section, newest_, count_};
  publish(newest_, chunk);
  return true;
}

UntypedTable::Stored UntypedTable::append(const void* records, uint32_t count,
                                          format::Evidence evidence) {
  if (has_parents_statics()) return {nullptr, format::kNoIndex};
  const Locked locked(record_file::lock());
  const size_t bytes = size_t{count} * record_size_;
  if (!make_room(bytes)) {
    lose(evidence);
    return {nullptr, format::kNoIndex};
  }
  format::SectionHeader* section = newest_->section;
  auto* first = reinterpret_cast<std::byte*>(section + 1) + size_t{section->count} * record_size_;
  std::memcpy(first, records, bytes);
  publish(section->count, section->count + count);
  count_ += count;
  return {first, count_ - count};
}

format::Span store_text(std::string_view text) {
  return Table<format::TextRecord>::append_all(
      {reinterpret_cast<const format::TextRecord*>(text.data()), text.size()},
      format::Evidence::kStacks);
}

}  // namespace hpcdiag::probe
