#include "analyzers/studies/hangs/cycle_finding.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/stack_groups.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/causes.hpp"
#include "libprobe/format/mpi_members.hpp"

namespace hpcdiag::hangs {
namespace {

using format::Action;
using format::OperationKind;

constexpr size_t kStepsInText = 6;
constexpr size_t kStepsInJson = 64;

std::string tag_text(int tag) {
  return tag == format::kAnyTag ? "any tag" : fmt::format("tag {}", tag);
}

Value::Object call_json(int rank, const BlamedCall& call) {
  const Location& site = call.blame.site;
  return {{"rank", rank},
          {"call", call.function},
          {"file", text_or_null(file_name(site.path))},
          {"line", site.line == 0 ? Value() : Value(site.line)},
          {"function", text_or_null(site.function)}};
}

const char* object_text(const format::MpiFunction& function) {
  const format::HandleParameter on = format::made_on(function);
  if (on && on.kind == format::ObjectKind::kWindow) return "window";
  return on && on.kind == format::ObjectKind::kFile ? "file" : "communicator";
}

class Describer {
 public:
  Describer(const World& world, const Matcher& matcher, const Stuck& stuck, Cycle cycle)
      : world_(world), matcher_(matcher), stuck_(stuck), cycle_(std::move(cycle)) {
    // The line to look at is a receive that missed its message, and never MPI_Finalize.
    const auto interest = [this](int rank) {
      return std::tuple(near_miss(rank).second != nullptr, !world_.ranks.at(rank).finalizing,
                        -rank);
    };
    std::vector<int>& ranks = cycle_.ranks;
    blamed_ = *std::ranges::max_element(ranks, {}, interest);
    int first = blamed_;
    if (near_miss(blamed_).second == nullptr) {
      odd_ = leaver() < 0 ? find_odd_ranks(cycle_, stuck_) : std::nullopt;
      if (odd_) blamed_ = is_closing(wait(odd_->rank)) ? odd_->other : odd_->rank;
      first = odd_ ? odd_->rank : stuck_.contains(leaver()) ? leaver() : blamed_;
    }
    std::rotate(ranks.begin(), std::ranges::find(ranks, first), ranks.end());
  }

  Blame blame() const {
    // A message that has no other end is at fault where it was posted, not in the wait.
    const Operation* need = operation(blamed_);
    if (need != nullptr && !need->blocking && need->kind != OperationKind::kCollective &&
        !need->call->blame.stack.empty() &&
        (near_miss(blamed_).second != nullptr || leaver() >= 0)) {
      return need->call->own_blame();
    }
    const BlamedCall& call = *wait(blamed_).call;
    const bool took_another_path =
        odd_ && blamed_ == odd_->rank && wait(blamed_).earlier_calls == 0;
    return took_another_path ? where_it_parts(call, *wait(odd_->other).call) : call.own_blame();
  }

  Finding finding(Certainty certainty) const {
    const Cause& cause = find_cause();
    Finding finding;
    finding.rule = "deadlock";
    finding.severity = certainty == Certainty::kProven ? Severity::kError : Severity::kWarning;
    finding.summary = cause.summary;
    if (cycle_.ranks.size() == 1 && leaver() < 0 && near_miss(cycle_.ranks[0]).second == nullptr) {
      finding.summary = "a rank waits for itself";
    }
    finding.fix = cause.fix;
    finding.workaround = cause.workaround;
    finding.evidence = {{"cause", cause.name}, {"proven", certainty == Certainty::kProven}};
    add_steps(finding);
    add_near_miss(finding);
    add_odd_ranks(finding);
    add_advice(cause, certainty, finding);
    add_unbuffered_sends(finding);
    place(finding, blame());
    return finding;
  }

 private:
  const Wait& wait(int rank) const { return *stuck_.at(rank).wait; }
  const Operation* operation(int rank) const { return stuck_.at(rank).need.operation; }

  std::pair<int, const Operation*> near_miss(int rank) const {
    const Operation* receive = operation(rank);
    if (receive == nullptr || receive->kind != OperationKind::kReceive) return {};
    return matcher_.near_miss(rank, *receive);
  }

  // The rank that went to MPI_Finalize or exited, or -1.
  int leaver() const {
    for (const int rank : cycle_.ranks) {
      if (world_.ranks.at(rank).finalizing) return rank;
      if (!stuck_.contains(stuck_.at(rank).peer)) return stuck_.at(rank).peer;
    }
    return -1;
  }

  bool has_exited(int rank) const { return world_.ranks.contains(rank) && !stuck_.contains(rank); }
  bool waits_for_epoch(int rank) const {
    return operation(rank) == nullptr && wait(rank).window != kUnknownCommunicator;
  }

  bool all_are(OperationKind kind) const {
    return std::all_of(cycle_.ranks.begin(), cycle_.ranks.end(), [&](int rank) {
      return operation(rank) != nullptr && operation(rank)->kind == kind;
    });
  }

  // No eager limit lets such a send return before its receive.
  bool all_send_synchronously() const {
    return std::all_of(cycle_.ranks.begin(), cycle_.ranks.end(), [&](int rank) {
      const std::string& function = operation(rank)->call->function;
      return function.starts_with("MPI_Ssend") || function.starts_with("MPI_Issend");
    });
  }

  const Cause& find_cause() const {
    const int first = cycle_.ranks.front();
    if (const Operation* send = near_miss(first).second) {
      return send->communicator == operation(first)->communicator ? kWrongTag : kWrongCommunicator;
    }
    if (leaver() >= 0) return has_exited(leaver()) ? kEarlyExit : kEarlyFinalize;
    if (odd_ && is_closing(wait(odd_->rank)) && all_are(OperationKind::kCollective) &&
        operation(odd_->rank)->communicator == operation(odd_->other)->communicator) {
      return kSkippedCollective;
    }
    if (std::ranges::any_of(cycle_.ranks, [&](int rank) { return waits_for_epoch(rank); }))
      return kWindowSynchronization;
    if (all_are(OperationKind::kSend)) return kSendSend;
    if (all_are(OperationKind::kReceive)) return kReceiveReceive;
    return all_are(OperationKind::kCollective) ? kCollectiveOrder : kMixed;
  }

  // Whom such a call waits for is inferred from the calls that each rank has made.
  std::string epoch_purpose(int rank) const {
    const int peer = stuck_.at(rank).peer;
    const Action action = wait(rank).call->traits().action;
    const OneSided none;
    const OneSided& theirs = world_.ranks.contains(peer) ? world_.ranks.at(peer).one_sided : none;
    if (action == Action::kAwaitOrigins)
      return fmt::format("for rank {} to call MPI_Win_complete", peer);
    if (theirs.open_locks <= 0 || action == Action::kBeginAccess || action == Action::kEndAccess) {
      const bool locks = action == Action::kLock || world_.ranks.at(rank).one_sided.open_locks > 0;
      return fmt::format("for rank {} to {}", peer, locks ? "grant the lock" : "call MPI_Win_post");
    }
    return fmt::format("for rank {} to release its lock{}", peer,
                       theirs.lock ? " from " + call_text(*theirs.lock) : "");
  }

  std::string purpose(int rank) const {
    if (waits_for_epoch(rank)) return epoch_purpose(rank);
    const Blocked& step = stuck_.at(rank);
    const Operation* need = step.need.operation;
    if (need == nullptr) return fmt::format("for rank {} to call it too", step.peer);
    std::string text;
    if (need->kind == OperationKind::kSend) {
      text = fmt::format("for rank {} to receive {}", step.peer, tag_text(need->tag));
    } else if (need->kind == OperationKind::kCollective &&
               need->call->traits().action == Action::kStart) {
      const Membership& on = world_.ranks.at(rank).communicators.at(need->communicator);
      return fmt::format("for rank {} to start the collective from {}", step.peer,
                         call_text(*on.persistent.at(need->number).init));
    } else if (need->kind == OperationKind::kCollective) {
      text = fmt::format("for rank {} to join collective {} of the {}", step.peer,
                         count_text(need->number), object_text(need->call->traits()));
      if (need->peer >= 0) text += fmt::format(", with root {}", need->peer);
    } else if (need->peer == format::kAnyPeer) {
      text = fmt::format("for any rank to send {}, and none can", tag_text(need->tag));
    } else {
      text = fmt::format("for rank {} to send {}", step.peer, tag_text(need->tag));
    }
    if (!need->blocking) text += fmt::format(" (its {})", call_text(*need->call));
    return text;
  }

  void add_steps(Finding& finding) const {
    Value::List steps;
    for (const int rank : cycle_.ranks) {
      if (steps.size() == kStepsInJson) break;
      const Blocked& step = stuck_.at(rank);
      Value::Object entry = call_json(rank, *step.wait->call);
      entry.emplace_back("waits_for", step.peer);
      steps.emplace_back(std::move(entry));
      if (steps.size() > kStepsInText) continue;
      const std::string callers = callers_text(step.wait->call->line_and_callers());
      finding.notes.push_back(fmt::format("rank {} {} {} {}{}", rank,
                                          step.wait->polling ? "polls with" : "waits in",
                                          call_text(*step.wait->call), purpose(rank),
                                          callers.empty() ? "" : "; it came " + callers));
      if (stuck_.contains(step.peer)) continue;
      finding.notes.insert(finding.notes.begin(),
                           fmt::format("rank {} has {} MPI_Finalize", step.peer,
                                       has_exited(step.peer) ? "ended without" : "returned from"));
    }
    if (cycle_.ranks.size() > kStepsInText) {
      finding.notes.push_back(fmt::format("and so on through {}, back to rank {}",
                                          plural(cycle_.ranks.size() - kStepsInText, "more rank"),
                                          cycle_.ranks.front()));
    }
    finding.evidence.emplace_back("cycle", std::move(steps));
    finding.evidence.emplace_back("cycle_length", uint64_t{cycle_.ranks.size()});
  }

  void add_near_miss(Finding& finding) const {
    const int receiver = cycle_.ranks.front();
    const auto [sender, send] = near_miss(receiver);
    if (send == nullptr) return;
    const bool elsewhere = send->communicator != operation(receiver)->communicator;
    finding.notes.push_back(fmt::format("rank {} sent it {}{}, by {}", sender, tag_text(send->tag),
                                        elsewhere ? " on another communicator" : "",
                                        call_text(*send->call)));
    if (const Blame& sent = send->call->blame; !sent.stack.empty()) {
      finding.related.push_back(
          {fmt::format("rank {}'s {}", sender, send->call->function), sent.site, sent.source_line});
    }
    Value::Object entry = call_json(sender, *send->call);
    entry.emplace_back("tag", send->tag);
    finding.evidence.emplace_back("sent", std::move(entry));
    finding.evidence.emplace_back("wanted_tag", operation(receiver)->tag);
  }

  void add_odd_ranks(Finding& finding) const {
    RankSet odd = odd_ ? odd_->alike : RankSet();
    if (leaver() >= 0 && near_miss(blamed_).second == nullptr) odd.add(leaver());
    finding.evidence.emplace_back("odd_ranks", text_or_null(odd.text()));
    if (!odd_) return;
    // What a wait is for says more than its own name.
    const auto name = [this](int rank) {
      const bool posted =
          operation(rank) != nullptr && operation(rank)->call->traits().is_nonblocking();
      return posted ? "a wait for " + operation(rank)->call->function : wait(rank).call->function;
    };
    const bool one = odd.size() == 1;
    const char* verb = odd_->others.size() == 1 ? "waits" : "wait";
    finding.summary =
        &find_cause() == &kSkippedCollective
            ? fmt::format("{} skipped the {} that {} {} in, and went on to {}", ranks_text(odd),
                          name(odd_->other), ranks_text(odd_->others), verb, name(odd_->rank))
            : fmt::format("{} {} out: in {}, while {} {} in {}", ranks_text(odd),
                          one ? "is the odd one" : "are the odd ones", name(odd_->rank),
                          ranks_text(odd_->others), verb, name(odd_->other));
    const bool blames_odd = blamed_ == odd_->rank;
    const BlamedCall& call = *wait(blames_odd ? odd_->other : odd_->rank).call;
    if (call.blame.stack.empty()) return;
    finding.related.push_back(
        {fmt::format("{} of {}", call.function, ranks_text(blames_odd ? odd_->others : odd)),
         call.blame.site, call.blame.source_line});
  }

  void add_unbuffered_sends(Finding& finding) const {
    const Rank::Sends sends = world_.ranks.at(blamed_).sends;
    bool own = false;
    bool in_library = false;
    for (const int rank : cycle_.ranks) {
      const Operation* send = operation(rank);
      if (send == nullptr || send->kind != OperationKind::kSend) continue;
      const format::MpiFunction& traits = send->call->traits();
      if (traits.send_mode != format::SendMode::kStandard || traits.receives_message()) continue;
      (send->call->in_library ? in_library : own) = true;
    }
    if (sends == Rank::Sends::kAsWritten || (!own && !in_library)) return;
    const char* option = sends == Rank::Sends::kUnbuffered ? "--unbuffered" : "--verify";
    if (own) {
      finding.notes.push_back(fmt::format(
          "Sends were made synchronous by {}. Without it, this hangs once the messages are larger "
          "than the eager limit.",
          option));
      return;
    }
    finding.severity = Severity::kWarning;
    finding.notes.push_back(fmt::format(
        "These sends are a library's or an installed program's, and {} may be why they wait, so "
        "this is a warning. Report it to its authors.",
        option));
  }

  void add_advice(const Cause& cause, Certainty certainty, Finding& finding) const {
    const Rank& first = world_.ranks.at(cycle_.ranks.front());
    if (&cause == &kEarlyExit) {
      finding.summary = fmt::format("rank {} ended while others still wait for it", leaver());
    }
    if (&cause == &kEarlyFinalize) {
      const auto step = stuck_.find(leaver());
      finding.summary =
          fmt::format("rank {} went to {} while others still wait for it", leaver(),
                      step == stuck_.end() ? "MPI_Finalize" : step->second.wait->call->function);
      if (const Operation* need = operation(blamed_);
          need != nullptr && need->kind == OperationKind::kSend)
        finding.fix = fmt::format("Have rank {} receive this message, or do not send it. {}",
                                  stuck_.at(blamed_).peer, finding.fix);
      if (first.runs_python) {
        finding.fix = fmt::format(
            "An uncaught exception or sys.exit makes mpi4py finalize that rank alone: see rank "
            "{}'s traceback. Started as `python -m mpi4py SCRIPT`, the job aborts instead.",
            leaver());
        finding.workaround = finding.fix;
      }
    }
    const std::string& call = stuck_.at(cycle_.ranks.front()).wait->call->function;
    if ((&cause == &kSendSend && call == "MPI_Send") ||
        (&cause == &kReceiveReceive && call == "MPI_Recv")) {
      finding.repair = {Repair::Kind::kSendrecv, call};
    }
    if (&cause == &kSendSend && all_send_synchronously()) {
      finding.workaround = kOnlyAuthorsCanFix;
    }
    if (certainty == Certainty::kLikely) {
      finding.notes.emplace_back(
          "This is not proven: a polling loop may give up, and a window that was not seen being "
          "made has no known members.");
    }
  }

  const World& world_;
  const Matcher& matcher_;
  const Stuck& stuck_;
  Cycle cycle_;
  std::optional<OddRanks> odd_;
  int blamed_ = 0;  // the rank whose line the finding is at
};

}  // namespace

Location line_of_cycle(const World& world, const Matcher& matcher, const Stuck& stuck,
                       const Cycle& cycle) {
  return Describer(world, matcher, stuck, cycle).blame().site;
}

Finding describe_cycle(const World& world, const Matcher& matcher, const Stuck& stuck,
                       const Cycle& cycle, Certainty certainty) {
  return Describer(world, matcher, stuck, cycle).finding(certainty);
}

}  // namespace hpcdiag::hangs
