// Keeps the CurrentStackRecords up to date, from the samples that are taken anyway.
#pragma once

namespace hpcdiag::probe::profile {

// For the `sample` hook, after sample_sleeping_threads(), while libraries stay loaded.
void store_current_stacks();

}  // namespace hpcdiag::probe::profile
