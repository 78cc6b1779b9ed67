#include "analyzers/studies/misuse/argument_words.hpp"

#include <fmt/core.h>

#include "analyzers/model/wording.hpp"
#include "libprobe/format/mpi_parameters.hpp"

namespace hpcdiag::misuse {
namespace {

using format::ArgumentFault;
using format::ObjectKind;

// A capture may hold any number.
template <size_t kSize>
std::string_view name_in(const std::array<std::string_view, kSize>& names, int64_t index) {
  return names[static_cast<uint64_t>(index) < kSize ? index : 0];
}

// By ObjectKind.
constexpr auto kHandleNouns =
    std::to_array<std::string_view>({"request", "request", "message", "communicator", "group",
                                     "datatype", "operation", "info", "window", "file", "session"});
constexpr auto kNullHandles = std::to_array<std::string_view>(
    {"MPI_REQUEST_NULL", "MPI_REQUEST_NULL", "MPI_MESSAGE_NULL", "MPI_COMM_NULL", "MPI_GROUP_NULL",
     "MPI_DATATYPE_NULL", "MPI_OP_NULL", "MPI_INFO_NULL", "MPI_WIN_NULL", "MPI_FILE_NULL",
     "MPI_SESSION_NULL"});

class Wording {
 public:
  explicit Wording(const Fault& fault)
      : fault_(fault),
        function_(function_of(fault)),
        traits_(format::mpi_function(function_)),
        name_(format::parameter_name(traits_, fault.parameter)),
        value_(fault.values[0]),
        detail_(fault.values[2]),
        argument_(fault.values[1] < 0
                      ? fmt::format("{}'s {}", function_, name_)
                      : fmt::format("element {} of {}'s {}", fault.values[1], function_, name_)) {}

  ArgumentWords words() const {
    using enum ArgumentFault;
    switch (static_cast<ArgumentFault>(fault_.kind)) {
      case kNullPointer:
        return {"null-pointer", argument_ + " is a null pointer",
                name_ == "status" ? "Pass the address of a status, or MPI_STATUS_IGNORE."
                                  : "Pass the address of a variable, or of an allocated array."};
      case kNullBuffer:
        return {"null-pointer",
                fmt::format(
                    "{} is a null pointer, but should hold {} {}", argument_, count_text(detail_),
                    fault_.values[3] == 0 ? "of a derived datatype" : type(fault_.values[3])),
                "Allocate the buffer on this rank before the call, or pass a count of 0."};
      case kIgnoredStatus:
        return {"null-pointer", argument_ + " is null or MPI_STATUS_IGNORE",
                "Give the receive a real status, and pass that one here."};
      case kNullHandle:
        return {"null-handle", fmt::format("{} is {}", argument_, name_in(kNullHandles, detail_)),
                fix_for_null_handle()};
      case kNotAHandle:
        return {"not-a-handle",
                fmt::format("{} is no {}: it was never set, or has been freed", argument_, noun()),
                "Check that it is initialized, that no copy of it has been freed, and that the "
                "arguments are in the right order."};
      case kFreedHandle:
        return {"freed-handle", fmt::format("{} has been freed", argument_),
                fmt::format("Free the {} once, after its last use. A copy of a handle does not "
                            "keep the object alive.",
                            noun()),
                fault_.other.function + " freed it"};
      case kPredefinedFreed:
        return {"predefined-freed", fmt::format("{} is given a predefined {}", function_, noun()),
                "Free only what the program has created."};
      case kUncommitted:
        return {"uncommitted-datatype", argument_ + " has not been committed",
                "Call MPI_Type_commit on it before this call.", fault_.other.function + " made it"};
      case kOutOfRange:
        return {"out-of-range", fmt::format("{} is {}, but must be {}", argument_, value_, range()),
                name_.ends_with("tag")
                    ? "Keep tags from 0 to MPI_TAG_UB. Only those up to 32767 work in every MPI."
                    : "Trace where this value is computed: look for an overflow, a variable that "
                      "was never set, or arguments in the wrong order."};
      case kRankOutOfRange:
        return rank_words();
      case kRepeatedRank:
        return {"rank", fmt::format("{} names rank {} a second time", argument_, value_),
                "List each rank once."};
      case kWildcardTag:
        return {"out-of-range", argument_ + " is -1, which is MPI_ANY_TAG",
                "Pass a tag of 0 or more. Only a receive or probe takes a wildcard."};
      case kNoSuchConstant:
        return {"constant", fmt::format("{} is {}, which it does not take", argument_, value_),
                fix_for_constant()};
      case kWrongCommunicator:
        return communicator_words();
      case kMisplacedInPlace:
        return {"in-place", argument_ + " is MPI_IN_PLACE, which is not allowed there",
                "Pass a real buffer. MPI_IN_PLACE stands for the send buffer of a collective, or a "
                "scatter's receive buffer; with a root, only on the root; and never on an "
                "intercommunicator."};
      case kAliasedBuffers:
        return {"aliased-buffers",
                fmt::format("{}'s send and receive buffers {}", function_,
                            detail_ == 0 ? "are the same" : "share " + plural(detail_, "byte")),
                traits_.category == format::CallCategory::kCollective
                    ? "Pass MPI_IN_PLACE for this rank's own data, or use two buffers."
                    : "Use two buffers; to exchange within one, call MPI_Sendrecv_replace."};
      case kMisfitOp:
      case kToleratedOp:
      case kForbiddenOp:
        return op_words();
      case kMisfitAtomic:
        return {"operation", fmt::format("{} cannot compare {}", function_, type(value_)),
                "Use an integer, logical or byte datatype."};
      case kGridTooLarge:
        return {"topology",
                fmt::format("{}'s grid has {} places, but {} has only {}", function_,
                            count_text(value_), communicator(), plural(detail_, "rank")),
                "Run with as many ranks as the grid has places, or get dims from MPI_Dims_create."};
      case kNotAFactor:
        return {"topology",
                fmt::format("the sizes in {} multiply to {}, which does not divide {}", argument_,
                            value_, detail_),
                "Set each size that MPI is to choose to 0 before the call."};
      case kOutsideArray:
        return {"out-of-range",
                fmt::format("{} is {}, so the subarray's {} elements end past the array's {}",
                            argument_, value_, detail_, fault_.values[3]),
                "Keep start + subsize within size. Starts count from 0, also in Fortran."};
      case kPackedOverrun:
        return {
            "out-of-range",
            fmt::format("{} needs {} from position {}, but the packed buffer has {}", function_,
                        plural(detail_, "byte"), value_, count_text(fault_.values[3])),
            "Size the buffer with MPI_Pack_size, and set the position to 0 before its first use."};
      case kNoRoomToBuffer:
      case kNoRoomForOverhead:
        return buffered_send_words();
      default:
        return request_words().value_or(words_for_order(fault_));
    }
  }

 private:
  std::string_view noun() const { return name_in(kHandleNouns, detail_); }
  std::string communicator() const {
    return fault_.communicator.empty() ? "its communicator" : fault_.communicator;
  }
  static std::string_view type(int64_t named) {
    return format::named_type(static_cast<format::NamedTypeId>(named)).name;
  }

  std::string range() const {
    const int64_t most = fault_.values[3];
    return most == INT64_MAX ? fmt::format("at least {}", detail_)
                             : fmt::format("from {} to {}", detail_, most);
  }

  std::string fix_for_null_handle() const {
    switch (static_cast<ObjectKind>(detail_)) {
      case ObjectKind::kCommunicator:
        return "Skip the call on a rank that has no such communicator: one that a split or a grid "
               "left out, or that has freed it.";
      case ObjectKind::kFile:
        return "Check the result of MPI_File_open, whose errors are not fatal, and close the file "
               "after its last use.";
      case ObjectKind::kRequest:
        return "Skip the call if the request has been completed or freed.";
      default:
        return fmt::format("Create the {} before this call, and free it once, after its last use.",
                           noun());
    }
  }

  std::string fix_for_constant() const {
    if (name_ == "lock_type") return "Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.";
    if (name_ == "order") return "Pass MPI_ORDER_C or MPI_ORDER_FORTRAN.";
    if (name_ == "whence") return "Pass MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END.";
    if (name_ == "required") return "Pass one of the four MPI_THREAD_ levels.";
    if (traits_.category != format::CallCategory::kIo)
      return "Pass 0, or the MPI_MODE_ assertions that this call takes.";
    return "Give exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR. A file that is "
           "only read cannot be created.";
  }

  ArgumentWords rank_words() const {
    constexpr auto kConstants = std::to_array<std::string_view>(
        {"", " (MPI_ANY_SOURCE in this MPI)", " (MPI_PROC_NULL in this MPI)",
         " (MPI_ROOT in this MPI)"});
    const std::string own = communicator();
    const std::string remote = "the remote group of " + own;
    const std::array<std::string_view, 4> groups = {
        own, remote, name_ == "edges" ? "the graph" : "the group", "peer_comm"};
    return {"rank",
            fmt::format("{} is {}{}, but {} has {}", argument_, value_,
                        name_in(kConstants, fault_.values[4]), name_in(groups, fault_.values[3]),
                        detail_ > 1 ? fmt::format("ranks 0 to {}", detail_ - 1)
                                    : (detail_ == 1 ? "only rank 0" : "no ranks")),
            name_ == "dest" || name_ == "source"
                ? "Pass a rank of this communicator. Where there is no neighbour, pass "
                  "MPI_PROC_NULL."
                : "Ranks count from 0, and each communicator or group numbers its own."};
  }

  ArgumentWords communicator_words() const {
    constexpr auto kNeeds =
        std::to_array<std::string_view>({"", "an intracommunicator", "an intercommunicator",
                                         "a Cartesian topology", "a graph topology", "a topology"});
    return {"communicator",
            fmt::format("{} needs {}, but is given {}", function_, name_in(kNeeds, detail_),
                        fault_.communicator.empty() ? "another communicator" : fault_.communicator),
            detail_ >= static_cast<int>(format::CommunicatorKind::kCartesian)
                ? "Pass the communicator that the topology's constructor returned."
                : "MPI_Intercomm_create and MPI_Intercomm_merge make the one kind from the other."};
  }

  ArgumentWords op_words() const {
    const auto op = static_cast<format::ReductionOp>(value_);
    const auto kind = static_cast<ArgumentFault>(fault_.kind);
    if (kind == ArgumentFault::kForbiddenOp) {
      return {
          "operation", fmt::format("{} does not take {}", function_, format::op_name(op)),
          traits_.category == format::CallCategory::kOneSided
              ? "An accumulate takes only predefined operations, and MPI_NO_OP only if it fetches."
              : "MPI_REPLACE and MPI_NO_OP are for one-sided calls. Use another operation."};
    }
    std::string fix =
        "Use a datatype that the operation is defined for, or write the operation "
        "with MPI_Op_create.";
    if (op == format::ReductionOp::kMinloc || op == format::ReductionOp::kMaxloc)
      fix =
          "Reduce pairs of a value and an index, such as MPI_DOUBLE_INT or MPI_2DOUBLE_PRECISION.";
    if (type(detail_) == "MPI_CHAR") fix = "Use MPI_SIGNED_CHAR or MPI_UNSIGNED_CHAR for numbers.";
    return {"operation",
            fmt::format("{} applies {} to {}, for which it is not defined", function_,
                        format::op_name(op), detail_ == 0 ? "a derived datatype" : type(detail_)),
            fix, "", kind == ArgumentFault::kToleratedOp ? Severity::kNote : Severity::kError};
  }

  ArgumentWords buffered_send_words() const {
    const bool fits_alone = value_ <= detail_;
    return {"buffered-send",
            fmt::format("{} needs room for {}{}, but {}", function_, plural(value_, "byte"),
                        fits_alone ? " and MPI_BSEND_OVERHEAD" : "",
                        detail_ < 0 ? "no buffer is attached"
                                    : "the attached buffer has " + count_text(detail_)),
            "Give MPI_Buffer_attach room for every message that can be in transit, with "
            "MPI_BSEND_OVERHEAD for each.",
            "", fits_alone ? Severity::kWarning : Severity::kError};
  }

  std::optional<ArgumentWords> request_words() const {
    const std::string made = fault_.other.function + " made it";
    switch (static_cast<ArgumentFault>(fault_.kind)) {
      case ArgumentFault::kActiveRequest:
        return {{"request", argument_ + " is still active",
                 "Complete it with a wait or test before starting it again.", made}};
      case ArgumentFault::kNotPersistent:
        return {
            {"request", argument_ + " is not persistent",
             "Start only the request of an _init call. A nonblocking call has started its own."}};
      case ArgumentFault::kCollectiveRequest:
        return {{"request", argument_ + " is that of a nonblocking collective",
                 "Complete it with a wait or test: a collective cannot be cancelled or freed."}};
      case ArgumentFault::kEndedRequest:
        return {{"request", argument_ + " is a copy of one that has been completed",
                 "Complete each request once. A wait or test resets only the variable that it is "
                 "given.",
                 "", Severity::kWarning}};
      case ArgumentFault::kNeverStarted:
        return {{"never-started",
                 fmt::format("{} returned at once, since the request from {} was never started",
                             function_, fault_.other.function),
                 "Call MPI_Start on the request before each wait.", made}};
      default:
        return std::nullopt;
    }
  }

  const Fault& fault_;
  const std::string& function_;
  const format::MpiFunction& traits_;
  std::string_view name_;
  int64_t value_;
  int64_t detail_;
  std::string argument_;  // "MPI_Send's dest"
};

}  // namespace

const std::string& function_of(const Fault& fault) {
  return fault.call.function.empty() ? fault.text : fault.call.function;
}

ArgumentWords words_for_argument(const Fault& fault) {
  return Wording(fault).words();
}

}  // namespace hpcdiag::misuse
