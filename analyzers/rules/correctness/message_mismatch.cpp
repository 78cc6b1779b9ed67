#include <fmt/format.h>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/matching/messages.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::rules::message_mismatch {
namespace {

using messages::Catalog;
using messages::Fit;
using messages::Gap;
using messages::Mismatch;
using messages::Tally;

// "MPI_INT", "{MPI_INT, 2 MPI_DOUBLE}"
std::string type_text(const format::MpiSignatureRecord* signature) {
  if (signature == nullptr) return "no data";
  std::vector<std::string> members;
  for (const format::TypeRun& run :
       std::span(signature->runs).first(std::min(signature->run_count, signature->kMaxRuns))) {
    members.push_back((run.count == 1 ? "" : count_text(run.count) + " ") +
                      std::string(format::named_type(run.type).name));
  }
  if ((signature->flags & signature->kRunsAreCut) != 0) members.emplace_back("...");
  return members.size() == 1 ? members[0] : fmt::format("{{{}}}", fmt::join(members, ", "));
}

// A tally has the size of only its first message.
bool has_size(const Mismatch& mismatch, const Tally& tally) {
  return mismatch.envelope && (tally.count == 1 || tally.first == mismatch.misfit.number) &&
         tally.first_bytes != 0 && tally.first_bytes != UINT32_MAX;
}

std::string data_text(const Catalog& catalog, const Mismatch& mismatch, const Tally& tally) {
  const format::MpiSignatureRecord* signature = catalog.signature(tally.signature);
  return has_size(mismatch, tally) ? misuse::data_text(signature, tally.first_bytes)
                                   : type_text(signature);
}

class Wording {
 public:
  Wording(const Catalog& catalog, const Mismatch& mismatch)
      : mismatch_(mismatch),
        misfit_(mismatch.misfit),
        send_(catalog.calls.at(misfit_.send.call)),
        receive_(catalog.calls.at(misfit_.receive.call)),
        sent_(data_text(catalog, mismatch, misfit_.send)),
        expected_(data_text(catalog, mismatch, misfit_.receive)),
        sender_(owner_text(mismatch.senders, &messages::Envelope::sender)),
        receiver_(owner_text(mismatch.receivers, &messages::Envelope::receiver)) {
    if (mismatch.envelope) communicator_ = catalog.communicators.at(mismatch.communicator);
  }

  // A library's author knows what it may rely on.
  bool is_worth_telling() const {
    return misfit_.fit == Fit::kDiffers || misfit_.fit == Fit::kFits ||
           !(send_.in_library || receive_.in_library);
  }

  Finding finding() const {
    Finding finding = misfit_.fit == Fit::kFits ? early_ready_send() : other_signature();
    finding.workaround =
        "No setting makes the two calls agree. Do not trust this run's results, and send this "
        "finding to the program's authors.";
    if (misfit_.is_guess) {
      finding.notes.emplace_back(
          "That a message does not fit is certain, but other lines send or receive such data too: "
          "these two are the likeliest.");
    }
    const auto& envelope = mismatch_.envelope;
    finding.evidence = {{"sent", sent_},
                        {"expected", expected_},
                        {"senders", mismatch_.senders.text()},
                        {"receivers", mismatch_.receivers.text()},
                        {"tag", envelope ? Value(envelope->tag) : Value()},
                        {"message", misfit_.number != 0 ? Value(misfit_.number) : Value()},
                        {"line_is_guess", misfit_.is_guess}};
    if (!envelope) return finding;
    finding.notes.push_back(
        fmt::format("It is {} from rank {} to rank {} with tag {} on {}.",
                    misfit_.number != 0 ? "message " + count_text(misfit_.number) : "a message",
                    envelope->sender, envelope->receiver, envelope->tag, communicator_));
    return finding;
  }

 private:
  std::string owner_text(const RankSet& ranks, int messages::Envelope::*rank) const {
    if (mismatch_.envelope) return fmt::format("rank {}'s", *mismatch_.envelope.*rank);
    return ranks.size() == 1 ? ranks_text(ranks) + "'s" : "the";
  }

  Finding other_signature() const {
    Finding finding;
    finding.summary = fmt::format("{} expects {}, but {} {} sent {}", receive_.function, expected_,
                                  sender_, send_.function, sent_);
    finding.fix =
        "Give both calls the datatype of the data that the message holds. If they are meant for "
        "different messages, put the receives in the order of the sends, or give each its own tag.";
    if (misfit_.fit == Fit::kDiffers) {
      finding.severity = Severity::kError;
      finding.cost.text = "MPI copies the bytes without converting them, so the values are wrong";
    } else if (misfit_.fit == Fit::kOtherKind) {
      finding.severity = Severity::kWarning;
      finding.cost.text = "the sizes agree, but a value that only one of the types holds changes";
    } else {
      finding.severity = Severity::kNote;
      finding.cost.text = "none here, where the two are laid out alike; the standard forbids it";
    }
    if (receive_.in_library && !send_.in_library) {
      blame_send(finding, fmt::format("{} {} of {}", receiver_, receive_.function, expected_));
      return finding;
    }
    finding.ranks = mismatch_.receivers;
    misuse::place(finding, receive_);
    finding.related = {
        misuse::related(fmt::format("{} {} of {}", sender_, send_.function, sent_), send_)};
    return finding;
  }

  Finding early_ready_send() const {
    Finding finding;
    finding.severity = Severity::kError;
    finding.summary =
        fmt::format("{} began {} before {} {} was posted", send_.function,
                    duration_text(to_seconds(misfit_.receive.first_ns - misfit_.send.first_ns)),
                    receiver_, receive_.function);
    finding.cost.text = "MPI may drop a ready send that finds no receive, or fail";
    finding.fix =
        "Use a standard send. Or post the receive first, and tell the sender so with a message or "
        "a barrier.";
    blame_send(finding, fmt::format("{} {}, which came later", receiver_, receive_.function));
    return finding;
  }

  void blame_send(Finding& finding, std::string receive_label) const {
    finding.ranks = mismatch_.senders;
    misuse::place(finding, send_);
    finding.related = {misuse::related(std::move(receive_label), receive_)};
  }

  const Mismatch& mismatch_;
  const messages::Misfit& misfit_;
  const misuse::Call& send_;
  const misuse::Call& receive_;
  std::string sent_;
  std::string expected_;
  std::string sender_;
  std::string receiver_;
  std::string communicator_;
};

// Wider elements than the receive expects make the message too long for it. With a request, MPI
// says so in another call.
std::vector<Link> links_of(const Mismatch& mismatch) {
  if (mismatch.misfit.fit != Fit::kDiffers) return {};
  return {explains("mpi-error",
                   mismatch.receiver_stopped ? Link::Match::kSharedRanks : Link::Match::kSameSite)};
}

// One note for all the gaps of a kind. A library could get no error, so it cannot hide one.
std::optional<Finding> gap_note(const messages::Matching& matching, Gap::Kind kind) {
  Finding finding;
  const misuse::Call* example = nullptr;
  for (const Gap& gap : matching.gaps) {
    const misuse::Call& call = matching.catalog.calls.at(gap.call);
    if (gap.kind != kind || call.in_library) continue;
    finding.ranks.merge(gap.ranks);
    if (!call.function.empty() && (example == nullptr || call < *example)) example = &call;
  }
  if (finding.ranks.empty()) return std::nullopt;
  finding.severity = Severity::kNote;
  finding.summary = "the datatypes of some messages were not compared";
  if (example != nullptr) {
    finding.summary += fmt::format(", such as those of this {}", example->function);
    misuse::place(finding, *example);
  }
  const bool is_unbalanced = kind == Gap::Kind::kUnbalanced;
  finding.notes.emplace_back(
      is_unbalanced
          ? "With so many tags and peers they are compared only in total, and the sends and "
            "receives do not add up."
          : "A rank tells only so many datatypes and lines apart, and knows only the datatypes "
            "that it saw made from named ones.");
  finding.fix = is_unbalanced ? "Receive every message, and wait for every receive."
                              : "To have them compared, run a shorter or smaller case.";
  finding.workaround = "Run a shorter or smaller case.";
  finding.evidence = {{"cause", is_unbalanced ? "unbalanced-totals" : "unknown-datatype"}};
  return finding;
}

RuleResult judge(const messages::Matching& matching, const misuse::Faults& /*checked*/) {
  RuleResult result{.not_evaluated = matching.not_compared};
  for (const Mismatch& mismatch : matching.mismatches) {
    const Wording wording(matching.catalog, mismatch);
    if (wording.is_worth_telling())
      result.diagnoses.push_back({wording.finding(), "", links_of(mismatch)});
  }
  for (const Gap::Kind kind : {Gap::Kind::kUnbalanced, Gap::Kind::kUnknownType}) {
    if (std::optional<Finding> note = gap_note(matching, kind))
      result.diagnoses.push_back({std::move(*note)});
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "A send and its receive have different type signatures",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::message_mismatch
