// Code that the user did not write, by its path. The probe and the analyzers must agree on it.
#pragma once

#include <array>
#include <string_view>

namespace hpcdiag::format {

// clang-format off
// The starts of the names of libraries that act for their caller.
inline constexpr auto kMiddlewareFiles = std::to_array<std::string_view>({
    "libmpi.", "libmpi_", "libmpich", "libmpicxx", "libmpifort", "libopen-pal", "libopen-rte",
    "mca_", "libmca_", "libpmi", "libucp", "libucs", "libuct", "libfabric",
    "python", "libpython", "libpetsc", "libslepc", "libHYPRE", "libsuperlu", "libparmetis",
    "libptscotch", "libmumps", "libsmumps", "libdmumps", "libcmumps", "libzmumps", "libtrilinos",
    "libscalapack", "libblacs", "libblas", "liblapack", "libopenblas", "libmkl_", "libfftw",
    "libhdf5", "libnetcdf", "libpnetcdf", "libadios", "libboost_", "libcaf_", "libkokkos",
    "libstarpu", "libcuda", "libcublas", "libcusolver", "libcusparse", "libcufft", "libcudnn",
    "libcupti", "libnccl", "libgomp", "libomp.", "libiomp", "libtbb", "libhpcdiag"});

inline constexpr auto kSystemRoots = std::to_array<std::string_view>({
    "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib/", "/lib64/", "/bin/"});

inline constexpr auto kPackageFolders = std::to_array<std::string_view>({
    "/site-packages/", "/dist-packages/", "/lib/python3"});
// clang-format on

}  // namespace hpcdiag::format
