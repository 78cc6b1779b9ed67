#include "analyzers/studies/misuse/error_words.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace hpcdiag::misuse {
namespace {

struct Meaning {
  std::string_view error_class;  // without MPI_ERR_
  std::string_view reason;
  std::string_view fix;
};

constexpr std::string_view kCheckArguments =
    "Compare each argument with the function's manual page: `man` and its name.";
constexpr std::string_view kCheckHandle =
    "Check that it has been created on this rank, and not yet freed.";
constexpr std::string_view kCheckRank = "Pass a rank from 0 to the size of the group, less 1.";
constexpr std::string_view kCheckPath = "Check the path and its permissions, from every node.";
constexpr std::string_view kFreeSpace = "Free some space, or write to another file system.";
constexpr std::string_view kCheckInfo = "Check the info's keys and values, and their lengths.";

constexpr auto kMeanings = std::to_array<Meaning>({
    {"BUFFER", "a buffer is null, is also the other buffer, or has no room",
     "Check both buffers. A buffered send needs room in the attached buffer for every message in "
     "transit."},
    {"COUNT", "a count is invalid", "Look for a negative count, as after an overflow."},
    {"TYPE", "a datatype is null, freed or not committed",
     "Pass a valid datatype even with a count of 0, and commit a derived one."},
    {"TAG", "its tag is out of range", "Keep tags from 0 to MPI_TAG_UB."},
    {"COMM", "its communicator is null, freed or of the wrong kind", kCheckHandle},
    {"RANK", "a rank is out of range", kCheckRank},
    {"ROOT", "its root is out of range", kCheckRank},
    {"REQUEST", "a request is null, already completed, or in the wrong state",
     "Pass the address of a request. Complete each once, and start only an inactive persistent "
     "one."},
    {"GROUP", "a group is invalid, or no subset of the communicator", kCheckHandle},
    {"OP", "its operation is null, freed, or not defined for the datatype",
     "Use an operation that fits the datatype, or write one with MPI_Op_create."},
    {"TOPOLOGY", "its communicator has no such topology",
     "Pass the communicator that the topology's constructor returned."},
    {"DIMS", "its dimensions are invalid", "Check that their product fits the number of ranks."},
    {"ARG", "an argument is invalid", kCheckArguments},
    {"TRUNCATE", "more data arrived than its buffer has room for",
     "Make the counts and datatypes agree on the ranks that send and receive."},
    {"IN_STATUS", "one of its requests failed",
     "The usual cause is a message that is longer than its receive's buffer."},
    {"ACCESS", "permission was denied", kCheckPath},
    {"AMODE", "its access mode is invalid, or forbids this call", "Check MPI_File_open's mode."},
    {"ASSERT", "its assertion is invalid", "Pass 0, or the MPI_MODE_ constants that it takes."},
    {"BAD_FILE", "the file's name is invalid", kCheckPath},
    {"BASE", "its base address is invalid", "Free only what MPI_Alloc_mem has returned."},
    {"DISP", "a displacement is invalid", "Look for a negative displacement, or a unit of 0."},
    {"FILE_EXISTS", "the file exists", "Remove the file, or open it without MPI_MODE_EXCL."},
    {"FILE_IN_USE", "the file is open", "Close it on every rank first."},
    {"FILE", "its file is not open", "Check the result of MPI_File_open."},
    {"INFO", "its info is invalid", kCheckHandle},
    {"INFO_KEY", "a key is empty or too long", kCheckInfo},
    {"INFO_NOKEY", "the info has no such key", kCheckInfo},
    {"INFO_VALUE", "a value is empty or too long", kCheckInfo},
    {"IO", "the file system failed", "Check the file system, and the file's view and offset."},
    {"KEYVAL", "its attribute key is invalid", kCheckHandle},
    {"LOCKTYPE", "its lock type is invalid", "Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE."},
    {"NO_MEM", "memory ran out", "Ask for less, or give each rank more memory."},
    {"NOT_SAME", "the ranks passed different arguments", "Pass the same ones on every rank."},
    {"NO_SPACE", "the file system is full", kFreeSpace},
    {"QUOTA", "the quota is used up", kFreeSpace},
    {"NO_SUCH_FILE", "the file does not exist", kCheckPath},
    {"READ_ONLY", "the file is read-only", "Open it with MPI_MODE_WRONLY or MPI_MODE_RDWR."},
    {"RMA_SYNC", "the window is in no epoch that allows this call",
     "Open an epoch with a fence, lock or start before each access, and close it with its "
     "partner."},
    {"RMA_RANGE", "the access is outside the target's window",
     "Check the displacement and count against the target's size and disp_unit."},
    {"RMA_FLAVOR", "the window is of the wrong kind", "Check which call made the window."},
    {"SIZE", "a size is invalid", "Look for a negative size, as after an overflow."},
    {"SPAWN", "the processes could not be started", "Check the command, and the free slots."},
    {"UNSUPPORTED_DATAREP", "this MPI lacks that data representation", "Use \"native\"."},
    {"UNSUPPORTED_OPERATION", "this MPI or file does not support it", kCheckArguments},
    {"WIN", "its window is invalid, or could not be created",
     "Check that the window exists. If its creation failed, try another of MPI's one-sided "
     "components."},
});

}  // namespace

ErrorWords words_for_error(const Error& error) {
  constexpr size_t kPrefix = std::string_view("MPI_ERR_").size();
  if (!error.was_running) {
    if (error.was_finalized) return {"it came after MPI_Finalize", "Call MPI_Finalize last."};
    return {"it came before MPI_Init", "Call MPI_Init first."};
  }
  const std::string_view name =
      std::string_view(error.error_class).substr(std::min(kPrefix, error.error_class.size()));
  const auto* found = std::ranges::find(kMeanings, name, &Meaning::error_class);
  if (found != kMeanings.end()) return {std::string(found->reason), std::string(found->fix)};
  return {"",
          "Read MPI's own message in the job's output. If the arguments are right, look to the "
          "network, the memory and MPI's settings."};
}

std::string logged_arguments(const Error& error) {
  if (!error.logged) return "";
  const format::MpiLogRecord& call = *error.logged;
  const format::MpiFunction& function = error.call.traits();
  std::vector<std::string> parts;
  if (function.send.count != format::kAbsent || function.receive.count != format::kAbsent)
    parts.push_back(fmt::format("count {}", call.count));
  if (call.place.dest >= 0) parts.push_back(fmt::format("to rank {}", call.place.dest));
  if (function.tag != format::kAbsent) parts.push_back(fmt::format("tag {}", call.tag));
  if (call.place.source >= 0) {
    parts.push_back(fmt::format("{} rank {}", function.root != format::kAbsent ? "root" : "from",
                                call.place.source));
  }
  if (function.recvtag != format::kAbsent && call.receive_tag != format::kAnyTag)
    parts.push_back(fmt::format("tag {}", call.receive_tag));
  if (function.send && call.send_buffer == 0) parts.emplace_back("a null send buffer");
  if (function.receive && call.receive_buffer == 0) parts.emplace_back("a null receive buffer");
  if (!error.communicator.empty()) parts.push_back("on " + error.communicator);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace hpcdiag::misuse
