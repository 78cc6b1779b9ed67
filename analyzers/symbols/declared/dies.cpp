#include "analyzers/symbols/declared/dies.hpp"

namespace hpcdiag::declared {
namespace {

constexpr size_t kMostScalars = 64;  // further members may hold anything

std::optional<uint64_t> number(Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &value) != 0) return {};
  return value;
}

class Flattener {
 public:
  explicit Flattener(Variable& variable) : scalars_(variable.scalars) {}

  // `at` has the path, offset and repeats so far.
  void add(Die type, Scalar at, int depth) {
    if (depth > kDeepestEntry || scalars_.size() >= kMostScalars || --entries_left_ < 0) return;
    at.bytes = size_of(type);
    at.type = name_of(type);
    switch (tag_of(type)) {
      case DW_TAG_base_type:
        return add_number(std::move(at), number(type, DW_AT_encoding).value_or(0));
      case DW_TAG_enumeration_type:
        at.type = "enum " + at.type;
        if (at.bytes > 1) scalars_.push_back(std::move(at));
        return;
      case DW_TAG_pointer_type:
        at.kind = Kind::kPointer;
        at.type = "pointer";
        if (!is_fortran_entry(type)) scalars_.push_back(std::move(at));
        return;
      case DW_TAG_array_type:
        return add_array(type, std::move(at), depth);
      case DW_TAG_structure_type:
      case DW_TAG_class_type:
        return add_members(type, at, depth);
      default:
        return;
    }
  }

 private:
  void add_number(Scalar at, uint64_t encoding) {
    const bool is_integer =
        (encoding == DW_ATE_signed || encoding == DW_ATE_unsigned) && at.bytes > 1;
    if (encoding == DW_ATE_complex_float) at.repeats.emplace_back(at.bytes /= 2, 2);
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float) {
      at.kind = Kind::kReal;
    } else if (is_integer) {
      at.kind = encoding == DW_ATE_signed ? Kind::kSigned : Kind::kUnsigned;
    } else if (encoding != DW_ATE_boolean) {
      return;
    }
    scalars_.push_back(std::move(at));
  }

  void add_array(Die type, Scalar at, int depth) {
    const std::optional<Die> element = type_of(type);
    const uint64_t stride = element ? size_of(*element) : 0;
    if (stride == 0 || at.bytes == 0) return;
    at.repeats.emplace_back(stride, at.bytes / stride);
    add(*element, std::move(at), depth + 1);
  }

  void add_members(Die type, const Scalar& whole, int depth) {
    const char separator = is_fortran_entry(type) ? '%' : '.';
    for (const Die member : children_of(type)) {
      if (tag_of(member) != DW_TAG_member && tag_of(member) != DW_TAG_inheritance) continue;
      const std::optional offset = number(member, DW_AT_data_member_location);
      const std::optional<Die> member_type = type_of(member);
      if (!offset || !member_type || has(member, DW_AT_bit_size)) continue;
      Scalar at = whole;
      at.offset += *offset;
      // The standard library's members, such as std::array's, mean nothing to the user.
      const std::string_view name = name_of(member);
      if (!name.empty() && !name.starts_with('_')) at.path.append(1, separator).append(name);
      add(*member_type, std::move(at), depth + 1);
    }
  }

  std::vector<Scalar>& scalars_;
  int entries_left_ = 4096;
};

}  // namespace

std::vector<Die> children_of(Die die) {
  std::vector<Die> children;
  if (dwarf_child(&die, &die) != 0) return children;
  do {
    children.push_back(die);
  } while (dwarf_siblingof(&die, &die) == 0);
  return children;
}

int tag_of(Die die) {
  return dwarf_tag(&die);
}

std::string_view name_of(Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

bool has(Die die, unsigned attribute) {
  return dwarf_hasattr(&die, attribute) != 0;
}

std::optional<Die> referred(Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, name, &attribute), &target) == nullptr)
    return {};
  return target;
}

std::optional<Die> type_of(Die die) {
  std::optional<Die> type = referred(die, DW_AT_type);
  if (!type || dwarf_peel_type(&*type, &*type) != 0) return {};
  return type;
}

uint64_t size_of(Die type) {
  Dwarf_Word bytes = 0;
  // Of a Fortran array with a descriptor, only the descriptor is in the variable.
  if (has(type, DW_AT_data_location) || dwarf_aggregate_size(&type, &bytes) != 0) return 0;
  return bytes;
}

bool is_fortran_entry(Die die) {
  Die unit;
  if (dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr) return false;
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
         language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
         language == DW_LANG_Fortran08;
}

void add_scalars(Variable& variable, Die type, std::string path, uint64_t offset) {
  Scalar at;
  at.path = std::move(path);
  at.offset = offset;
  Flattener(variable).add(type, std::move(at), 0);
}

Variable variable_of(std::string name, Die type) {
  Variable variable;
  variable.name = std::move(name);
  variable.bytes = size_of(type);
  add_scalars(variable, type, "", 0);
  for (int depth = 0; depth < kDeepestEntry && tag_of(type) == DW_TAG_array_type; ++depth)
    type = type_of(type).value_or(type);
  variable.element_bytes = size_of(type);
  return variable;
}

}  // namespace hpcdiag::declared
