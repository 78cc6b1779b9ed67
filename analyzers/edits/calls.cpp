// The repairs that add, join or remove whole calls.
#include <fmt/core.h>

#include <algorithm>

#include "analyzers/edits/repairs.hpp"
#include "analyzers/model/matching.hpp"
#include "libprobe/format/mpi_functions.hpp"

namespace hpcdiag::edits {
namespace {

constexpr size_t kSendArguments = 6;
constexpr size_t kRecvArguments = 7;

// The statement of `block` that holds `statement`; 0 if none does.
size_t holder_in(const SourceFile& file, size_t block, size_t statement) {
  while (statement != 0 && file.statements[statement].parent != block)
    statement = file.statements[statement].parent;
  return statement;
}

Lines release_statement(const SourceFile& file, const SourceCall& call, const Repair& repair,
                        const std::string& name) {
  if (file.language == Language::kPython)
    return {name + (repair.release == "MPI_File_close" ? ".Close()" : ".Free()")};
  const bool is_fortran = file.language == Language::kFortran;
  const format::HandleParameter made = format::mpi_function(repair.function).makes;
  Lines lines = call_statement(file, repair.release, {is_fortran || !made ? name : '&' + name},
                               error_argument(file, call, made.position + 1));
  // These give MPI_COMM_NULL to a rank that is left out.
  if (made && made.kind == format::ObjectKind::kCommunicator &&
      !format::mpi_function(repair.function).duplicates) {
    lines.front().insert(0,
                         fmt::format("if ({} {} MPI_COMM_NULL) ", name, is_fortran ? "/=" : "!="));
  }
  return lines;
}

bool leaves_program(const SourceFile& file, size_t statement) {
  const std::string_view word = first_word(file.head(statement));
  return file.language == Language::kFortran ? word == "stop" : word == "return" || word == "exit";
}

// Whether MPI_Finalize or MPI_Abort stands before the statement, in its block or one around it.
bool is_finalized(const SourceFile& file, size_t function, size_t statement) {
  for (; statement != function; statement = file.statements[statement].parent) {
    for (const size_t other : file.statements[file.statements[statement].parent].body) {
      if (other <= statement && calls_mpi(file, file.head(other), {"finalize", "abort"}))
        return true;
    }
  }
  return false;
}

}  // namespace

Patch release_handle(const SourceFile& file, const SourceCall& call, const Repair& repair) {
  const format::HandleParameter made = format::mpi_function(repair.function).makes;
  const size_t position = made ? made.position : 0;  // CUDA's come first
  const bool is_python = file.language == Language::kPython;
  if (!is_python && position >= call.arguments.size()) return {};
  const std::string name =
      is_python ? assigned_variable(file, call) : variable_at(file, call.arguments[position]);
  const size_t function = file.function_of(call.statement);
  const std::vector<size_t> uses = uses_of(file, function, name);
  // A handle that is not a local variable may be used anywhere.
  if (uses.empty() || uses.front() == function || (uses.front() == call.statement) != is_python ||
      mentions(file.head(uses.front()), "static") || mentions(file.head(uses.front()), "save")) {
    return {};
  }
  bool only_in_calls = true;
  for (const size_t use : uses) {
    if (use <= call.statement) continue;
    if (holder_in(file, file.statements[call.statement].parent, use) == 0 ||
        first_word(file.head(use)) == "return") {
      return {};
    }
    only_in_calls &= contains_any(file.head(use), {"MPI_", "mpi_", "cuda", "<<<"});
  }
  Editor editor(file);
  editor.insert_after(holder_in(file, file.statements[call.statement].parent, uses.back()),
                      release_statement(file, call, repair, name));
  return editor.finish(only_in_calls);
}

Patch finalize_at_exits(const SourceFile& file, const SourceCall& init, const Repair& repair) {
  const size_t program = file.function_of(init.statement);
  const bool is_fortran = file.language == Language::kFortran;
  if (!mentions(file.head(program), is_fortran ? "program" : "main")) return {};
  const Lines finalize = call_statement(
      file, "MPI_Finalize", {}, error_argument(file, init, repair.function == "MPI_Init" ? 0 : 2));
  Editor editor(file);
  size_t exits = 0;
  for (const size_t at : file.inside(program)) {
    if (at < init.statement || !leaves_program(file, at) || is_finalized(file, program, at))
      continue;
    ++exits;
    const size_t guard = file.statements[at].parent;
    if (file.statements[guard].is_delimited) {
      editor.insert_before(at, finalize);
      continue;
    }
    editor.replace_statement(
        guard, {file.spelling(file.statements[guard].head) + (is_fortran ? " then" : " {"),
                "  " + finalize.front(), "  " + file.spelling(file.statements[at].head),
                is_fortran ? "end if" : "}"});
  }
  const std::vector<size_t> rest = file.following(init.statement);
  if (!rest.empty() && file.statements[init.statement].parent == program &&
      !leaves_program(file, rest.back()) && !is_finalized(file, program, rest.back())) {
    ++exits;
    editor.insert_after(rest.back(), finalize);
  }
  // Of several ways out, one may be taken by a single rank, which should then abort.
  return editor.finish(exits == 1);
}

Patch join_in_sendrecv(const SourceFile& file, const SourceCall& call, const Repair& repair) {
  const std::vector<size_t> rest = file.following(call.statement);
  const bool receives_first = repair.function == "MPI_Recv";
  if (rest.empty() || file.language == Language::kPython) return {};
  const auto second = call_in(file, rest.front(), receives_first ? "MPI_Send" : "MPI_Recv");
  if (!second || !stands_alone(file, call) || !stands_alone(file, *second)) return {};
  const SourceCall& send = receives_first ? *second : call;
  const SourceCall& receive = receives_first ? call : *second;
  if (send.arguments.size() < kSendArguments || receive.arguments.size() < kRecvArguments)
    return {};
  std::vector<std::string> arguments;
  for (size_t at = 0; at < kSendArguments; ++at)
    arguments.push_back(file.spelling(send.arguments[at]));
  const std::string comm = arguments.back();
  arguments.pop_back();
  for (size_t at = 0; at < kRecvArguments; ++at)
    arguments.push_back(file.spelling(receive.arguments[at]));
  // A rank that passes on what it has received needs another cure.
  const std::string_view received = first_word(file.code(receive.arguments.front()));
  if (comm != arguments[arguments.size() - 2] ||
      (receives_first && mentions(file.code(send.span), received)))
    return {};
  Editor editor(file);
  editor.replace_statement(call.statement, {});
  editor.replace_statement(
      second->statement,
      call_statement(file, "MPI_Sendrecv", arguments, error_argument(file, send, kSendArguments)));
  // Parts of one array may overlap, which MPI_Sendrecv forbids.
  return editor.finish(!mentions(file.code(send.span), received));
}

Patch remove_call(const SourceFile& file, const SourceCall& call) {
  const Statement& block = file.statements[file.statements[call.statement].parent];
  if (!stands_alone(file, call) || block.body.size() == 1) return {};
  Editor editor(file);
  editor.replace_statement(call.statement, {});
  // Another input may take a path on which the call is needed.
  return editor.finish(false);
}

}  // namespace hpcdiag::edits
