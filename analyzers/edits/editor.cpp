#include "analyzers/edits/editor.hpp"

#include <algorithm>
#include <cctype>

#include "analyzers/model/matching.hpp"
#include "analyzers/symbols/source_text.hpp"

namespace hpcdiag::edits {
namespace {

constexpr size_t kLineWidth = 80;  // without the indentation; Fortran allows 132 in all
constexpr size_t kLongestLine = 240;

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return lower;
}

// Where mpi4py's method for the function is, in either case: Isend and isend are both MPI_Isend.
size_t find_method(std::string_view code, std::string_view function) {
  std::string name = lower_case(function.substr(function.find('_') + 1));
  for (const std::string_view kind : {"comm_", "type_create_", "type_"}) {
    if (name.starts_with(kind)) name.erase(0, kind.size());
  }
  const std::string lower = lower_case(code);
  const size_t at = std::min(lower.find('.' + name + '('), lower.find(".create_" + name + '('));
  return at == std::string::npos ? at : at + 1;
}

}  // namespace

std::optional<SourceCall> call_in(const SourceFile& file, size_t statement,
                                  std::string_view function) {
  const std::string_view code = file.head(statement);
  const size_t name = file.language == Language::kPython
                          ? find_method(code, function)
                          : find_word(lower_case(code), lower_case(function));
  if (name == std::string_view::npos) return std::nullopt;
  const size_t begin = file.statements[statement].head.begin + name;
  const std::vector<Span> arguments = items_of(file.masked, file.masked.find('(', begin));
  if (arguments.empty() || arguments.back().end >= file.statements[statement].head.end)
    return std::nullopt;
  const auto has_keyword = [&file](Span argument) {
    const std::string_view text = file.code(argument);
    return contains(text.substr(0, text.find('(')), "=");
  };
  if (file.language == Language::kFortran && std::ranges::any_of(arguments, has_keyword))
    return std::nullopt;
  return SourceCall{statement, {begin, arguments.back().end + 1}, arguments};
}

std::optional<SourceCall> call_on_line(const SourceFile& file, uint32_t line,
                                       std::string_view function) {
  std::optional<SourceCall> found;
  for (size_t at = 1; at < file.statements.size(); ++at) {
    const Span head = file.statements[at].head;
    if (line < file.line_of(head.begin) || line > file.line_of(head.end - 1)) continue;
    std::optional<SourceCall> call = call_in(file, at, function);
    if (call && found) return std::nullopt;
    if (call) found = std::move(call);
  }
  return found;
}

bool calls_mpi(const SourceFile& file, std::string_view code,
               std::initializer_list<std::string_view> stems) {
  const std::string lower = lower_case(code);
  const std::string prefix = file.language == Language::kPython ? "." : "mpi_";
  return std::ranges::any_of(
      stems, [&](std::string_view stem) { return contains(lower, prefix + std::string(stem)); });
}

bool stands_alone(const SourceFile& file, const SourceCall& call) {
  const Span head = file.statements[call.statement].head;
  const std::string before = lower_case(file.spelling({head.begin, call.span.begin}));
  return is_one_of(before, {"", "call"}) &&
         is_one_of(file.spelling({call.span.end, head.end}), {"", ";"});
}

std::string variable_at(const SourceFile& file, Span argument) {
  std::string name = file.spelling(argument);
  if (file.language != Language::kFortran) {
    if (!name.starts_with('&')) return "";
    name.erase(0, 1);
  }
  return first_word(name) == name ? name : "";
}

std::string assigned_variable(const SourceFile& file, const SourceCall& call) {
  const std::string text = file.spelling(file.statements[call.statement].head);
  const std::string name(first_word(text));
  const bool is_assigned = text.starts_with(name + " =") || text.starts_with(name + '=');
  return is_assigned && call.span.end == file.statements[call.statement].head.end ? name : "";
}

std::vector<size_t> uses_of(const SourceFile& file, size_t function, std::string_view name) {
  const std::string word =
      file.language == Language::kFortran ? lower_case(name) : std::string(name);
  std::vector<size_t> uses = file.inside(function);
  if (function != 0) uses.insert(uses.begin(), function);
  std::erase_if(uses, [&](size_t at) { return !mentions(file.head(at), word); });
  return uses;
}

Lines call_statement(const SourceFile& file, std::string_view function,
                     std::vector<std::string> arguments, const std::string& error) {
  const bool is_fortran = file.language == Language::kFortran;
  if (!error.empty()) arguments.push_back(error);
  Lines lines = {(is_fortran ? "call " : "") + std::string(function) + '('};
  const size_t column = lines.front().size();
  for (size_t at = 0; at < arguments.size(); ++at) {
    if (at != 0) lines.back() += ',';
    if (at != 0 && lines.back().size() + arguments[at].size() > kLineWidth) {
      if (is_fortran) lines.back() += " &";
      lines.emplace_back(column - 1, ' ');
    }
    lines.back() += (at != 0 ? " " : "") + arguments[at];
  }
  lines.back() += is_fortran ? ")" : ");";
  return lines;
}

std::string error_argument(const SourceFile& file, const SourceCall& call, size_t arity) {
  const bool has_one = file.language == Language::kFortran && call.arguments.size() > arity;
  return has_one ? file.spelling(call.arguments.back()) : "";
}

Lines Editor::lines_of(Span span) const {
  Lines lines;
  for (uint32_t line = file_.line_of(span.begin); line <= file_.line_of(span.end - 1); ++line) {
    const size_t begin = file_.line_starts[line - 1];
    lines.push_back(file_.text.substr(begin, file_.text.find_first_of("\r\n", begin) - begin));
  }
  return lines;
}

Lines Editor::indented(size_t statement, Lines lines) const {
  const std::string first = lines_of(file_.statements[statement].head).front();
  for (std::string& line : lines) line.insert(0, first, 0, first.find_first_not_of(" \t"));
  return lines;
}

bool Editor::starts_line(size_t statement) const {
  const size_t begin = file_.statements[statement].head.begin;
  return file_.spelling({file_.line_starts[file_.line_of(begin) - 1], begin}).empty();
}

bool Editor::ends_line(size_t offset) const {
  const size_t end = std::min(file_.text.find('\n', offset), file_.text.size());
  return file_.spelling({offset, end}).empty();
}

void Editor::insert_before(size_t statement, const Lines& lines) {
  const Statement& next = file_.statements[statement];
  is_possible_ &= starts_line(statement) && file_.statements[next.parent].is_delimited &&
                  !is_one_of(first_word(file_.head(statement)), {"else", "elif", "elseif"});
  patch_.changes.push_back({file_.line_of(next.head.begin), {}, indented(statement, lines)});
}

void Editor::insert_after(size_t statement, const Lines& lines) {
  size_t last = statement;
  for (const size_t next : file_.following(statement)) {
    const std::string_view word = first_word(file_.head(next));
    const bool ends_do = word == "while" && first_word(file_.head(last)) == "do";
    if (!ends_do && !is_one_of(word, {"else", "elif", "elseif", "catch", "except", "finally"}))
      break;
    last = next;
  }
  const Statement& before = file_.statements[last];
  const uint32_t line = file_.line_of(before.end - 1);
  is_possible_ &= ends_line(before.end) && file_.statements[before.parent].is_delimited &&
                  line < file_.line_starts.size();
  patch_.changes.push_back({line + 1, {}, indented(statement, lines)});
}

void Editor::replace(Span span, std::string_view text) {
  const Lines old = lines_of(span);
  const uint32_t first = file_.line_of(span.begin);
  const size_t before = span.begin - file_.line_starts[first - 1];
  const size_t after = span.end - file_.line_starts[first + old.size() - 2];
  patch_.changes.push_back({first,
                            old,
                            {old.front().substr(0, before) + std::string(text) +
                             old.back().substr(std::min(after, old.back().size()))}});
}

void Editor::replace_statement(size_t statement, const Lines& lines) {
  const Statement& old = file_.statements[statement];
  is_possible_ &=
      starts_line(statement) && ends_line(old.end) && file_.statements[old.parent].is_delimited;
  patch_.changes.push_back({file_.line_of(old.head.begin), lines_of({old.head.begin, old.end}),
                            indented(statement, lines)});
}

Patch Editor::finish(bool certain) {
  std::ranges::stable_sort(patch_.changes, {}, [](const Patch::Change& change) {
    return std::pair(change.line, !change.removed.empty());
  });
  size_t free_from = 0;
  for (Patch::Change& change : patch_.changes) {
    if (change.line > 1) change.line_before = indented_line_text(file_.text, change.line - 1);
    const auto is_long = [](const std::string& line) { return line.size() > kLongestLine; };
    if (change.line < free_from || std::ranges::any_of(change.removed, is_long)) return {};
    free_from = change.line + change.removed.size();
  }
  patch_.certain = certain;
  return is_possible_ ? std::move(patch_) : Patch{};
}

}  // namespace hpcdiag::edits
