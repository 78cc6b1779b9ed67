#include "analyzers/studies/hangs/history.hpp"

#include <algorithm>
#include <cmath>

#include "libprobe/format/mpi_log.hpp"
#include "libprobe/format/mpi_members.hpp"
#include "libprobe/format/stalls.hpp"

namespace hpcdiag::hangs {
namespace {

using format::Action;
using format::MpiLogRecord;
using format::MpiSiteRecord;
using format::MpiThreadRecord;
using format::OperationKind;

constexpr size_t kMostRecentCollectives = 16;

// The latest first, from the call in progress on.
std::vector<MpiLogRecord::Place> logged_calls(const Process& process,
                                              const MpiThreadRecord& thread) {
  const auto log = process.records<MpiLogRecord>(thread.log);
  std::vector<MpiLogRecord::Place> calls;
  if (log.size() != MpiLogRecord::kEntries) return calls;
  for (uint64_t back = thread.current_site == format::kNoIndex ? 1 : 0;
       back < log.size() && back <= thread.progress; ++back) {
    const MpiLogRecord::Place& call = log[(thread.progress - back) % log.size()].place;
    if (process.record<MpiSiteRecord>(call.site) != nullptr) calls.push_back(call);
  }
  return calls;
}

const format::MpiFunction& function_at(const Process& process, uint32_t site) {
  return process.function(*process.record<MpiSiteRecord>(site));
}

// Counting back from a communicator's latest collective needs all of them in one log.
bool has_collectives_in_one_log(const Process& process) {
  std::optional<uint32_t> thread;
  for (const MpiSiteRecord& site : process.records<MpiSiteRecord>()) {
    if (!format::is_numbered_collective(process.function(site))) continue;
    if (site.nested != 0 || thread.value_or(site.thread) != site.thread) return false;
    thread = site.thread;
  }
  return true;
}

void read_logged_collectives(const Process& process, CallReader& calls, Rank& rank) {
  if (!has_collectives_in_one_log(process)) return;
  for (const auto& thread : process.records<MpiThreadRecord>()) {
    for (const MpiLogRecord::Place& call : logged_calls(process, thread)) {
      const auto* on = process.record<format::MpiCommunicatorRecord>(call.communicator);
      if (on == nullptr || !rank.communicators.contains(on->identity) ||
          !format::is_numbered_collective(function_at(process, call.site))) {
        continue;
      }
      std::vector<EnteredCollective>& recent = rank.communicators.at(on->identity).recent;
      if (recent.empty() && call.site != on->collective_site) return;  // read in mid-change
      if (recent.size() >= std::min<uint64_t>(on->collectives, kMostRecentCollectives)) continue;
      recent.push_back({on->collectives - recent.size(), calls.at(call.site), call.source});
    }
  }
}

// A pending collective has no root of its own, and an older one is no longer in the log.
void reconcile(Operation& operation, Rank& rank) {
  const auto on = rank.communicators.find(operation.communicator);
  if (operation.kind != OperationKind::kCollective || on == rank.communicators.end() ||
      operation.call->traits().action == Action::kStart) {
    return;
  }
  if (const EnteredCollective* logged = on->second.entered(operation.number)) {
    if (!operation.blocking) operation.peer = logged->root;
  } else {
    on->second.recent.push_back({operation.number, operation.call,
                                 operation.blocking ? operation.peer : format::kUnknownPeer});
  }
}

OneSided read_one_sided(const Process& process, CallReader& calls) {
  OneSided result;
  std::map<uint32_t, double> largest_bytes;  // by site
  double all_bytes = 0;
  for (const auto& totals : process.records<format::MpiCallsRecord>()) {
    const auto* site = process.record<MpiSiteRecord>(totals.site);
    if (site == nullptr || site->category != format::CallCategory::kOneSided) continue;
    const Action action = process.function(*site).action;
    const auto count = static_cast<int64_t>(totals.count);
    result.open_locks += action == Action::kLock ? count : action == Action::kUnlock ? -count : 0;
    result.posts += action == Action::kExpose ? totals.count : 0;
    result.completes += action == Action::kEndAccess ? totals.count : 0;
    all_bytes += static_cast<double>(totals.bytes);
    if (totals.bytes == 0) continue;
    double& largest = largest_bytes[totals.site];
    largest = std::max(largest, std::exp2(std::min(totals.size_class, 64U)));
  }
  for (const auto& thread : process.records<MpiThreadRecord>()) {
    const std::vector<MpiLogRecord::Place> logged = logged_calls(process, thread);
    size_t transfers = 0;
    for (const MpiLogRecord::Place& call : logged) {
      const format::MpiFunction& function = function_at(process, call.site);
      if (function.target_disp != format::kAbsent) {
        ++transfers;
        result.bytes_in_flight += largest_bytes[call.site];
      }
      const bool has_returned = &call != &logged.front() || thread.current_site != call.site;
      if (function.action == Action::kLock && has_returned && !result.lock)
        result.lock = calls.at(call.site);
    }
    // So many may be the end of a longer run.
    if (2 * transfers > MpiLogRecord::kEntries) result.bytes_in_flight += all_bytes;
  }
  return result;
}

}  // namespace

void read_history(const Process& process, CallReader& calls, Rank& rank) {
  read_logged_collectives(process, calls, rank);
  for (Operation& operation : rank.posted) reconcile(operation, rank);
  for (Wait& wait : rank.waits) {
    for (Operation& operation : wait.needs) reconcile(operation, rank);
  }
  for (const auto& record : process.records<format::MpiPersistentCollectiveRecord>()) {
    const auto on = rank.communicators.find(record.communicator);
    const CallPtr init = calls.at(record.site);
    if (on != rank.communicators.end() && init)
      on->second.persistent[record.number] = {init, record.starts};
  }
  rank.one_sided = read_one_sided(process, calls);
}

}  // namespace hpcdiag::hangs
