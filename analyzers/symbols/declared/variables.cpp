#include "analyzers/symbols/declared/variables.hpp"

#include <algorithm>
#include <cstdlib>

namespace hpcdiag::declared {
namespace {

constexpr size_t kMostViews = 64;  // of one address; with more, none is trusted
constexpr int kLongestUse = 3;     // a chain of modules that use each other

bool is_variable(Die die) {
  return tag_of(die) == DW_TAG_variable || tag_of(die) == DW_TAG_formal_parameter;
}

// The location, where it is a single operation.
std::optional<Dwarf_Op> simple_location(Die die, unsigned name, uint64_t instruction) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr ||
      dwarf_getlocation_addr(&attribute, instruction, &operations, &count, 1) != 1 || count != 1) {
    return {};
  }
  Dwarf_Op operation = operations[0];
  Dwarf_Attribute indexed;
  if (operation.atom == DW_OP_addrx &&
      dwarf_getlocation_attr(&attribute, operations, &indexed) == 0 &&
      dwarf_formaddr(&indexed, &operation.number) == 0) {
    operation.atom = DW_OP_addr;
  }
  return operation;
}

// The linker leaves the variables that it dropped at address 0.
uint64_t address_of(Die variable) {
  const std::optional location = simple_location(variable, DW_AT_location, 0);
  return location && location->atom == DW_OP_addr ? location->number : 0;
}

uint64_t bytes_of(Die variable) {
  const std::optional<Die> type = type_of(variable);
  return type ? size_of(*type) : 0;
}

// Old programs send all of a common block through its first member, so it counts as one variable.
Variable common_block(Die block, uint64_t start, uint64_t end) {
  Variable whole;
  const std::string name(name_of(block));
  whole.name = "/" + (name == "__BLNK__" ? "" : name) + "/";
  whole.bytes = whole.element_bytes = end - start;
  for (const Die member : children_of(block)) {
    if (const std::optional<Die> type = type_of(member); type && address_of(member) != 0)
      add_scalars(whole, *type, " " + std::string(name_of(member)), address_of(member) - start);
  }
  return whole;
}

struct FrameSearch {
  void look_in(Die scope, bool in_scope, int depth) {
    for (Die child : children_of(scope)) {
      if (is_variable(child)) {
        consider(child, in_scope);
      } else if (depth < kDeepestEntry && (tag_of(child) == DW_TAG_lexical_block ||
                                           tag_of(child) == DW_TAG_inlined_subroutine)) {
        look_in(child, dwarf_haspc(&child, instruction) > 0, depth + 1);
      }
    }
  }

  void consider(Die variable, bool in_scope) {
    const std::optional location = simple_location(variable, DW_AT_location, instruction);
    if (!location || location->atom != DW_OP_fbreg) return;
    const uint64_t into = offset - location->number;
    if (into >= bytes_of(variable)) return;
    found.push_back(variable_of(std::string(name_of(variable)), *type_of(variable)));
    found.back().offset = into;
    found.back().in_scope = in_scope && !name_of(variable).empty();
  }

  uint64_t instruction;
  int64_t offset;  // from the frame base
  std::vector<Variable> found = {};
};

// The entries that hold this one, innermost first.
std::vector<Die> enclosing(Die die) {
  Die* scopes = nullptr;
  const int count = dwarf_getscopes_die(&die, &scopes);
  std::vector<Die> found;
  if (count > 1) found.assign(scopes + 1, scopes + count);
  std::free(scopes);
  return found;
}

// Whether the class and all its bases are described.
bool is_complete(Die type, int depth) {
  if (has(type, DW_AT_declaration) || depth > kDeepestEntry) return false;
  return std::ranges::all_of(children_of(type), [depth](Die child) {
    const std::optional<Die> base =
        tag_of(child) == DW_TAG_inheritance ? type_of(child) : std::nullopt;
    return !base || is_complete(*base, depth + 1);
  });
}

}  // namespace

std::optional<Die> member_named(Die type, std::string_view name, int depth) {
  const std::vector<Die> children = children_of(type);
  for (const Die child : children) {
    if ((tag_of(child) == DW_TAG_member || is_variable(child)) && name_of(child) == name)
      return child;
  }
  for (const Die child : children) {
    const std::optional<Die> base =
        tag_of(child) == DW_TAG_inheritance ? type_of(child) : std::nullopt;
    if (!base || depth > kDeepestEntry) continue;
    if (const std::optional<Die> member = member_named(*base, name, depth + 1)) return member;
  }
  return {};
}

void Variables::index() {
  if (is_indexed_) return;
  is_indexed_ = true;
  Dwarf_CU* unit = nullptr;
  for (Die die;
       dwarf_get_units(debug_info_.dwarf(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
    add_statics(die, 0);
}

void Variables::add_statics(Die scope, int depth) {
  for (const Die child : children_of(scope)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_variable) {
      if (const uint64_t start = address_of(child))
        statics_.push_back({start, start + bytes_of(child), child});
    } else if (tag == DW_TAG_common_block) {
      Static block{UINT64_MAX, 0, child};
      for (const Die member : children_of(child)) {
        const uint64_t start = address_of(member);
        if (start == 0) continue;
        block.start = std::min(block.start, start);
        block.end = std::max(block.end, start + bytes_of(member));
      }
      statics_.push_back(block);
    } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module ||
               (tag == DW_TAG_namespace && name_of(child) != "std")) {
      if (has(child, DW_AT_declaration) || depth > kDeepestEntry) continue;
      if (tag == DW_TAG_module) modules_.emplace(name_of(child), child);
      add_statics(child, depth + 1);
    }
  }
}

std::vector<Variable> Variables::at_address(uint64_t address) {
  index();
  std::vector<Variable> found;
  for (const auto& [start, end, die] : statics_) {
    if (address < start || address >= end) continue;
    Variable variable = tag_of(die) == DW_TAG_common_block
                            ? common_block(die, start, end)
                            : variable_of(std::string(name_of(die)), *type_of(die));
    variable.offset = address - start;
    if (std::ranges::find(found, variable) == found.end()) found.push_back(std::move(variable));
    if (found.size() > kMostViews) return {};
  }
  return found;
}

// Other frame bases, such as the stack pointer, move while arguments are pushed.
std::vector<Variable> Variables::in_frame(uint64_t instruction, int64_t offset) {
  constexpr int64_t kAboveRbp = 16;
  const std::vector<Die> scopes = debug_info_.scopes_at(instruction);
  const std::optional base = scopes.empty()
                                 ? std::nullopt
                                 : simple_location(scopes.front(), DW_AT_frame_base, instruction);
  if (!base || (base->atom != DW_OP_call_frame_cfa && base->atom != DW_OP_reg6)) return {};
  FrameSearch search{instruction, base->atom == DW_OP_reg6 ? offset + kAboveRbp : offset};
  search.look_in(scopes.front(), true, 0);
  return std::move(search.found);
}

std::optional<Die> Variables::declared_in(Die scope, std::string_view name, int depth) {
  if (depth > kLongestUse) return {};
  if (tag_of(scope) == DW_TAG_module && has(scope, DW_AT_declaration)) {
    index();
    if (const auto module = modules_.find(name_of(scope)); module != modules_.end())
      scope = module->second;
  }
  const std::vector<Die> children = children_of(scope);
  for (const Die child : children) {
    const bool is_constant = tag_of(child) == DW_TAG_constant;
    if ((is_variable(child) || is_constant) && name_of(child) == name) return child;
    if (tag_of(child) == DW_TAG_common_block) {
      if (const std::optional<Die> member = member_named(child, name)) return member;
    } else if (tag_of(child) == DW_TAG_imported_declaration) {
      const std::optional<Die> imported = referred(child, DW_AT_import);
      if (imported && is_variable(*imported) &&
          name_of(name_of(child).empty() ? *imported : child) == name) {
        return imported;
      }
    }
  }
  for (const Die child : children) {
    const bool is_use = tag_of(child) == DW_TAG_imported_module && is_fortran_entry(child);
    const std::optional<Die> module = is_use ? referred(child, DW_AT_import) : std::nullopt;
    if (!module) continue;
    for (const Die renamed : children_of(child)) {
      if (name_of(renamed) == name) return referred(renamed, DW_AT_import);
    }
    if (const std::optional<Die> found = declared_in(*module, name, depth + 1)) return found;
  }
  return {};
}

std::optional<Die> Variables::named(uint64_t instruction, std::string_view name) {
  std::vector<Die> scopes = debug_info_.scopes_at(instruction);
  if (scopes.empty()) return {};
  for (;; scopes.pop_back()) {
    // What was optimized away may be listed only in the scope's abstract form.
    for (const Die scope :
         {scopes.back(), referred(scopes.back(), DW_AT_abstract_origin).value_or(scopes.back())}) {
      if (const std::optional<Die> found = declared_in(scope, name, 0)) return found;
    }
    if (scopes.size() == 1 || tag_of(scopes.back()) == DW_TAG_inlined_subroutine) break;
  }
  Die function = referred(scopes.back(), DW_AT_abstract_origin).value_or(scopes.back());
  if (const std::optional<Die> self = declared_in(function, "this", 0);
      self && !is_fortran_entry(function)) {
    const std::optional<Die> pointer = type_of(*self);
    const std::optional<Die> type = pointer ? type_of(*pointer) : std::nullopt;
    if (!type) return {};
    if (const std::optional<Die> member = member_named(*type, name)) return member;
    if (!is_complete(*type, 0)) return {};
  }
  function = referred(function, DW_AT_specification).value_or(function);
  for (const Die scope : enclosing(function)) {
    if (const std::optional<Die> found = declared_in(scope, name, 0)) return found;
  }
  return {};
}

}  // namespace hpcdiag::declared
