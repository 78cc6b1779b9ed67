#include "analyzers/framework/study.hpp"
#include "analyzers/studies/misuse/windows.hpp"

namespace hpcdiag::studies {
namespace {

using format::MpiWindowRecord;
using misuse::Gap;
using misuse::SharedCall;
using misuse::Window;

constexpr size_t kMostAccesses = 1'000'000;  // about 200 MB

void keep_further(Window& window, const Window::ReachKey& key, const Window::Reach& reach) {
  const auto order = [&key](const Window::Reach& each) {
    const __int128_t byte = __int128_t{each.displacement} * std::get<2>(key) + each.offset;
    return std::pair(std::get<1>(key) ? -byte : byte, each.rank);
  };
  const auto [entry, is_new] = window.reaches.try_emplace(key, reach);
  if (!is_new && order(reach) < order(entry->second)) entry->second = reach;
}

void add_fences(Window& window, const Window::Assertions& assertions, const Window::Fences& added) {
  Window::Fences& known = window.fences[assertions];
  RankSet ranks = known.ranks;
  if (ranks.empty() || added.ranks.ranges().front().first < ranks.ranges().front().first)
    known = added;
  ranks.merge(added.ranks);
  known.ranks = std::move(ranks);
}

void add_member(Window& window, int member, const Window::Memory& memory) {
  if (!window.members.try_emplace(member, memory).second) window.is_ambiguous = true;
}

class WindowStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    std::map<uint32_t, SharedCall> known;
    const auto call = [&](uint32_t site) {
      SharedCall& found = known[site];
      if (!found) found = shared(misuse::call_at(process, symbols, site));
      return found;
    };
    for (const auto& record : process.records<MpiWindowRecord>())
      add_window(process.rank(), record, call);
    for (const auto& record : process.records<format::MpiReachRecord>()) {
      const auto* own = process.record<MpiWindowRecord>(record.window);
      if (own == nullptr || own->identity == 0) continue;
      for (const bool is_highest : {false, true}) {
        const format::WindowReach& reach = is_highest ? record.highest : record.lowest;
        if (reach.site == format::kNoIndex) continue;
        keep_further(all_.by_identity[own->identity],
                     {reach.target, is_highest, own->displacement_unit},
                     {reach.displacement, reach.offset, process.rank(), call(reach.site)});
      }
    }
    add_attachments(process);
    if (process.lost(format::Evidence::kCalls) != 0 || process.damaged()) all_.lost_calls = true;
    const auto accesses = process.records<format::MpiAccessRecord>();
    if (accesses.size() >= format::MpiAccessRecord::kMost)
      lose_access(process.rank(), *call(accesses.back().site));
    uint32_t index = 0;
    for (const auto& record : accesses) {
      if (record.window == 0) continue;
      add_access({record.window, record.epoch, record.number, process.rank(), index++, record,
                  call(record.site)});
    }
  }

  void merge(const WindowStudy& other) {
    for (const auto& [identity, theirs] : other.all_.by_identity) {
      Window& window = all_.by_identity[identity];
      window.is_ambiguous = window.is_ambiguous || theirs.is_ambiguous;
      for (const auto& [member, memory] : theirs.members) add_member(window, member, memory);
      for (const auto& [key, reach] : theirs.reaches) keep_further(window, key, reach);
      for (const auto& [assertions, fences] : theirs.fences) add_fences(window, assertions, fences);
    }
    for (const misuse::Access& access : other.all_.accesses) add_access(access);
    for (const auto& [opener, open] : other.all_.left_open) add_open(opener, open);
    all_.lost_accesses = all_.lost_accesses || other.all_.lost_accesses;
    all_.lost_calls = all_.lost_calls || other.all_.lost_calls;
    for (const auto& [kind, gap] : other.all_.gaps) add_gap(kind, gap);
    has_windows_ = has_windows_ || other.has_windows_;
  }

  OrMissing<misuse::Windows> finish() {
    if (!has_windows_) return Missing{.not_applicable = "the job made no window"};
    return std::move(all_);
  }

 private:
  SharedCall shared(const misuse::Call& call) {
    SharedCall& known = calls_[call];
    if (!known) known = std::make_shared<const misuse::Call>(call);
    return known;
  }

  void add_window(int rank, const MpiWindowRecord& record, const auto& call) {
    has_windows_ = true;
    RankSet alone;
    alone.add(rank);
    if (record.lost_site != format::kNoIndex)
      add_gap(Gap::Kind::kBounds, {alone, *call(record.lost_site)});
    if (record.identity == 0) return;
    if ((record.flags & MpiWindowRecord::kLostAttachments) != 0)
      add_gap(Gap::Kind::kAttachments, {alone, *call(record.site)});
    if ((record.flags & MpiWindowRecord::kLostAccesses) != 0)
      add_gap(Gap::Kind::kConflicts, {alone, *call(record.site)});
    if (record.left_open_site != format::kNoIndex)
      add_open(*call(record.left_open_site), {alone, *call(record.finalize_site)});
    Window& window = all_.by_identity[record.identity];
    add_member(window, record.rank,
               {rank, record.bytes, record.displacement_unit, record.flags, call(record.site), {}});
    if (record.fences == 0) return;
    Window::Fences fences{alone, {}, {}};
    Window::Assertions assertions{record.fences};
    for (size_t at = 0; at < std::min<uint64_t>(record.fences, record.fence_sites.size()); ++at)
      fences.first.push_back(call(record.fence_sites[at]));
    for (size_t which = 0; which < record.assertions.size(); ++which) {
      assertions.early[which] = record.assertions[which].early;
      // After a kill, the hash may be a fence ahead of the count.
      if ((record.flags & MpiWindowRecord::kFreed) != 0)
        assertions.hashes[which] = record.assertions[which].hash | 2;
      fences.asserting[which] = call(record.asserting_sites[which]);
    }
    add_fences(window, assertions, fences);
  }

  void add_attachments(const Process& process) {
    const auto attachments = process.records<format::MpiAttachmentRecord>();
    for (const auto& own : process.records<MpiWindowRecord>()) {
      if (own.identity == 0 || (own.flags & MpiWindowRecord::kDynamic) == 0) continue;
      Window::Memory& memory = all_.by_identity[own.identity].members[own.rank];
      for (const auto& record : attachments) {
        if (record.window == own.identity)
          memory.attached.emplace_back(record.address, record.bytes);
      }
    }
  }

  void add_open(const misuse::Call& opener, const misuse::OpenAtFinalize& open) {
    misuse::OpenAtFinalize& known = all_.left_open.try_emplace(opener, open).first->second;
    known.ranks.merge(open.ranks);
    known.finalize = std::min(known.finalize, open.finalize);
  }

  void add_access(const misuse::Access& access) {
    all_.accesses.insert(access);
    if (all_.accesses.size() <= kMostAccesses) return;
    const auto last = std::prev(all_.accesses.end());
    lose_access(last->rank, *last->call);
    all_.accesses.erase(last);
  }

  void lose_access(int rank, const misuse::Call& example) {
    all_.lost_accesses = true;
    Gap gap{{}, example};
    gap.ranks.add(rank);
    add_gap(Gap::Kind::kConflicts, gap);
  }

  void add_gap(Gap::Kind kind, const Gap& gap) {
    if (gap.example.in_library) return;
    Gap& known = all_.gaps.try_emplace(kind, gap).first->second;
    known.ranks.merge(gap.ranks);
    known.example = std::min(known.example, gap.example);
  }

  misuse::Windows all_;
  bool has_windows_ = false;
  std::map<misuse::Call, SharedCall> calls_;
  HPCDIAG_FIELDS(all_, has_windows_, calls_)
};

}  // namespace

Study window_study() {
  return define_study<&WindowStudy::finish>();
}

}  // namespace hpcdiag::studies
