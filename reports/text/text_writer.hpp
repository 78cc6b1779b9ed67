#pragma once

#include <string>
#include <string_view>

#include "reports/text/terminal.hpp"

namespace hpcdiag::reports {

enum class Style { kPlain, kStrong, kFaint, kError, kWarning, kNote, kGood };

// Builds the text report. All that passes through it is made terminal-safe, newlines included.
class TextWriter {
 public:
  explicit TextWriter(Terminal terminal) : terminal_(terminal) {}

  // Breaks the line between words, where it would pass the terminal's width.
  TextWriter& write(std::string_view text, Style style = Style::kPlain);
  // For a command or a source line, which must stay whole to be copied.
  TextWriter& write_code(std::string_view text, Style style = Style::kPlain);
  // The rest of this line goes on below what is written next.
  TextWriter& hang();
  void end_line();

  // Sets what follows apart by one blank line, if anything does follow.
  void paragraph() { blank_line_due_ = !text_.empty(); }

  // A line of the summary: "memory:   text", with the texts of all such lines aligned.
  void summary_line(std::string_view label, std::string_view text, Style style = Style::kPlain);

  const std::string& text() const { return text_; }

 private:
  void append(std::string_view safe, Style style);

  static constexpr size_t kUsualHang = 4;
  Terminal terminal_;
  size_t column_ = 0;
  size_t hang_ = kUsualHang;
  bool blank_line_due_ = false;
  std::string text_;
};

}  // namespace hpcdiag::reports
