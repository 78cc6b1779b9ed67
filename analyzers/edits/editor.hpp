// Finds calls in a source file, and collects changes to it.
#pragma once

#include "analyzers/edits/statements.hpp"
#include "analyzers/model/patch.hpp"

namespace hpcdiag::edits {

using Lines = std::vector<std::string>;

struct SourceCall {
  size_t statement = 0;
  Span span;  // from the function's name to its closing bracket
  std::vector<Span> arguments;
};

// The statement's call of `function`, by its C name. Nothing if it has none, or has keywords for
// arguments in Fortran, which allow any order.
std::optional<SourceCall> call_in(const SourceFile& file, size_t statement,
                                  std::string_view function);
// The same for the one statement on that line that calls it.
std::optional<SourceCall> call_on_line(const SourceFile& file, uint32_t line,
                                       std::string_view function);

// Whether the code calls an MPI function whose name, without MPI_, starts with one of `stems`,
// which are in lower case.
bool calls_mpi(const SourceFile& file, std::string_view code,
               std::initializer_list<std::string_view> stems);

// Whether nothing is done with the call's result.
bool stands_alone(const SourceFile& file, const SourceCall& call);

// The variable that an argument passes by address, or that Python assigns the call's result to.
// Empty if it is anything but a plain name.
std::string variable_at(const SourceFile& file, Span argument);
std::string assigned_variable(const SourceFile& file, const SourceCall& call);

// The statements of the function whose own text mentions `name`.
std::vector<size_t> uses_of(const SourceFile& file, size_t function, std::string_view name);

// A call as a statement of C or Fortran. `error` is Fortran's last argument, or empty.
Lines call_statement(const SourceFile& file, std::string_view function,
                     std::vector<std::string> arguments, const std::string& error);
// That argument of a call which has `arity` others.
std::string error_argument(const SourceFile& file, const SourceCall& call, size_t arity);

// New lines take the indentation of the statement that they are placed by.
class Editor {
 public:
  explicit Editor(const SourceFile& file) : file_(file) {}

  void insert_before(size_t statement, const Lines& lines);
  // After its `else` branches too.
  void insert_after(size_t statement, const Lines& lines);
  void replace(Span span, std::string_view text);
  void replace_statement(size_t statement, const Lines& lines);

  // Empty if a change could not be made by whole lines, or two meet on one line.
  Patch finish(bool certain);

 private:
  Lines lines_of(Span span) const;
  Lines indented(size_t statement, Lines lines) const;
  bool starts_line(size_t statement) const;
  bool ends_line(size_t offset) const;

  const SourceFile& file_;
  Patch patch_;
  bool is_possible_ = true;
};

}  // namespace hpcdiag::edits
