#include "analyzers/studies/hangs/rank_reader.hpp"

#include <algorithm>

#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/history.hpp"
#include "libprobe/format/mpi_members.hpp"
#include "libprobe/format/stalls.hpp"

namespace hpcdiag::hangs {
namespace {

using format::MpiState;
using format::MpiThreadRecord;
using format::OperationKind;

constexpr double kRecentPollS = 0.025;

// Whether its requests have a slot among the pending operations: messages and collectives do.
bool has_pending_slot(const format::MpiFunction& function) {
  return function.dest != format::kAbsent || function.source != format::kAbsent ||
         format::is_numbered_collective(function) || function.action == format::Action::kStart;
}

class RankReader {
 public:
  RankReader(const Process& process, CallReader& calls) : process_(process), calls_(calls) {}

  Rank read() {
    const MpiState state = process_.mpi_state();
    if (process_.sealed()) rank_.life = Rank::Life::kExited;
    if (state == MpiState::kAborted) rank_.life = Rank::Life::kAborted;
    if (process_.mpi()->checks == format::MpiChecks::kVerify) rank_.sends = Rank::Sends::kVerified;
    if (process_.mpi()->unbuffered != 0) rank_.sends = Rank::Sends::kUnbuffered;
    rank_.runs_python = file_name(process_.text(process_.info().program)).starts_with("python");
    rank_.started = unix_seconds(process_, process_.info().start_ns);
    rank_.last_seen = unix_seconds(process_, process_.info().last_ns);
    for (const auto& thread : process_.records<MpiThreadRecord>()) {
      rank_.progress += thread.progress;
    }
    read_communicators();
    read_live_objects(read_pending());
    read_flows();
    if (!read_stall()) read_threads();
    read_history(process_, calls_, rank_);
    rank_.work = read_work(process_, calls_);
    if (rank_.stalled_s > 0) rank_.work.quiet_s = rank_.stalled_s;
    const std::vector<Sample> resident = process_.series(format::kResidentBytes);
    if (!resident.empty()) rank_.resident_bytes = static_cast<double>(resident.back().value);
    return std::move(rank_);
  }

 private:
  CallPtr call_at(uint32_t site) { return calls_.at(site); }

  const format::MpiCommunicatorRecord& communicator(uint32_t index) const {
    static constexpr format::MpiCommunicatorRecord kNone{
        kUnknownCommunicator, 0, format::kNoIndex, format::kNoIndex, 0, 0, 0, 0, 0, 0};
    const auto* record = process_.record<format::MpiCommunicatorRecord>(index);
    return record != nullptr ? *record : kNone;
  }

  void read_communicators() {
    for (const auto& record : process_.records<format::MpiCommunicatorRecord>()) {
      if (record.identity == kUnknownCommunicator) continue;
      rank_.communicators[record.identity] = {
          record.collectives, call_at(record.collective_site), record.group,
          int64_t{record.size} + record.remote_size, record.remote_size != 0};
    }
    for (const auto& calls : process_.records<format::MpiCallsRecord>()) {
      const auto* site = process_.record<format::MpiSiteRecord>(calls.site);
      if (site == nullptr || calls.group == 0) continue;
      rank_.finished_collectives[{calls.group, std::string(process_.text(site->function))}] +=
          calls.count;
    }
  }

  // Returns the number of requests that the tables show.
  uint64_t read_pending() {
    const uint64_t listed_at = process_.mpi()->requests_listed_at;
    const bool out_of_date = listed_at != 0 && listed_at != rank_.progress + 1;
    evicted_ = out_of_date;
    for (const auto& table : process_.records<format::MpiPendingRecord>()) {
      if (out_of_date && table.by_sampler != 0) continue;
      evicted_ = evicted_ || table.evicted != 0;
      for (const format::MpiOperation& slot : table.slots) {
        const CallPtr call = slot.request == 0 ? nullptr : call_at(slot.site);
        if (!call || slot.kind > OperationKind::kCollective) continue;
        const auto& on = communicator(slot.communicator);
        const uint32_t later_collectives =
            static_cast<uint32_t>(on.collectives) - static_cast<uint32_t>(slot.tag);
        by_request_.emplace(slot.request,
                            Operation{slot.kind, call, on.identity, slot.peer, slot.tag,
                                      on.collectives - later_collectives,
                                      slot.bytes == UINT32_MAX ? kUnknownBytes : slot.bytes});
      }
    }
    uint64_t requests = 0;
    for (auto each = by_request_.begin(); each != by_request_.end();) {
      const auto& [request, operation] = *each;
      const bool exchanges =
          operation.call->traits().sends_message() && operation.call->traits().receives_message();
      // One half of an MPI_Isendrecv does not say what the request waits for.
      const bool lacks_half = exchanges && by_request_.count(request) < 2;
      evicted_ = evicted_ || lacks_half;
      if (!lacks_half && (!exchanges || operation.kind == OperationKind::kSend)) ++requests;
      each = lacks_half ? by_request_.erase(each) : std::next(each);
    }
    std::erase_if(by_request_, [](const auto& entry) {
      return entry.second.kind != OperationKind::kCollective &&
             entry.second.peer == format::kNoPeer;
    });
    for (const auto& [request, operation] : by_request_) rank_.posted.push_back(operation);
    return requests;
  }

  void read_live_objects(uint64_t shown_requests) {
    using format::ObjectKind;
    uint64_t requests = 0;
    bool freed_receives = false;  // they match messages, and nothing shows them any more
    for (const auto& origin : process_.records<format::OriginRecord>()) {
      freed_receives = freed_receives || origin.freed_active != 0;
      if (origin.created <= origin.ended) continue;
      const format::MpiFunction& function = format::mpi_function(process_.text(origin.function));
      if (origin.kind == ObjectKind::kSession) open_sessions_ += origin.created - origin.ended;
      if (origin.kind == ObjectKind::kMessage ||
          (function.frees && function.frees.kind == ObjectKind::kMessage)) {
        rank_.holds_messages = true;
      }
      if (origin.kind != ObjectKind::kRequest) continue;
      requests += origin.created - origin.ended;
      has_other_requests_ = has_other_requests_ || !has_pending_slot(function);
    }
    rank_.has_hidden_operations = (evicted_ && requests > shown_requests) || freed_receives ||
                                  process_.lost(format::Evidence::kWaits) != 0 ||
                                  process_.mpi()->unseen_requests != 0;
  }

  void read_flows() {
    for (const auto& channel : process_.records<format::MpiChannelRecord>()) {
      const bool sent = channel.kind == format::ChannelKind::kSent;
      if (!sent && channel.kind != format::ChannelKind::kReceived) continue;
      if (channel.peer < 0) {
        rank_.flows_are_partial = rank_.flows_are_partial || channel.count != 0;
        continue;
      }
      Flow& flow = rank_.flows[channel.peer];
      (sent ? flow.sent : flow.received) += channel.count;
      (sent ? flow.sent_bytes : flow.received_bytes) += channel.bytes;
      if (const CallPtr call = sent ? call_at(channel.site) : nullptr) {
        flow.latest_sends.push_back({OperationKind::kSend, call,
                                     communicator(channel.communicator).identity, channel.peer,
                                     channel.tag});
      }
    }
  }

  double seconds_since(uint64_t ticks) const { return hangs::seconds_since(process_, ticks); }

  bool read_stall() {
    const auto* stall = process_.record<format::MpiStallRecord>(0);
    if (stall == nullptr || stall->stalled_ns == 0 || stall->progress != rank_.progress)
      return false;
    rank_.last_seen = unix_seconds(process_, stall->seen_ns);
    rank_.stalled_s = to_seconds(stall->stalled_ns);
    rank_.alone_s = to_seconds(std::min(stall->alone_ns, stall->stalled_ns));
    for (const auto& each : process_.records<format::MpiStalledThreadRecord>()) {
      if (each.waiting == format::Waiting::kNo) continue;
      add_wait(each.thread, each.waiting == format::Waiting::kPolling);
    }
    if (rank_.finalizing) rank_.alone_s = rank_.stalled_s;  // no other thread may call MPI any more
    return true;
  }

  void read_threads() {
    uint64_t latest = 0;
    for (const auto& thread : process_.records<MpiThreadRecord>()) {
      const bool polling = thread.polls != 0 && seconds_since(thread.left_ticks) < kRecentPollS;
      if (polling || thread.current_site != format::kNoIndex) {
        add_wait(thread, polling);
      } else if (thread.left_ticks >= latest) {
        latest = thread.left_ticks;
        rank_.last_call = call_at(thread.last_site);
        rank_.outside_s = seconds_since(latest);
      }
    }
  }

  void add_wait(const MpiThreadRecord& thread, bool polling) {
    const uint32_t site = polling ? thread.last_site : thread.current_site;
    Wait wait;
    wait.seconds = seconds_since(polling ? thread.polling_since_ticks : thread.entered_ticks);
    for (const auto& calls : process_.records<format::MpiCallsRecord>()) {
      if (calls.site != site || polling) continue;
      wait.earlier_calls += calls.count;
      wait.longest_earlier_s =
          std::max(wait.longest_earlier_s, process_.seconds(calls.longest_ticks));
    }
    wait.call = calls_.current(thread, site, wait.earlier_calls == 0 && !polling, wait.seconds);
    if (!wait.call) return;
    wait.polling = polling;
    wait.needs_all = !polling && !wait.call->traits().needs_any_request();
    wait.in_callback = format::in_callback(thread);
    if (!wait.in_callback) {
      wait.finalizes = finalizes(wait.call->traits().action);
      rank_.finalizing = rank_.finalizing || wait.finalizes;
      add_requests(thread, wait);
      add_own_operations(thread, site, wait);
    }
    rank_.waits.push_back(std::move(wait));
  }

  bool finalizes(format::Action action) const {
    return action == format::Action::kFinalize ||
           (action == format::Action::kSessionFinalize && open_sessions_ == 1 &&
            !rank_.communicators.contains(format::MpiCommunicatorRecord::kWorld));
  }

  void add_requests(const MpiThreadRecord& thread, Wait& wait) const {
    // A loop may test any of the requests in turn.
    if (wait.polling || thread.awaited_count > MpiThreadRecord::kMaxAwaited) {
      for (const auto& [request, operation] : by_request_) wait.needs.push_back(operation);
      wait.needs_all = false;
      wait.needs_unknown = has_other_requests_ || rank_.has_hidden_operations ||
                           wait.call->traits().action == format::Action::kAwaitOrigins;
      return;
    }
    for (const uint64_t request : std::span(thread.awaited).first(thread.awaited_count)) {
      const auto [first, last] = by_request_.equal_range(request);
      for (auto each = first; each != last; ++each) wait.needs.push_back(each->second);
      if (first == last && (has_other_requests_ || rank_.has_hidden_operations)) {
        wait.needs_unknown = true;
      }
    }
  }

  void add_own_operations(const MpiThreadRecord& thread, uint32_t site, Wait& wait) {
    const auto& on = communicator(thread.communicator);
    const auto add = [&](OperationKind kind, int peer, int tag) {
      rank_.posted.push_back(
          {kind, wait.call, on.identity, peer, tag, on.collectives, kUnknownBytes, true});
      wait.needs.push_back(rank_.posted.back());
    };
    if (wait.call->traits().win != format::kAbsent) wait.window = on.identity;
    if (on.collective_site == site) return add(OperationKind::kCollective, thread.source, 0);
    if (process_.record<format::MpiSiteRecord>(site)->category !=
        format::CallCategory::kPointToPoint) {
      return;
    }
    if (thread.source != format::kNoPeer) {
      add(OperationKind::kReceive, thread.source, thread.receive_tag);
    }
    if (thread.dest != format::kNoPeer) add(OperationKind::kSend, thread.dest, thread.tag);
  }

  const Process& process_;
  CallReader& calls_;
  std::multimap<uint64_t, Operation> by_request_;
  uint64_t open_sessions_ = 0;
  bool evicted_ = false;             // some operation has lost its slot
  bool has_other_requests_ = false;  // live ones that are neither messages nor collectives
  Rank rank_;
};

}  // namespace

Rank read_rank(const Process& process, CallReader& calls) {
  return RankReader(process, calls).read();
}

}  // namespace hpcdiag::hangs
