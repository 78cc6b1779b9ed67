#include "analyzers/symbols/declared/call_text.hpp"

#include <algorithm>
#include <cctype>

#include "analyzers/symbols/fortran_calls.hpp"

namespace hpcdiag::declared {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLongestCall = 2048;

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::string with_case(std::string_view text, int (*change)(int)) {
  std::string changed(text);
  for (char& letter : changed)
    letter = static_cast<char>(change(static_cast<unsigned char>(letter)));
  return changed;
}

// From the call on the line up to any directive, without blanks and comments.
std::string c_code_from(std::string_view source, uint32_t line, std::string_view function) {
  for (; line > 1 && !source.empty(); --line)
    source.remove_prefix(std::min(source.find('\n'), source.size() - 1) + 1);
  const std::string_view own = source.substr(0, source.find('\n'));
  const size_t start = own.find(function);
  if (start == kNone || own.find(function, start + 1) != kNone) return "";
  std::string code;
  for (source = source.substr(start, kLongestCall); !source.empty() && source[0] != '#';) {
    size_t taken = 1;
    if (source.starts_with("//")) {
      taken = source.find('\n');
    } else if (source.starts_with("/*")) {
      taken = std::min(source.find("*/"), source.size()) + 2;
    } else if (std::isspace(static_cast<unsigned char>(source[0])) == 0) {
      code += source[0];
    }
    source.remove_prefix(std::min(taken, source.size()));
  }
  return code;
}

}  // namespace

size_t name_length(std::string_view text) {
  return std::ranges::find_if_not(text, is_in_name) - text.begin();
}

size_t past_brackets(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (std::string_view("([{").find(text[at]) != kNone) ++depth;
    if (std::string_view(")]}").find(text[at]) != kNone && --depth == 0) return at + 1;
  }
  return kNone;
}

size_t find_outside_brackets(std::string_view text, std::string_view characters) {
  for (size_t at = 0; at < text.size();) {
    if (characters.find(text[at]) != kNone) return at;
    const size_t step =
        std::string_view("([{").find(text[at]) != kNone ? past_brackets(text.substr(at)) : 1;
    if (step == kNone) break;
    at += step;
  }
  return kNone;
}

std::vector<std::string> call_arguments(std::string_view path, std::string_view source,
                                        uint32_t line, std::string_view function) {
  const bool fortran = is_fortran(path);
  const std::string name = fortran ? with_case(function, std::tolower) : std::string(function);
  const std::string code =
      fortran ? fortran_statement(path, source, line) : c_code_from(source, line, function);
  const size_t start = code.find(name);
  if (name.empty() || start == kNone || (fortran && code.find(name, start + 1) != kNone)) return {};
  std::string_view list = std::string_view(code).substr(start + name.size());
  if (list.starts_with("_c(")) list.remove_prefix(2);
  if (!list.starts_with('(') || past_brackets(list) == kNone) return {};
  list = list.substr(1, past_brackets(list) - 2);
  std::vector<std::string> arguments;
  for (size_t comma = 0; comma != kNone; list.remove_prefix(comma == kNone ? 0 : comma + 1)) {
    comma = find_outside_brackets(list, ",");
    const std::string_view argument = list.substr(0, comma);
    if (fortran && find_outside_brackets(argument, "=") != kNone) break;  // keywords, in any order
    arguments.emplace_back(argument);
  }
  return arguments;
}

std::string mpi_constant(std::string_view argument) {
  std::string name = with_case(argument, std::toupper);
  return name.starts_with("MPI_") && name_length(name) == name.size() ? name : "";
}

}  // namespace hpcdiag::declared
