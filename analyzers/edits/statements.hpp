// A source file as nested statements: as much of C, C++, free-form Fortran and Python as it takes
// to place a line.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hpcdiag::edits {

enum class Language { kC, kCxx, kFortran, kPython };

std::optional<Language> language_of(std::string_view path);

// Offsets in the file.
struct Span {
  size_t begin = 0;
  size_t end = 0;
};

struct Statement {
  enum class Kind { kSimple, kFunction, kLoop, kBranch, kOther };

  Kind kind = Kind::kSimple;
  Span head;       // without the body
  size_t end = 0;  // with the body
  size_t parent = 0;
  bool is_delimited = true;  // else its body is one statement, to which none can be added
  std::vector<size_t> body;
};

struct SourceFile {
  // Statement 0 is the file. The others are in the order in which they begin.
  SourceFile(std::string source, Language language);

  // Without comments, and with a quote for each character of a string. Fortran is in lower case.
  std::string_view code(Span span) const;
  std::string_view head(size_t statement) const { return code(statements[statement].head); }
  std::string_view whole(size_t statement) const;
  // As the user wrote it, on one line.
  std::string spelling(Span span) const;
  uint32_t line_of(size_t offset) const;

  size_t function_of(size_t statement) const;  // 0 outside any
  // The statements inside one, at any depth.
  std::vector<size_t> inside(size_t statement) const;
  // Those that follow it in its block, up to a Fortran `contains` or another `case`.
  std::vector<size_t> following(size_t statement) const;
  // Whether the preprocessor, OpenMP or a jump may give the function another shape than it shows.
  bool is_obscure(size_t function) const;

  Language language;
  std::string text;
  std::string masked;
  std::vector<size_t> line_starts;
  std::vector<size_t> directives;
  std::vector<Statement> statements;
};

std::string_view first_word(std::string_view code);
// Where `word` stands by itself, and not as a member of something else; npos if nowhere.
size_t find_word(std::string_view code, std::string_view word);
inline bool mentions(std::string_view code, std::string_view word) {
  return find_word(code, word) != std::string_view::npos;
}

// What lies between the commas of the list that opens at `open`; the last ends at its bracket.
// Empty if the bracket is never closed. With `separator`, a `for` can be split too.
std::vector<Span> items_of(std::string_view masked, size_t open, char separator = ',');

}  // namespace hpcdiag::edits
