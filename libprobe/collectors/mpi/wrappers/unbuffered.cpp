#include "libprobe/collectors/mpi/wrappers/unbuffered.hpp"

#include <algorithm>

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/format/libraries.hpp"
#include "libprobe/loader/loaded_elf.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// These pass on the sends that the user wrote.
constexpr auto kBindings = std::to_array<std::string_view>({"/mpi4py/", "libffi", "libboost_mpi"});

bool is_installed(const LoadedElf& module) {
  const std::string_view path = module.name().empty() ? program_path() : module.path();
  const auto holds = [path](std::string_view part) { return path.find(part) != path.npos; };
  const auto starts = [](std::string_view text) {
    return [text](std::string_view start) { return text.starts_with(start); };
  };
  return std::ranges::none_of(kBindings, holds) &&
         (std::ranges::any_of(format::kMiddlewareFiles, starts(file_name(path))) ||
          std::ranges::any_of(format::kSystemRoots, starts(path)) ||
          std::ranges::any_of(format::kPackageFolders, holds));
}

}  // namespace

bool sends_synchronously(const void* caller) {
  if (!library_is_recorded()) return false;
  return mpi_record().unbuffered != 0 || (verifies() && !module_matches(caller, is_installed));
}

}  // namespace hpcdiag::probe::mpi
