// Whose code a frame is, which decides the frame that gets the blame.
#pragma once

#include <string_view>

#include "analyzers/symbols/source_frame.hpp"

namespace hpcdiag {

// The likeliest to be at fault comes first.
enum class Owner {
  kUser,
  kInstalled,   // in a system folder, but may well be the application
  kMiddleware,  // acts for its caller
};

// `module_path` is empty for a script's frame.
Owner owner_of(std::string_view module_path, const SourceFrame& frame);

// The host function that nvcc writes for a kernel. It has the kernel's line, not the launch's.
bool is_kernel_launcher(std::string_view function, std::string_view callee);

// The C library and its like, whose lines help no user and are slow to load.
bool is_language_runtime(std::string_view module_path);

}  // namespace hpcdiag
