#include "analyzers/symbols/declared/expressions.hpp"

#include "analyzers/model/matching.hpp"
#include "analyzers/symbols/declared/call_text.hpp"

namespace hpcdiag::declared {
namespace {

constexpr size_t kNone = std::string_view::npos;

using Type = std::optional<Die>;

bool is(const Type& type, int tag) {
  return type && tag_of(*type) == tag;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_name(std::string_view& text) {
  const std::string_view name = text.substr(0, name_length(text));
  text.remove_prefix(name.size());
  return name;
}

bool take_brackets(std::string_view& text, char opening) {
  if (!text.starts_with(opening) || past_brackets(text) == kNone) return false;
  text.remove_prefix(past_brackets(text));
  return true;
}

// Leaves out what changes neither the address's storage nor its type: outer parentheses, a cast
// to void, and an added offset.
std::string_view without_wrapping(std::string_view text) {
  for (size_t before = kNone; text.size() != before;) {
    before = text.size();
    for (const char* cast : {"(void*)", "(constvoid*)", "static_cast<void*>",
                             "static_cast<constvoid*>", "reinterpret_cast<void*>"}) {
      take(text, cast);
    }
    if (text.starts_with("const_cast<") && text.find(">(") != kNone)
      text.remove_prefix(text.find(">(") + 1);
    if (text.starts_with('(') && past_brackets(text) == text.size())
      text = text.substr(1, text.size() - 2);
    if (find_outside_brackets(text, "?") == kNone)
      text = text.substr(0, find_outside_brackets(text, "+"));
  }
  return text;
}

class Reader {
 public:
  Reader(Variables& variables, uint64_t instruction, Argument& argument)
      : variables_(variables), instruction_(instruction), argument_(argument) {}

  // The type of the elements.
  Type fortran(std::string_view text) {
    for (Type type = root(take_name(text)); type; type = member(type, take_name(text), "%")) {
      for (int depth = 0;
           depth < kDeepestEntry && (is(type, DW_TAG_array_type) || is(type, DW_TAG_pointer_type));
           ++depth)
        type = element(type);
      while (take_brackets(text, '(')) continue;
      if (text.empty()) return type;
      if (!take(text, "%")) break;
    }
    return {};
  }

  // The type that it points to.
  Type c(std::string_view text) {
    if (take(text, "&")) return object(without_wrapping(text));
    for (const std::string_view call : {".data()", ".get()", "->data()"}) {
      if (!text.ends_with(call)) continue;
      const Type container = object(text.substr(0, text.size() - call.size()));
      return element(call.starts_with('-') ? element(container) : container);
    }
    const Type pointer = object(text);
    if (!is(pointer, DW_TAG_pointer_type) && !is(pointer, DW_TAG_array_type)) return {};
    points_to_void_ = !type_of(*pointer);
    return element(pointer);
  }

  bool points_to_void() const { return points_to_void_; }
  const std::string& name() const { return name_; }

 private:
  Type root(std::string_view name) {
    const std::optional<Die> variable = variables_.named(instruction_, name);
    if (name.empty() || !variable) return {};
    name_ = argument_.root = name;
    argument_.is_dummy = tag_of(*variable) == DW_TAG_formal_parameter;
    argument_.is_within_root =
        tag_of(*variable) != DW_TAG_member && !(argument_.is_fortran && argument_.is_dummy);
    return referent(type_of(*variable));
  }

  Type referent(Type type) {
    if (!is(type, DW_TAG_reference_type) && !is(type, DW_TAG_rvalue_reference_type)) return type;
    argument_.is_within_root = false;
    return type_of(*type);
  }

  Type member(Type type, std::string_view name, std::string_view separator) {
    const std::optional<Die> found =
        type && !name.empty() ? member_named(*type, name) : std::nullopt;
    if (!found || is(type, DW_TAG_union_type)) return {};
    name_.append(separator).append(name);
    return referent(type_of(*found));
  }

  // Of an array, a pointer or a container of the standard library.
  Type element(Type type) {
    if (!type) return {};
    if (is(type, DW_TAG_array_type) && !has(*type, DW_AT_data_location)) return type_of(*type);
    if (!name_of(*type).starts_with("array<")) argument_.is_within_root = false;
    if (is(type, DW_TAG_array_type) || is(type, DW_TAG_pointer_type)) return type_of(*type);
    if (!starts_with_any(name_of(*type),
                         {"vector<", "array<", "valarray<", "span<", "unique_ptr<", "shared_ptr<"}))
      return {};
    for (const Die child : children_of(*type)) {
      if (tag_of(child) != DW_TAG_template_type_parameter) continue;
      const Type held = type_of(child);
      return is(held, DW_TAG_array_type) && size_of(*held) == 0 ? type_of(*held) : held;
    }
    return {};
  }

  Type object(std::string_view text, int depth = 0) {
    if (depth > kDeepestEntry) return {};
    if (take(text, "*")) return element(object(text, depth + 1));
    Type type;
    if (const std::string_view whole = text; take_brackets(text, '(')) {
      type = object(whole.substr(1, whole.size() - text.size() - 2), depth + 1);
    } else {
      type = root(take_name(text));
    }
    // DWARF has one type for all of an array's dimensions, so further subscripts keep its element.
    for (size_t dimensions_left = 0; type && !text.empty();) {
      if (take_brackets(text, '[')) {
        if (dimensions_left == 0 && is(type, DW_TAG_array_type))
          dimensions_left = children_of(*type).size();
        if (dimensions_left == 0 || --dimensions_left == 0) type = element(type);
      } else if (take(text, ".front()") || (take(text, ".at(") && take_to_closing(text))) {
        type = element(type);
      } else if (take(text, ".")) {
        type = member(type, take_name(text), ".");
      } else if (take(text, "->")) {
        type = member(element(type), take_name(text), "->");
      } else {
        return {};
      }
    }
    return type;
  }

  // For a text whose opening parenthesis has just been taken.
  static bool take_to_closing(std::string_view& text) {
    text = {text.data() - 1, text.size() + 1};
    return take_brackets(text, '(');
  }

  Variables& variables_;
  uint64_t instruction_;
  Argument& argument_;
  std::string name_;
  bool points_to_void_ = false;
};

bool is_cast(std::string_view text) {
  const size_t past = text.starts_with('(') ? past_brackets(text) : kNone;
  return starts_with_any(text, {"reinterpret_cast<", "static_cast<"}) ||
         (past != kNone && past < text.size() && text[past - 2] == '*');
}

}  // namespace

void read_expression(Variables& variables, uint64_t instruction, std::string_view text,
                     Argument& argument) {
  if (!argument.is_fortran) text = without_wrapping(text);
  argument.form =
      !argument.is_fortran && is_cast(text) ? Argument::Form::kCast : Argument::Form::kOther;
  if (argument.form == Argument::Form::kCast) return;
  Reader reader(variables, instruction, argument);
  const Type type = argument.is_fortran ? reader.fortran(text) : reader.c(text);
  if (!type && !reader.points_to_void()) return;
  argument.form = Argument::Form::kNamed;
  if (type) argument.element = variable_of(reader.name(), *type);
}

}  // namespace hpcdiag::declared
