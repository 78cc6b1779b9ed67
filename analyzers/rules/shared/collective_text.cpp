#include "analyzers/rules/shared/collective_text.hpp"

#include <fmt/format.h>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::rules {
namespace {

using collectives::Difference;
using collectives::Mismatch;
using collectives::Side;

// "rank 1 calls", "ranks 0,2 call"
std::string does(const Side& side, std::string_view verb) {
  const std::string_view ending = verb.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", ranks_text(side.ranks), verb, side.ranks.size() == 1 ? ending : "");
}

std::string data_text(const Side& side, uint64_t bytes) {
  if (bytes == 0) return "no data";
  return misuse::data_text(side.signature ? &*side.signature : nullptr, bytes);
}

std::string type_text(const Side& side) {
  if (!side.signature || side.signature->run_count != 1) return "a derived datatype";
  return std::string(format::named_type(side.signature->runs[0].type).name);
}

std::string excess_text(int64_t bytes) {
  const auto size = static_cast<uint64_t>(bytes);
  return plural(bytes < 0 ? -size : size, "byte") + (bytes < 0 ? " less" : " more");
}

std::string setting_text(const Side& side) {
  const std::string& function = side.call.function;
  const uint64_t value = side.arguments.bytes;
  if (side.call.traits().action == format::Action::kFence) {
    constexpr auto kAssertions = std::to_array<const char*>(
        {"neither MPI_MODE_NOPRECEDE nor MPI_MODE_NOSUCCEED", "MPI_MODE_NOPRECEDE",
         "MPI_MODE_NOSUCCEED", "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED"});
    return kAssertions[value % kAssertions.size()];
  }
  if (function == "MPI_File_open") return fmt::format("the access mode {}", value);
  if (function == "MPI_File_set_atomicity") return value != 0 ? "true" : "false";
  return fmt::format("the {} {}", function == "MPI_File_seek_shared" ? "offset" : "size",
                     count_text(value));
}

// What the side passes for the argument that differs; empty if that is unknown.
std::string value_text(Difference difference, const Side& side) {
  switch (difference) {
    case Difference::kOperation:
      return std::string(format::op_name(side.arguments.op));
    case Difference::kInPlace:
      return (side.arguments.flags & side.arguments.kInPlace) != 0 ? "MPI_IN_PLACE"
                                                                   : "a send buffer";
    case Difference::kSignature:
    case Difference::kSignedness:
      return side.has_values ? rules::data_text(side) : type_text(side);
    case Difference::kPairSignatures:
      return side.signature ? type_text(side) : "";
    case Difference::kRoot:
      return side.has_values ? fmt::format("root {}", side.arguments.root) : "";
    case Difference::kAmount:
      return side.has_values ? rules::data_text(side) : "";
    case Difference::kSetting:
      return side.has_values && side.call.function != "MPI_Cart_create" ? setting_text(side) : "";
    default:
      return "";
  }
}

std::string arguments_summary(const Mismatch& mismatch) {
  const auto& [first, other] = std::tie(mismatch.first, mismatch.other);
  const std::string& function = first.call.function;
  const std::string own = value_text(mismatch.difference, first);
  const std::string theirs = value_text(mismatch.difference, other);
  if (!own.empty() && !theirs.empty() && own != theirs) {
    return fmt::format("{} {} to {}, but {} {}", does(first, "pass"), own, function,
                       does(other, "pass"), theirs);
  }
  if (other.ranks.empty()) {
    return fmt::format("ranks differ in {} of {}",
                       mismatch.difference == Difference::kPairSignatures
                           ? "the type signatures that they send and expect, in a call"
                           : "the number, order or arguments of their calls",
                       function);
  }
  std::string what = "other arguments";
  if (mismatch.difference == Difference::kRoot) what = "another root";
  if (mismatch.difference == Difference::kCounts) what = "other receive counts";
  if (mismatch.difference == Difference::kAmount) what = excess_text(mismatch.excess);
  if (mismatch.difference == Difference::kSignature ||
      mismatch.difference == Difference::kPairSignatures) {
    what = "another type signature";
  }
  if (function == "MPI_Cart_create") what = "other dimensions or periods";
  return fmt::format("{} {} to {} than {}", does(first, "pass"), what, function,
                     ranks_text(other.ranks));
}

std::string pair_summary(const Mismatch& mismatch) {
  const auto& [sender, receiver] = std::tie(mismatch.first, mismatch.other);
  const std::string to = sender.rank == receiver.rank ? "itself" : ranks_text(receiver.ranks);
  if (!sender.has_values) {
    return fmt::format("in {}, rank {} sends {} {} than it expects{}", sender.call.function,
                       sender.rank, to, excess_text(mismatch.excess),
                       mismatch.is_exact() ? "" : ", over several calls");
  }
  return fmt::format("in {}, rank {} sends {} to {}, {} expects {}", sender.call.function,
                     sender.rank, data_text(sender, sender.sent_bytes), to,
                     sender.rank == receiver.rank ? "but" : "which",
                     data_text(sender, receiver.expected_bytes));
}

std::string place_note(const Mismatch& mismatch) {
  const std::string& on = mismatch.first.communicator;
  if (mismatch.is_exact()) {
    return fmt::format("It is collective {} on {}, and the first that differs.",
                       count_text(mismatch.latest), on);
  }
  if (mismatch.latest == 0) return fmt::format("It is on {}.", on);
  return fmt::format("The first call that differs is among collectives {} to {} on {}.",
                     count_text(mismatch.earliest), count_text(mismatch.latest), on);
}

}  // namespace

const char* difference_name(Difference difference) {
  constexpr auto kNames = std::to_array<const char*>(
      {"extra-call", "function", "order", "communicator", "communicator-order", "root", "operation",
       "amount", "counts", "setting", "in-place", "signature", "signedness", "pair-amount",
       "pair-amounts", "pair-signatures", "unknown"});
  static_assert(kNames.size() == static_cast<size_t>(Difference::kUnknown) + 1);
  return kNames[static_cast<size_t>(difference)];
}

std::string data_text(const Side& side) {
  return data_text(side, side.arguments.bytes);
}

std::string summary_of(const Mismatch& mismatch) {
  const auto& [first, other] = std::tie(mismatch.first, mismatch.other);
  const std::string& function = first.call.function;
  switch (mismatch.difference) {
    case Difference::kExtraCall:
      if (other.ranks.size() > first.ranks.size()) {
        return fmt::format("only {} this {}, which {} must call too", does(first, "call"), function,
                           ranks_text(other.ranks));
      }
      return fmt::format("{} an {} that {}", does(other, "skip"), function, does(first, "call"));
    case Difference::kFunction:
      return fmt::format("{} {} where {} {}", does(first, "call"), function, does(other, "call"),
                         other.call.function);
    case Difference::kOrder:
      return fmt::format(
          "{} {} before {}, but {} them the other way round", does(first, "call"), function,
          other.call.function == function ? "another" : other.call.function, does(other, "call"));
    case Difference::kCommunicator:
      return fmt::format(
          "{} {} on {} where {} {} on {}", does(first, "call"), function, first.communicator,
          does(other, "call"), other.call.function == function ? "it" : other.call.function,
          other.communicator == first.communicator ? "another from that line" : other.communicator);
    case Difference::kCommunicatorOrder:
      return fmt::format("{} {} on {} before {} on {}, but {} them the other way round",
                         does(first, "call"), function, first.communicator, other.call.function,
                         other.communicator, does(other, "call"));
    case Difference::kPairAmount:
      return pair_summary(mismatch);
    case Difference::kPairAmounts:
      return fmt::format("in {}, the amounts that {} send{} and expect{} are not those of {}",
                         function, ranks_text(first.ranks), first.ranks.size() == 1 ? "s" : "",
                         first.ranks.size() == 1 ? "s" : "",
                         first.ranks.size() == 1 ? "its peers" : "their peers");
    default:
      return arguments_summary(mismatch);
  }
}

std::string label_of(const Mismatch& mismatch, const Side& side) {
  std::string label = fmt::format("rank {}'s {}", side.rank, side.call.function);
  if (mismatch.difference == Difference::kExtraCall) return label + ", in its place";
  if (mismatch.difference == Difference::kUnknown && mismatch.latest == 0)
    return fmt::format("ranks differ in this {} too", side.call.function);
  const std::string value = value_text(mismatch.difference, side);
  return value.empty() ? label : fmt::format("{} with {}", label, value);
}

std::vector<std::string> notes_of(const Mismatch& mismatch) {
  std::vector<std::string> notes;
  if (mismatch.difference == Difference::kCommunicatorOrder) {
    notes.emplace_back("This worked only because MPI buffered the data. It may hang elsewhere.");
  } else if (mismatch.difference != Difference::kCommunicator) {
    notes.push_back(place_note(mismatch));
  }
  if (!mismatch.further.empty()) {
    notes.push_back(fmt::format("There, {} differ{} from both.", ranks_text(mismatch.further),
                                mismatch.further.size() == 1 ? "s" : ""));
  }
  const format::MpiFunction& own = mismatch.first.call.traits();
  const format::MpiFunction& theirs = mismatch.other.call.traits();
  if (theirs.known() && own.shape == theirs.shape && own.is_blocking() != theirs.is_blocking())
    notes.emplace_back("A blocking collective never matches a nonblocking or persistent one.");
  std::vector<std::string> totals;
  for (const Side& side : mismatch.examples) {
    totals.push_back(fmt::format("rank {} sends {} and expects {}", side.rank,
                                 data_text(side, side.sent_bytes),
                                 data_text(side, side.expected_bytes)));
  }
  if (!totals.empty()) notes.push_back(fmt::format("In all, {}.", fmt::join(totals, "; ")));
  return notes;
}

std::string fix_of(const Mismatch& mismatch) {
  const format::MpiFunction& traits = mismatch.first.call.traits();
  switch (mismatch.difference) {
    case Difference::kExtraCall:
      return traits.reads_file() || traits.writes_file()
                 ? "Make this call on every rank that opened the file. A rank that has no data "
                   "passes a count of 0."
                 : "Make this call on every member or on none: take it out of the condition or "
                   "loop that depends on the rank.";
    case Difference::kFunction:
      return "Have every member make the same collectives in the same order. If a rank decides by "
             "its own data, share the decision first with MPI_Allreduce; to stop the job from one "
             "rank, call MPI_Abort.";
    case Difference::kOrder:
    case Difference::kCommunicatorOrder:
      return "Make the two calls in the same order on every rank.";
    case Difference::kCommunicator:
      return "Pass the same communicator on every rank. If both calls are meant, make them in the "
             "same order everywhere.";
    case Difference::kRoot:
      return "Pass the same root on every rank. It is a rank in this call's communicator.";
    case Difference::kOperation:
      return "Pass the same operation on every rank.";
    case Difference::kAmount:
      return "Pass exactly the same amount of data on every rank: a collective takes no larger "
             "buffer, as MPI_Recv does. If only one rank knows the count, broadcast it first.";
    case Difference::kCounts:
      return "Pass the same array of counts on every rank.";
    case Difference::kInPlace:
      return "Pass MPI_IN_PLACE on every rank or on none.";
    case Difference::kSignature:
    case Difference::kSignedness:
    case Difference::kPairSignatures:
      return "Pass datatypes with the same elements in the same order on every rank: those that "
             "the buffers hold.";
    case Difference::kPairAmount:
    case Difference::kPairAmounts:
      return "Make each receive count exactly what that peer sends. Exchange the counts first, "
             "with MPI_Gather, MPI_Allgather or MPI_Alltoall.";
    default:
      return "Make this call equally often on every member, and with arguments that agree.";
  }
}

}  // namespace hpcdiag::rules
