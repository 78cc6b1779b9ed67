#include "analyzers/symbols/debug_info.hpp"

#include <dwarf.h>

#include "analyzers/symbols/names.hpp"

namespace hpcdiag {
namespace {

constexpr int kDeepestNesting = 256;

std::string string_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

std::string function_name(Dwarf_Die& die) {
  const std::string linkage_name = string_attribute(die, DW_AT_linkage_name);
  if (linkage_name.starts_with("_Z")) return source_name(linkage_name);
  std::string name = string_attribute(die, DW_AT_name);
  // Only the compiler's own functions, such as OpenMP regions, have a symbol for a name.
  const bool artificial = name.find('.') != std::string::npos || name == "MAIN__";
  return artificial ? source_name(name) : name;
}

std::string full_path(Dwarf_Die& unit, const char* path) {
  if (path == nullptr) return "";
  const std::string folder = string_attribute(unit, DW_AT_comp_dir);
  return *path == '/' || !folder.starts_with('/') ? path : folder + '/' + path;
}

SourceFrame call_site(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const char* path = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    path = dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), nullptr, nullptr);
  }
  return {full_path(unit, path), static_cast<uint32_t>(number_attribute(inlined, DW_AT_call_line)),
          ""};
}

// The function, then its scopes at the address, outermost first.
std::vector<Dwarf_Die> scope_path(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> path = {scope};
  for (int depth = 0; depth < kDeepestNesting && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_haspc(&scope, address) <= 0) {
      if (dwarf_siblingof(&scope, &scope) != 0) return path;
    }
    path.push_back(scope);
  }
  return path;
}

// The same with only what is inlined.
std::vector<Dwarf_Die> inline_path(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> path = {function};
  for (Dwarf_Die& scope : scope_path(function, address)) {
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) path.push_back(scope);
  }
  return path;
}

}  // namespace

DebugInfo::DebugInfo(Elf* elf) : dwarf_(dwarf_begin_elf(elf, DWARF_C_READ, nullptr)) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_ != nullptr &&
         dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    add_extents(die, units_);
  }
}

DebugInfo::~DebugInfo() {
  dwarf_end(dwarf_);
}

void DebugInfo::add_extents(Dwarf_Die die, Extents& extents) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    // The linker leaves the code that it dropped at address 0.
    if (start != 0 && start < end) extents.emplace(start, Extent{end, die});
  }
}

void DebugInfo::add_functions(Dwarf_Die parent, Extents& extents, int depth) {
  Dwarf_Die die;
  if (depth > kDeepestNesting || dwarf_child(&parent, &die) != 0) return;
  do {
    if (dwarf_tag(&die) == DW_TAG_subprogram) add_extents(die, extents);
    add_functions(die, extents, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

const DebugInfo::Extent* DebugInfo::covering(const Extents& extents, uint64_t address) {
  auto after = extents.upper_bound(address);
  if (after == extents.begin()) return nullptr;
  const Extent& extent = (--after)->second;
  return address < extent.end ? &extent : nullptr;
}

// dwarf_getsrc_die() would give the last of the lines that share the address.
uint32_t DebugInfo::first_line(uint64_t function) const {
  const Extent* unit = covering(units_, function);
  if (unit == nullptr) return 0;
  Dwarf_Die die = unit->die;
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  if (dwarf_getsrclines(&die, &rows, &count) != 0) return 0;
  for (size_t at = 0; at < count; ++at) {
    Dwarf_Line* row = dwarf_onesrcline(rows, at);
    Dwarf_Addr address = 0;
    bool starts_statement = false;
    bool ends_sequence = false;
    int line = 0;
    if (dwarf_lineaddr(row, &address) != 0 || address != function) continue;
    dwarf_linebeginstatement(row, &starts_statement);
    dwarf_lineendsequence(row, &ends_sequence);
    if (starts_statement && !ends_sequence && dwarf_lineno(row, &line) == 0) return line;
  }
  return 0;
}

std::string DebugInfo::producer_at(uint64_t address) const {
  const Extent* unit = covering(units_, address);
  if (unit == nullptr) return "";
  Dwarf_Die die = unit->die;
  return string_attribute(die, DW_AT_producer);
}

std::map<std::string, std::string> DebugInfo::producers() const {
  std::map<std::string, std::string> producers;
  for (const auto& [start, unit] : units_) {
    Dwarf_Die die = unit.die;
    const auto [entry, is_new] = producers.try_emplace(string_attribute(die, DW_AT_name));
    if (is_new) entry->second = string_attribute(die, DW_AT_producer);
  }
  return producers;
}

const DebugInfo::Extent* DebugInfo::function_at(Dwarf_Die unit, uint64_t address) {
  const auto [functions, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&unit));
  if (is_new) add_functions(unit, functions->second, 0);
  return covering(functions->second, address);
}

std::vector<Dwarf_Die> DebugInfo::scopes_at(uint64_t address) {
  const Extent* unit = covering(units_, address);
  const Extent* function = unit == nullptr ? nullptr : function_at(unit->die, address);
  return function == nullptr ? std::vector<Dwarf_Die>() : scope_path(function->die, address);
}

InlineChain DebugInfo::resolve(uint64_t address) {
  const Extent* unit_extent = covering(units_, address);
  if (unit_extent == nullptr) return {};
  Dwarf_Die unit = unit_extent->die;

  InlineChain chain(1);
  int line = 0;
  if (Dwarf_Line* row = dwarf_getsrc_die(&unit, address); dwarf_lineno(row, &line) == 0) {
    chain[0] = {full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line),
                ""};
  }
  const Extent* function = function_at(unit, address);
  if (function == nullptr) return chain;

  std::vector<Dwarf_Die> path = inline_path(function->die, address);
  for (; !path.empty(); path.pop_back()) {
    chain.back().function = function_name(path.back());
    if (path.size() > 1) chain.push_back(call_site(unit, path.back()));
  }
  return chain;
}

}  // namespace hpcdiag
