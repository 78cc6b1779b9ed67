// Compares accesses with their targets' memory, and the ranks' fences with each other.
#include "analyzers/studies/misuse/windows.hpp"

#include <bit>

namespace hpcdiag::misuse {
namespace {

constexpr size_t kMostComparedVariants = 64;  // of one window's fences

bool has_byte(const Window::Memory& memory, __int128_t byte) {
  if (!memory.is_dynamic()) return byte >= 0 && byte < memory.bytes;
  return (memory.flags & format::MpiWindowRecord::kLostAttachments) != 0 ||
         std::ranges::any_of(memory.attached, [byte](const auto& region) {
           return byte >= region.first && byte - region.first < region.second;
         });
}

using Variant = std::pair<const Window::Assertions, Window::Fences>;

std::optional<Disagreement> compare(const Variant& with, const Variant& without, size_t which) {
  const uint64_t shared = std::min(with.first.fences, without.first.fences);
  const uint64_t compared = shared >= 64 ? UINT64_MAX : (uint64_t{1} << shared) - 1;
  const uint64_t differ = (with.first.early[which] ^ without.first.early[which]) & compared;
  Disagreement found{
      which, {}, with.second.ranks, without.second.ranks, with.second.asserting[which], {}, true};
  if (differ == 0) {
    const uint64_t ours = with.first.hashes[which];
    const uint64_t theirs = without.first.hashes[which];
    const bool differ_later = with.first.fences == without.first.fences && ours != 0 &&
                              theirs != 0 && ours != theirs && !found.asserting->function.empty();
    return differ_later ? std::optional(found) : std::nullopt;
  }
  const size_t number = std::countr_zero(differ);
  if ((with.first.early[which] >> number & 1) == 0) return {};  // the reverse comparison has it
  found.number = number + 1;
  if (number < std::min(with.second.first.size(), without.second.first.size())) {
    found.asserting = with.second.first[number];
    found.other = without.second.first[number];
    found.line_is_guess = false;
  }
  return found;
}

std::optional<Disagreement> first_disagreement(const Window& window) {
  std::vector<const Variant*> variants;
  for (const Variant& variant : window.fences) {
    if (variants.size() < kMostComparedVariants) variants.push_back(&variant);
  }
  std::optional<Disagreement> first;
  for (const Variant* with : variants) {
    for (const Variant* without : variants) {
      for (const size_t which : {0, 1}) {
        std::optional<Disagreement> found = compare(*with, *without, which);
        if (found &&
            (!first || found->number.value_or(UINT64_MAX) < first->number.value_or(UINT64_MAX))) {
          first = std::move(found);
        }
      }
    }
  }
  return first;
}

}  // namespace

std::vector<Overrun> find_overruns(const Windows& windows) {
  std::map<std::pair<std::string, Location>, Overrun> by_line;
  for (const auto& [identity, window] : windows.by_identity) {
    for (const auto& [key, reach] : window.reaches) {
      const auto [member, is_highest, own_unit] = key;
      const Window::Memory* target = window.memory_of(member);
      if (target == nullptr) continue;
      const __int128_t byte =
          __int128_t{reach.displacement} * target->displacement_unit + reach.offset;
      // The highest access shows what lies past the end, and the lowest what lies before the start.
      if (has_byte(*target, is_highest ? byte - 1 : byte) ||
          (!target->is_dynamic() && is_highest != (byte > 0))) {
        continue;
      }
      const Overrun overrun{
          &reach,
          target,
          static_cast<int64_t>(std::clamp<__int128_t>(byte, INT64_MIN, INT64_MAX)),
          {}};
      by_line.try_emplace({reach.call->function, reach.call->blame.site}, overrun)
          .first->second.ranks.add(reach.rank);
    }
  }
  std::vector<Overrun> overruns;
  for (auto& [line, overrun] : by_line) overruns.push_back(std::move(overrun));
  return overruns;
}

std::vector<Disagreement> find_disagreements(const Windows& windows) {
  std::vector<Disagreement> all;
  std::set<Location> lines;
  for (const auto& [identity, window] : windows.by_identity) {
    std::optional<Disagreement> found = first_disagreement(window);
    if (found && !window.is_ambiguous && lines.insert(found->asserting->blame.site).second)
      all.push_back(std::move(*found));
  }
  return all;
}

}  // namespace hpcdiag::misuse
