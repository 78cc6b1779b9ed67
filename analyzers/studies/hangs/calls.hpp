// The calls and stacks of a snapshot. Ranks that are at the same one share it.
#pragma once

#include <map>

#include "analyzers/symbols/symbols.hpp"
#include "libprobe/format/current_stacks.hpp"

namespace hpcdiag::hangs {

struct BlamedCall {
  std::string function;  // empty for a place outside MPI
  Blame blame;
  bool in_library = false;   // as in misuse::Call
  bool has_callers = false;  // the stack is this call's own, and not that of its site's first
  std::vector<std::string> source_lines = {};  // of the stack's frames, where `has_callers`

  const format::MpiFunction& traits() const { return format::mpi_function(function); }
  // Without callers that may be another call's.
  Blame own_blame() const;
  // The blamed line and, if they are known, its callers.
  std::vector<Location> line_and_callers() const;
  auto operator<=>(const BlamedCall&) const = default;
};
using CallPtr = std::shared_ptr<const BlamedCall>;
using SharedCalls = std::map<BlamedCall, CallPtr>;

// "MPI_Recv at halo.c:12 in exchange"
std::string call_text(const BlamedCall& call);

// Until the process was last seen.
double seconds_since(const Process& process, uint64_t ticks);

class CallReader {
 public:
  // Without `symbols`, calls have no place.
  CallReader(const Process& process, Symbols* symbols, SharedCalls& shared)
      : process_(process), symbols_(symbols), shared_(shared) {}

  // Null if there is no such site.
  CallPtr at(uint32_t site);
  // The call that `thread` has been in for `seconds`. `is_first` if its site has had no other.
  CallPtr current(const format::MpiThreadRecord& thread, uint32_t site, bool is_first,
                  double seconds);
  // A place outside MPI; null if it is unknown.
  CallPtr place_of(const format::CurrentStackRecord& thread);

 private:
  size_t short_lived_frames(const format::CurrentStackRecord& thread) const;
  CallPtr share(BlamedCall call, uint32_t stack = format::kNoIndex);

  const Process& process_;
  Symbols* symbols_;
  SharedCalls& shared_;
  std::map<uint32_t, CallPtr> by_site_;
};

}  // namespace hpcdiag::hangs
