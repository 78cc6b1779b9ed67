// The executable and shared libraries of this process. These take the loader's lock: call them
// with none of the probe's held.
#pragma once

#include <string_view>

#include "libprobe/format/code.hpp"

namespace hpcdiag::probe {

// Records the module too, the first time it is seen.
format::Frame frame_of(const void* address);

// The file name of the module that holds `address`; empty for the executable and for none.
std::string_view library_name(const void* address);

bool is_probe_code(const void* address);

// Only ever rises, so an unchanged value means that no library is new.
uint64_t libraries_ever_loaded();

// The definition that `symbol` would have without the probe, even in a library that was opened with
// RTLD_LOCAL; null if there is none.
void* next_definition(const char* symbol);

// The variable or function that the job itself reaches under a name that the probe does not export.
// For variables this is not the next definition: the executable may hold the live copy.
void* job_symbol(const char* symbol);

}  // namespace hpcdiag::probe
