#include "analyzers/symbols/fortran_calls.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "analyzers/model/matching.hpp"
#include "analyzers/symbols/source_text.hpp"

namespace hpcdiag {
namespace {

constexpr size_t kFixedFormMargin = 6;
constexpr const char* kDigits = "0123456789";

struct Statement {
  uint32_t first_line;
  uint32_t last_line;
  std::string label;
  std::string code;  // in lower case, without blanks, strings, comments, label or construct name
};

bool is_fixed_form(std::string_view path) {
  const std::string ending = file_ending(path);
  return ending == "f" || ending == "for" || ending == "ftn" || ending == "f77";
}

std::string bare_code(std::string_view line) {
  std::string code;
  char quote = 0;
  for (const char letter : line) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '\'' || letter == '"') {
      quote = letter;
    } else if (letter == '!') {
      break;
    } else if (std::isspace(static_cast<unsigned char>(letter)) == 0) {
      code += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return code;
}

void split_label(Statement& statement) {
  std::string& code = statement.code;
  statement.label = code.substr(0, code.find_first_not_of(kDigits));
  code.erase(0, statement.label.size());
  const size_t colon = code.find_first_of(":(=,");
  if (colon != std::string::npos && code[colon] == ':' && code[colon + 1] != ':') {
    code.erase(0, colon + 1);
  }
}

std::vector<Statement> read_statements(std::string_view source, bool fixed_form) {
  std::vector<Statement> statements;
  bool continued = false;
  for (uint32_t number = 1; !source.empty(); ++number) {
    std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (line.find_first_of(fixed_form ? "#cC*" : "#") == 0) continue;
    if (fixed_form && line.find_first_not_of(' ') == kFixedFormMargin - 1) {
      continued = true;
      line.remove_prefix(kFixedFormMargin);
    }
    std::string code = bare_code(line);
    if (code.empty()) continue;
    if (!continued || statements.empty()) statements.push_back({number, number, "", ""});
    continued = code.ends_with('&');
    std::erase(code, '&');
    statements.back().code += code;
    statements.back().last_line = number;
  }
  for (Statement& statement : statements) split_label(statement);
  return statements;
}

// Blanks are gone, so "do10i=1,n" is told from "done=f(a,b)" by a comma outside parentheses.
bool is_do(std::string_view code) {
  if (!code.starts_with("do") || code.starts_with("double")) return false;
  int depth = 0;
  bool assigns = false;
  for (const char letter : code) {
    if (letter == '(' || letter == '[') ++depth;
    if (letter == ')' || letter == ']') --depth;
    if (depth == 0 && letter == ',') return true;
    if (depth == 0 && letter == '=') assigns = true;
  }
  return !assigns;
}

bool starts_procedure(std::string_view code) {
  if (starts_with_any(code, {"call", "end", "if("})) return false;
  return code.find("subroutine") != std::string_view::npos ||
         (code.find("function") != std::string_view::npos &&
          code.find("::") == std::string_view::npos && code.find('=') == std::string_view::npos) ||
         (code.starts_with("program") && code.find('=') == std::string_view::npos);
}

bool opens_block(std::string_view code) {
  return (code.starts_with("if(") && code.ends_with(")then")) || is_do(code) ||
         starts_with_any(code, {"selectcase(", "selecttype("}) || starts_procedure(code);
}

bool closes_block(std::string_view code) {
  return code == "end" || (code.find('=') == std::string_view::npos &&
                           starts_with_any(code, {"endif", "enddo", "endselect", "endsubroutine",
                                                  "endfunction", "endprogram"}));
}

struct CallStatement {
  size_t statement;
  size_t branch;    // the statement that starts its block, or its `else` or `case`
  size_t recorded;  // the statement whose line gfortran gives it, if not its own
};

// Follows the nesting of a file's blocks. gfortran gives a call in a counted `do` or a `select` the
// line of the block's last statement, and a call in another block that of its first.
class CallFinder {
 public:
  CallFinder(const std::vector<Statement>& statements, const std::string& call) {
    for (size_t at = 0; at < statements.size(); ++at) {
      const Statement& statement = statements[at];
      const std::string& code = statement.code;
      if (closes_block(code)) {
        close();
        continue;
      }
      if (!open_.empty()) continue_block(at, code, code.starts_with(call));
      if (opens_block(code)) open(at, code);
      while (!open_.empty() && !statement.label.empty() &&
             open_.back().end_label == statement.label) {
        close();
      }
    }
  }

  const std::vector<CallStatement>& calls() const { return calls_; }

 private:
  struct Block {
    size_t header;
    size_t branch;
    size_t last;
    bool uses_last_line;
    std::string end_label;
    std::vector<CallStatement> calls;
  };

  void open(size_t at, const std::string& code) {
    const bool loop = is_do(code);
    const bool counted = loop && code.find('=') < code.find('(');
    open_.push_back({at,
                     at,
                     at,
                     counted || code.starts_with("select"),
                     loop ? code.substr(2, code.find_first_not_of(kDigits, 2) - 2) : "",
                     {}});
  }

  void continue_block(size_t at, const std::string& code, bool is_call) {
    Block& block = open_.back();
    block.last = at;
    if (code.starts_with("elseif(")) block.header = at;
    if (starts_with_any(code, {"else", "case(", "casedefault"})) block.branch = at;
    if (is_call) block.calls.push_back({at, block.branch, block.header});
  }

  void close() {
    if (open_.empty()) return;
    for (CallStatement call : open_.back().calls) {
      if (open_.back().uses_last_line) call.recorded = open_.back().last;
      calls_.push_back(call);
    }
    open_.pop_back();
  }

  std::vector<Block> open_;
  std::vector<CallStatement> calls_;
};

}  // namespace

bool is_fortran(std::string_view path) {
  constexpr auto kFreeForm = std::to_array<std::string_view>({"f90", "f95", "f03", "f08", "f18"});
  return is_fixed_form(path) ||
         std::find(kFreeForm.begin(), kFreeForm.end(), file_ending(path)) != kFreeForm.end();
}

std::string fortran_statement(std::string_view path, std::string_view source, uint32_t line) {
  for (Statement& statement : read_statements(source, is_fixed_form(path))) {
    if (statement.last_line >= line) return std::move(statement.code);
  }
  return "";
}

std::optional<uint32_t> fortran_call_line(std::string_view path, std::string_view source,
                                          uint32_t line, std::string_view callee,
                                          const SiblingCalls& siblings) {
  const std::vector<Statement> statements = read_statements(source, is_fixed_form(path));
  const auto index_of = [&statements](uint32_t number) -> size_t {
    return std::partition_point(
               statements.begin(), statements.end(),
               [number](const Statement& each) { return each.last_line < number; }) -
           statements.begin();
  };
  const size_t recorded = index_of(line);
  if (recorded == statements.size()) return line;
  const std::string call = "call" + bare_code(callee) + '(';

  std::vector<CallStatement> calls = CallFinder(statements, call).calls();
  std::erase_if(calls, [&](const CallStatement& each) {
    return each.recorded != recorded ||
           std::any_of(siblings.other_lines.begin(), siblings.other_lines.end(),
                       [&](uint32_t taken) { return index_of(taken) == each.statement; });
  });
  // Compilers keep the order of calls within a branch, but not that of the branches.
  if (!calls.empty() && calls.size() == siblings.count &&
      calls.front().branch == calls.back().branch) {
    return statements[calls[siblings.index].statement].first_line;
  }
  if (statements[recorded].code.find(call) != std::string::npos) {
    return statements[recorded].first_line;
  }
  if (calls.size() == 1) return statements[calls.front().statement].first_line;
  return calls.empty() ? std::optional(line) : std::nullopt;
}

}  // namespace hpcdiag
