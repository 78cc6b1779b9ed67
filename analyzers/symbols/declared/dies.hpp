// Reads DWARF's entries for variables and their types.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <string_view>

#include "analyzers/symbols/declared/declared.hpp"

namespace hpcdiag::declared {

using Die = Dwarf_Die;

inline constexpr int kDeepestEntry = 32;  // damaged entries may refer to each other

std::vector<Die> children_of(Die die);
int tag_of(Die die);
std::string_view name_of(Die die);
bool has(Die die, unsigned attribute);
std::optional<Die> referred(Die die, unsigned attribute);
std::optional<Die> type_of(Die die);  // without typedefs and qualifiers; nothing for void
uint64_t size_of(Die type);           // 0 if it is unknown
bool is_fortran_entry(Die die);

// Adds the scalars of a `type` that lies at `offset` in the variable.
void add_scalars(Variable& variable, Die type, std::string path, uint64_t offset);
Variable variable_of(std::string name, Die type);

}  // namespace hpcdiag::declared
