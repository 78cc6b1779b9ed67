#include "analyzers/edits/statements.hpp"

#include <algorithm>
#include <cctype>

#include "analyzers/edits/parsers.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/symbols/source_text.hpp"

namespace hpcdiag::edits {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

bool is_word_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

}  // namespace

std::optional<Language> language_of(std::string_view path) {
  const std::string ending = file_ending(path);
  if (ending == "c") return Language::kC;
  if (is_one_of(ending, {"cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "cu"}))
    return Language::kCxx;
  if (is_one_of(ending, {"f90", "f95", "f03", "f08"})) return Language::kFortran;
  if (ending == "py") return Language::kPython;
  return std::nullopt;
}

SourceFile::SourceFile(std::string source, Language language)
    : language(language), text(std::move(source)), masked(text), line_starts{0} {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n') line_starts.push_back(at + 1);
  }
  parse(*this);
}

std::string_view SourceFile::code(Span span) const {
  return std::string_view(masked).substr(span.begin, span.end - span.begin);
}

std::string_view SourceFile::whole(size_t statement) const {
  return code({statements[statement].head.begin, statements[statement].end});
}

std::string SourceFile::spelling(Span span) const {
  std::string spelt;
  for (size_t at = span.begin; at < span.end; ++at) {
    if (masked[at] == '"' || kBlanks.find(masked[at]) == std::string_view::npos) {
      spelt += text[at];
    } else if (!spelt.empty() && spelt.back() != ' ') {
      spelt += ' ';
    }
  }
  if (spelt.ends_with(' ')) spelt.pop_back();
  return spelt;
}

uint32_t SourceFile::line_of(size_t offset) const {
  return std::ranges::upper_bound(line_starts, offset) - line_starts.begin();
}

size_t SourceFile::function_of(size_t statement) const {
  while (statement != 0 && statements[statement].kind != Statement::Kind::kFunction)
    statement = statements[statement].parent;
  return statement;
}

std::vector<size_t> SourceFile::inside(size_t statement) const {
  std::vector<size_t> found;
  for (size_t at = statement + 1;
       at < statements.size() && statements[at].head.begin < statements[statement].end; ++at) {
    found.push_back(at);
  }
  return found;
}

std::vector<size_t> SourceFile::following(size_t statement) const {
  const std::vector<size_t>& block = statements[statements[statement].parent].body;
  const auto first = std::ranges::upper_bound(block, statement);
  return {first, std::find_if(first, block.end(), [this](size_t next) {
            return is_one_of(first_word(head(next)), {"contains", "case", "default"});
          })};
}

bool SourceFile::is_obscure(size_t function) const {
  const Statement& scope = statements[function];
  const auto directive = std::ranges::lower_bound(directives, scope.head.begin);
  return (directive != directives.end() && *directive < scope.end) ||
         mentions(whole(function), "goto") || mentions(whole(function), "go to");
}

std::string_view first_word(std::string_view code) {
  const auto* first = std::ranges::find_if(code, is_word_character);
  return {first, std::find_if_not(first, code.end(), is_word_character)};
}

size_t find_word(std::string_view code, std::string_view word) {
  for (size_t at = code.find(word); at != std::string_view::npos && !word.empty();
       at = code.find(word, at + 1)) {
    const std::string_view before = code.substr(0, at);
    const size_t end = at + word.size();
    if ((at == 0 || !is_word_character(before.back())) && !before.ends_with('.') &&
        !before.ends_with("->") && (end == code.size() || !is_word_character(code[end]))) {
      return at;
    }
  }
  return std::string_view::npos;
}

std::vector<Span> items_of(std::string_view masked, size_t open, char separator) {
  std::vector<Span> items;
  size_t begin = open + 1;
  int depth = 0;
  for (size_t at = begin; open < masked.size() && at < masked.size(); ++at) {
    const char letter = masked[at];
    if (contains("([{", {&letter, 1})) ++depth;
    if (contains(")]}", {&letter, 1})) --depth;
    if (depth < 0 || (depth == 0 && letter == separator)) {
      items.push_back({std::min(masked.find_first_not_of(kBlanks, begin), at), at});
      begin = at + 1;
    }
    if (depth < 0) return items;
  }
  return {};
}

}  // namespace hpcdiag::edits
