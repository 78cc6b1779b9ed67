#include "analyzers/symbols/ownership.hpp"

#include <algorithm>
#include <array>

#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "libprobe/format/libraries.hpp"

namespace hpcdiag {
namespace {

// clang-format off
constexpr auto kRuntimeFiles = std::to_array<std::string_view>({
    "libc.", "libc-", "ld-", "libm.", "libdl.", "libpthread", "librt.", "linux-vdso", "libgcc_s",
    "libstdc++", "libc++", "libgfortran", "libifcore", "libflang", "libasan", "libffi"});

// For middleware that was linked statically or inlined.
constexpr auto kMiddlewareFunctions = std::to_array<std::string_view>({
    "std::", "__gnu_cxx::", "boost::", "MPI::", "Kokkos::", "thrust::", "PMPI_", "Petsc", "H5",
    "BI_", "Cblacs_", "blacs_", "GOMP_", "__kmp", "__libc_", "__cuda", "__device_stub",
    "__gthread_", "hpcdiag_region_", "hpcdiag::Region::",
    "__wrapper__device_stub", "libcudart_static_"});

constexpr auto kMiddlewareFolders = std::to_array<std::string_view>({
    "/usr/include/", "/include/c++/", "/include/boost/", "/include/petsc", "/openmpi/ompi/",
    "/mpi4py/", "/petsc4py/", "/h5py/", "/lib-dynload/", "<frozen ", "<__array_function__",
    "/include/crt/", "/include/cuda_runtime", "/nvtx3/", ".cudafe1.stub.c", "-packages/torch/"});
// clang-format on

// nvcc links the runtime into the program, without lines: cudaMemcpy, cudaLaunchKernel...
bool is_static_cuda_runtime(const SourceFrame& frame) {
  constexpr std::string_view kPrefix = "cuda";
  return frame.line == 0 && frame.function.starts_with(kPrefix) &&
         frame.function.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == kPrefix.size();
}

}  // namespace

bool is_kernel_launcher(std::string_view function, std::string_view callee) {
  if (callee.find("__device_stub_") == std::string_view::npos) return false;
  function = function.substr(0, function.find_first_of("<(", 1));
  function.remove_prefix(function.find_last_of(": ") + 1);
  // nvcc names the stub after the kernel's mangled name, and a template's wrapper after its own.
  const std::string name(function);
  return callee.find(std::to_string(name.size()) + name) != std::string_view::npos ||
         callee.substr(0, callee.find_first_of("<(", 1)).ends_with("stub_" + name);
}

bool is_language_runtime(std::string_view module_path) {
  return starts_with_any(file_name(module_path), kRuntimeFiles);
}

Owner owner_of(std::string_view module_path, const SourceFrame& frame) {
  if (is_language_runtime(module_path) || frame.function == "_start" ||
      is_static_cuda_runtime(frame) ||
      starts_with_any(file_name(module_path), format::kMiddlewareFiles) ||
      starts_with_any(frame.function, kMiddlewareFunctions) ||
      contains_any(module_path, kMiddlewareFolders) ||
      contains_any(frame.path, kMiddlewareFolders) || file_name(frame.path) == "hpcdiag.py" ||
      file_name(frame.path) == "contextlib.py") {
    return Owner::kMiddleware;
  }
  const std::string_view file = module_path.empty() ? frame.path : module_path;
  return starts_with_any(file, format::kSystemRoots) || contains_any(file, format::kPackageFolders)
             ? Owner::kInstalled
             : Owner::kUser;
}

}  // namespace hpcdiag
