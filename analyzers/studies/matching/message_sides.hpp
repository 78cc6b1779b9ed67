// The two sides of the messages with one envelope, and the first pair of them that does not fit.
// format/mpi_messages.hpp says how they are numbered.
#pragma once

#include <map>
#include <optional>

#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_messages.hpp"

namespace hpcdiag::messages {

// What tallies refer to, by keys that are the same in every rank.
struct Catalog {
  std::map<uint64_t, misuse::Call> calls;
  std::map<uint64_t, format::MpiSignatureRecord> signatures;
  std::map<uint64_t, std::string> communicators;

  uint64_t add(const misuse::Call& call);
  uint64_t add(const format::MpiSignatureRecord* signature);  // 0 for null
  uint64_t add(const std::string& communicator);
  void merge(const Catalog& other);
  const format::MpiSignatureRecord* signature(uint64_t key) const;
};

// An MpiTallyRecord, with keys in the place of indexes.
struct Tally {
  uint64_t call = 0;
  uint64_t signature = 0;  // 0 if it is unknown, or the messages are empty
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t first_ns = 0;
  uint32_t first_bytes = 0;
  uint32_t least_bytes = 0;
  uint16_t wildcard = format::MpiTallyRecord::kNoWildcard;
};

struct Side {
  uint64_t total() const;

  std::vector<Tally> tallies;
  uint64_t withdrawn = 0;     // of those, the ones that failed or were cancelled
  uint64_t cancels = 0;       // so many more may have been
  uint64_t unsettled = 0;     // receives that are in no tally, and may have taken a message
  bool is_ordered = true;     // the nth send went to the nth receive, as far as this side knows
  bool is_finalized = false;  // the rank
  bool has_moved_on = false;  // the rank is in MPI_Finalize or a collective, or past the former
  uint64_t host = 0;
  uint64_t boot_unix_ns = 0;  // when the clock of `first_ns` started
  uint64_t communicator = 0;  // its name in the Catalog
};

// From best to worst.
enum class Fit {
  kFits,
  kOtherName,  // the elements are laid out alike: MPI_LONG and MPI_INT64_T
  kOtherKind,  // likewise, but mean other things: MPI_INT and MPI_UNSIGNED
  kDiffers,
};

// The best that any message of `send` can fit `receive`.
Fit fit_of(const Catalog& catalog, const Tally& send, const Tally& receive);

struct Misfit {
  Fit fit = Fit::kDiffers;
  Tally send;
  Tally receive;
  uint64_t number = 0;    // of the message; 0 if it is not known
  bool is_guess = false;  // that some pair does not fit is certain, but other lines may be it
};

// Nothing unless no way to match the sides avoids it. For the pool, which has no order but whose
// numbers agree, pass sides that are finalized and `is_pool`.
std::optional<Misfit> first_misfit(const Catalog& catalog, const Side& sends, const Side& receives,
                                   bool is_pool = false);

// A send in ready mode that began before its receive was posted.
std::optional<Misfit> early_ready_send(const Catalog& catalog, const Side& sends,
                                       const Side& receives);

}  // namespace hpcdiag::messages
