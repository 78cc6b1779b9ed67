#include "analyzers/studies/ending/last_calls.hpp"

#include <fmt/core.h>

#include "analyzers/model/wording.hpp"
#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_log.hpp"

namespace hpcdiag::ending {
namespace {

using format::kAbsent;
using format::MpiLogRecord;

constexpr size_t kMostCalls = 3;

std::string peer_text(std::string_view direction, int32_t peer, int32_t tag, bool has_tag) {
  if (peer < 0 && peer != format::kAnyPeer) return "";
  std::string text = peer < 0 ? fmt::format(" {} any rank", direction)
                              : fmt::format(" {} rank {}", direction, peer);
  if (has_tag && tag >= 0) text += fmt::format(" (tag {})", tag);
  return text;
}

std::string call_text(const misuse::Call& call, const MpiLogRecord& entry) {
  const format::MpiFunction& function = call.traits();
  std::string text = call.function;
  if (function.request != kAbsent && function.n != kAbsent) {
    text += " of " + plural(entry.requests, "request");
  } else if (entry.count > 0 && (function.send || function.receive)) {
    text += " of " + plural(entry.count, "element");
  }
  if (function.dest != kAbsent)
    text += peer_text("to", entry.place.dest, entry.tag, function.tag != kAbsent);
  if (function.source != kAbsent)
    text += peer_text("from", entry.place.source, entry.receive_tag, function.recvtag != kAbsent);
  if (function.root != kAbsent) text += peer_text("rooted at", entry.place.source, 0, false);
  return text;
}

const format::MpiThreadRecord* latest_thread(const Process& process) {
  const auto threads = process.records<format::MpiThreadRecord>();
  const auto latest = std::ranges::max_element(threads, {}, [](const auto& thread) {
    return std::pair(thread.progress != 0, std::max(thread.entered_ticks, thread.left_ticks));
  });
  return latest == threads.end() ? nullptr : &*latest;
}

}  // namespace

std::vector<RecentCall> last_calls(const Process& process, Symbols& symbols,
                                   const format::EndingRecord* failure, Callers callers) {
  const auto* own =
      failure != nullptr ? process.record<format::MpiThreadRecord>(failure->mpi_thread) : nullptr;
  // A thread that only aborts has no history of its own.
  if (own != nullptr && own->progress == 0 && failure->kind == format::EndingKind::kMpiAbort)
    own = nullptr;
  const format::MpiThreadRecord* thread = own != nullptr ? own : latest_thread(process);
  if (thread == nullptr) return {};
  const auto log = process.records<MpiLogRecord>(thread->log);
  if (log.size() != MpiLogRecord::kEntries) return {};
  const uint64_t end = own != nullptr ? failure->mpi_progress : thread->progress;
  const uint32_t current = own != nullptr ? failure->mpi_site : thread->current_site;

  std::vector<RecentCall> calls;
  const auto add = [&](const MpiLogRecord& entry, std::string_view suffix) {
    const misuse::Call call = misuse::call_at(process, symbols, entry.place.site);
    if (call.function.empty() || call.traits().action == format::Action::kAbort) return;
    if (callers == Callers::kScript && !call.blame.site.library.empty()) return;
    RecentCall recent{call_text(call, entry).append(suffix), call.blame.site};
    if (calls.empty() || calls.front().text != recent.text || calls.front().site != recent.site)
      calls.insert(calls.begin(), std::move(recent));
  };
  if (current != format::kNoIndex && log[end % log.size()].place.site == current)
    add(log[end % log.size()], ", unfinished,");
  // Calls that a handler made afterwards have overwritten the oldest entries.
  for (uint64_t number = end;
       number-- > 0 && thread->progress - number < log.size() && calls.size() < kMostCalls;) {
    add(log[number % log.size()], "");
  }
  return calls;
}

}  // namespace hpcdiag::ending
