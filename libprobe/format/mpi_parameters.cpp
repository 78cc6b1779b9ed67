#include "libprobe/format/mpi_parameters.hpp"

#include <algorithm>

#include "mpi_function_table.hpp"

namespace hpcdiag::format {

std::string_view parameter_name(const MpiFunction& function, size_t position) {
  if (function.category == CallCategory::kOneSided && position != kAbsent) {
    if (position == function.mode) return "assert";
    if (position == function.send.buffer) return "origin_addr";
    if (position == function.receive.buffer) return function.send ? "result_addr" : "origin_addr";
  }
  std::string_view names = function.known() ? kParameterNames[function.id] : "";
  for (; position != 0 && !names.empty(); --position)
    names.remove_prefix(std::min(names.find(' '), names.size() - 1) + 1);
  return names.substr(0, names.find(' '));
}

}  // namespace hpcdiag::format
