// Records what the members of a communicator, window or file must agree on in each collective: see
// format/mpi_collectives.hpp. MPI has them call these one at a time, so a call takes no lock.
#pragma once

#include "libprobe/collectors/mpi/accounting/call_site_cache.hpp"

namespace hpcdiag::probe::mpi::collectives {

// `parent` is null unless all of its members took part in making `communicator`.
void created(Communicator& communicator, const Communicator* parent);
void freed(Communicator& communicator);

// For the call that Communicator::enter_collective has just counted. This sets any `cursor`.
void record(Arguments arguments, Communicator& communicator, uint32_t site,
            CollectiveCursor* cursor);

// `cached` is null for a call that the call-site cache lacks.
void before_timed_call(auto arguments, Communicator& communicator, uint32_t site,
                       CachedCall* cached) {
  const uint64_t number = communicator.collectives();
  if (cached != nullptr && cached->collective.fits(arguments, number - 1))
    return cached->collective.count(number);
  record(arguments.any(), communicator, site, cached == nullptr ? nullptr : &cached->collective);
}

}  // namespace hpcdiag::probe::mpi::collectives
