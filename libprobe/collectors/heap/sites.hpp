// The live bytes of each allocating stack. A program has tens of thousands of stacks that never
// hold much: they are counted in the probe's own memory, and only the others enter the capture.
#pragma once

#include <cstdint>

#include "libprobe/objects/failed_allocations.hpp"

namespace hpcdiag::probe::heap {

struct Amount {
  uint64_t bytes;
  uint64_t blocks;
  uint64_t variance;
};

// For --heap: from now on small sites get a record too, and regions are told apart.
void record_small_sites();

// Returns the site of the calling thread's stack. `frame` is that of a caller inside the probe.
uint32_t count_allocated_here(const Amount& amount, const uintptr_t* frame);

void count_released(uint32_t site, const Amount& amount);

// Undoes count_released.
void count_restored(uint32_t site, const Amount& amount);

void find_holders(LargestHolders& holders);

// From the `sample` hook.
void sample_sites();

}  // namespace hpcdiag::probe::heap
