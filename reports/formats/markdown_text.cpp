#include "reports/formats/markdown_text.hpp"

#include <cctype>

#include "reports/text/terminal_safe.hpp"

namespace hpcdiag::reports {

std::string markdown_text(std::string_view text) {
  const std::string safe = terminal_safe(text);
  const auto is_word = [&safe](size_t at) {
    return at < safe.size() && std::isalnum(static_cast<unsigned char>(safe[at])) != 0;
  };
  std::string escaped;
  for (size_t at = 0; at < safe.size(); ++at) {
    // Inside a word, as in MPI_Isend, an underscore marks nothing.
    const bool marks = safe[at] == '_' ? !is_word(at - 1) || !is_word(at + 1)
                                       : std::string_view("\\`*[]<>|&~#$@!").find(safe[at]) !=
                                             std::string_view::npos;
    if (marks || safe.compare(at, 3, "://") == 0) escaped += '\\';
    escaped += safe[at];
  }
  return escaped;
}

std::string markdown_code_block(const std::vector<std::string>& lines) {
  std::string block;  // indented, since no text can close it
  for (const std::string& line : lines) block += "    " + terminal_safe(line) + '\n';
  return block + '\n';
}

std::string markdown_table(const std::vector<std::vector<std::string>>& rows) {
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    for (const std::string& cell : row) table += "| " + markdown_text(cell) + ' ';
    table += "|\n";
    if (&row != &rows.front()) continue;
    for (size_t column = 0; column < row.size(); ++column) table += "|---";
    table += "|\n";
  }
  return table + '\n';
}

}  // namespace hpcdiag::reports
