// The change to the user's source that cures a finding.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hpcdiag {

// What a rule asks for. analyzers/edits makes a Patch of it, where it can follow the source.
struct Repair {
  enum class Kind {
    kNone,
    kWait,      // complete the request of the blamed call
    kWaitAll,   // the same, where a loop makes many before any may be completed
    kRelease,   // free its handle
    kFinalize,  // call MPI_Finalize on each way out of the function with the blamed MPI_Init
    kSendrecv,  // join it and the send or receive that follows it
    kRemove,
  };

  Kind kind = Kind::kNone;
  std::string function = {};  // that the blamed line calls
  std::string release = {};   // the function that frees the handle
};

// In the file of the finding's site.
struct Patch {
  // Lines are numbered as before any change, and have no line ends.
  struct Change {
    uint32_t line = 0;  // the first that is removed, or the one to insert before
    std::vector<std::string> removed;
    std::vector<std::string> inserted;
    std::string line_before = {};
  };

  std::vector<Change> changes;  // in the order of the file; empty if there is no patch
  bool certain = false;         // else the user must check that it fits the program
};

}  // namespace hpcdiag
