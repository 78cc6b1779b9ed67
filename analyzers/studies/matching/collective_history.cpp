#include "analyzers/studies/matching/collective_history.hpp"

#include <algorithm>

namespace hpcdiag::collectives {
namespace {

using format::MpiCollectiveLogRecord;
using format::MpiCollectiveSetRecord;
using format::MpiCollectiveSlotRecord;
using format::MpiCommunicatorRecord;
using format::PositionSums;

constexpr int kThreadMultiple = 3;
constexpr size_t kMostCallers = 4;

const format::MpiFunction& function_at(const Process& process, uint32_t site) {
  const auto* record = process.record<format::MpiSiteRecord>(site);
  return record != nullptr ? process.function(*record) : format::mpi_function("");
}

// Null if the log is not that of a communicator whose members are compared.
const MpiCommunicatorRecord* communicator_of(const Process& process,
                                             const MpiCollectiveLogRecord& log) {
  const auto* record = process.record<MpiCommunicatorRecord>(log.communicator);
  const auto* set = process.record<MpiCollectiveSetRecord>(log.set);
  const bool is_compared = set != nullptr && (set->key % 2 != 0 || set->key == set->kOverflow);
  return is_compared && record != nullptr && log.identity != 0 && record->identity == log.identity
             ? record
             : nullptr;
}

std::vector<Blame> callers_of(const Process& process, Symbols& symbols, const Calls& calls) {
  std::vector<Blame> callers;
  const auto* site = process.record<format::MpiSiteRecord>(calls.record.site);
  if (site == nullptr) return callers;
  for (size_t depth = blamed_depth(calls.call.blame); callers.size() < kMostCallers;) {
    Blame caller = symbols.blame(process, calls.record.stack, site->caller, depth + 1);
    if (blamed_depth(caller) <= depth || caller.in_middleware || caller.site.line == 0) break;
    depth = blamed_depth(caller);
    callers.push_back(std::move(caller));
  }
  return callers;
}

}  // namespace

std::string communicator_name(const Process& process, Symbols& symbols,
                              const format::MpiCollectiveCallsRecord& calls) {
  if (calls.first_identity == MpiCommunicatorRecord::kWorld) return "MPI_COMM_WORLD";
  return misuse::communicator_made_at(process, symbols, calls.creation_site);
}

History::History(const Process& process) : rank(process.rank()) {
  read_state(process);
  for (const auto& record : process.records<format::MpiCollectiveCallsRecord>()) {
    Calls& calls = all_calls.emplace_back(Calls{record, &function_at(process, record.site), {}});
    if (const auto* found = process.record<format::MpiSignatureRecord>(record.arguments.signature))
      calls.signature = *found;
    const auto* site = process.record<format::MpiSiteRecord>(record.site);
    calls.from_callback = site != nullptr && site->nested != 0;
  }
  read_sets(process);
}

void History::read_state(const Process& process) {
  const auto threads = process.records<format::MpiThreadRecord>();
  has_one_thread = process.mpi()->thread_level < kThreadMultiple || threads.size() == 1;
  finalizes = finalized = process.mpi_state() == format::MpiState::kFinalized;
  const bool has_sessions = std::ranges::any_of(
      process.records<format::MpiSiteRecord>(), [&](const format::MpiSiteRecord& site) {
        return !finalized && process.function(site).action == format::Action::kSessionInit;
      });
  for (const format::MpiThreadRecord& thread : threads) {
    if (function_at(process, thread.current_site).action == format::Action::kFinalize)
      finalizes = finalizes || !has_sessions;
    read_waits(process, thread);
  }
}

void History::read_waits(const Process& process, const format::MpiThreadRecord& thread) {
  const format::MpiFunction& function = function_at(process, thread.current_site);
  if (!function.nonlocal) return;
  const auto* on = process.record<MpiCommunicatorRecord>(thread.communicator);
  if (on != nullptr && on->collective_site == thread.current_site)
    awaited.emplace(on->identity, on->collectives);
  if (function.action != format::Action::kComplete || function.needs_any_request()) return;
  const auto requests =
      std::span(thread.awaited).first(std::min(thread.awaited_count, thread.kMaxAwaited));
  for (const auto& table : process.records<format::MpiPendingRecord>()) {
    for (const format::MpiOperation& slot : table.slots) {
      on = process.record<MpiCommunicatorRecord>(slot.communicator);
      if (on == nullptr || slot.request == 0 || slot.kind != format::OperationKind::kCollective ||
          std::ranges::find(requests, slot.request) == requests.end()) {
        continue;
      }
      const uint32_t later =
          static_cast<uint32_t>(on->collectives) - static_cast<uint32_t>(slot.tag);
      awaited.emplace(on->identity, on->collectives - later);
    }
  }
}

void History::read_sets(const Process& process) {
  std::map<uint64_t, PositionSums> uncounted;
  for (const auto& record : process.records<MpiCollectiveSetRecord>()) {
    if (record.key % 2 == 0 && record.key != record.kOverflow) continue;
    CommunicatorSet& set = sets[record.key];
    set.communicators += record.communicators;
    set.identities += record.identities;
    set.group = record.group;
    uncounted[record.key] += record.freed;
  }
  for (const auto& log : process.records<MpiCollectiveLogRecord>()) {
    const MpiCommunicatorRecord* record = communicator_of(process, log);
    if (record == nullptr) continue;
    const uint64_t key = process.record<MpiCollectiveSetRecord>(log.set)->key;
    communicators[log.identity] = {key, record->collectives, log.freed != 0,
                                   record->remote_size != 0, ""};
    if (log.freed == 0) uncounted[key] += PositionSums::of_first(log.identity, record->collectives);
  }
  for (const Calls& calls : all_calls) {
    const auto* record = process.record<MpiCollectiveSetRecord>(calls.record.set);
    if (record == nullptr || !sets.contains(record->key)) continue;
    CommunicatorSet& set = sets[record->key];
    set.calls.push_back(&calls);
    const format::CollectiveArguments& arguments = calls.record.arguments;
    if ((arguments.flags & (arguments.kUnknownAmount | arguments.kPairwise)) ==
        arguments.kUnknownAmount) {
      set.has_unknown_amounts = true;
    }
    uncounted[record->key] -= calls.record.positions;
  }
  for (auto& [key, set] : sets)
    set.is_whole = key != MpiCollectiveSetRecord::kOverflow && uncounted[key] == PositionSums{};
}

void History::read_slots(const Process& process, const MpiCollectiveLogRecord& log) {
  const auto slots = process.records<MpiCollectiveSlotRecord>(log.slots);
  const uint64_t collectives = communicators.at(log.identity).collectives;
  for (uint64_t back = 0; back < slots.size() && back < collectives; ++back) {
    const uint64_t number = collectives - back;
    const MpiCollectiveSlotRecord& slot = slots[number % slots.size()];
    const uint64_t shifted = slot.call - format::position_of(log.identity, number);
    const uint64_t index = shifted >> slot.kIndexShift;
    if (index << slot.kIndexShift != shifted || index >= all_calls.size()) continue;
    Entered entered{&all_calls[index], all_calls[index].record.arguments};
    if (entered.calls->record.varies != 0) entered.arguments.unpack_values(slot.values);
    known_calls.emplace(CallId(log.identity, number), entered);
  }
}

void History::describe(const Process& process, Symbols& symbols) {
  for (const auto& [key, set] : sets) {
    for (const Calls* each : set.calls) {
      Calls& calls = all_calls[each - all_calls.data()];
      const auto& record = calls.record;
      calls.call = misuse::call_at(process, symbols, record.site, record.stack);
      calls.callers = callers_of(process, symbols, calls);
      calls.communicator = communicator_name(process, symbols, record);
      known_calls[{record.first_identity, record.first_number}] = {&calls, record.arguments};
    }
  }
  for (const auto& log : process.records<MpiCollectiveLogRecord>()) {
    if (communicator_of(process, log) == nullptr) continue;
    communicators.at(log.identity).name =
        misuse::communicator_text(process, symbols, log.communicator);
    read_slots(process, log);
  }
  for (const auto& record : process.records<format::MpiCollectiveCheckpointRecord>()) {
    if (record.number != 0 && record.check == format::check_word(record))
      checkpoints[{record.identity, record.number}] = record.hashes;
  }
}

const Entered* History::find(CallId id) const {
  const auto found = known_calls.find(id);
  return found == known_calls.end() ? nullptr : &found->second;
}

Side History::side(const Calls& calls) const {
  Side side;
  side.rank = rank;
  side.call = calls.call;
  side.callers = calls.callers;
  side.times = calls.record.positions.plain;
  side.stack_is_exact = side.times == 1;
  side.communicator = calls.communicator;
  side.arguments = calls.record.arguments;
  side.has_values = calls.record.varies == 0;
  side.signature = calls.signature;
  return side;
}

Side History::side(CallId id, const Entered& entered) const {
  Side found = side(*entered.calls);
  const auto& record = entered.calls->record;
  found.stack_is_exact = id == CallId(record.first_identity, record.first_number);
  found.arguments = entered.arguments;
  found.has_values = true;
  return found;
}

}  // namespace hpcdiag::collectives
