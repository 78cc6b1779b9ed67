#include "reports/text/text_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "reports/text/terminal_safe.hpp"

namespace hpcdiag::reports {
namespace {

std::string_view graphic_rendition(Style style) {
  constexpr auto kCodes =
      std::to_array<std::string_view>({"", "1", "2", "1;31", "1;33", "1;36", "1;32"});
  return kCodes.at(static_cast<size_t>(style));
}

size_t columns_of(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void TextWriter::append(std::string_view safe, Style style) {
  if (std::exchange(blank_line_due_, false)) text_ += '\n';
  if (terminal_.colour && style != Style::kPlain && !safe.empty()) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m", graphic_rendition(style), safe);
  } else {
    text_ += safe;
  }
  column_ += columns_of(safe);
}

TextWriter& TextWriter::write(std::string_view text, Style style) {
  const std::string safe = terminal_safe(text);
  const std::string_view all = safe;
  size_t unwritten = 0;
  size_t column = column_;
  for (size_t at = 0; terminal_.width != 0 && at < all.size();) {
    const size_t word = std::min(all.find_first_not_of(' ', at), all.size());
    const size_t end = std::min(all.find(' ', word), all.size());
    const size_t columns = columns_of(all.substr(at, end - at));
    if (column > hang_ && word > at && end > word && column + columns > terminal_.width) {
      append(all.substr(unwritten, at - unwritten), style);
      text_ += '\n' + std::string(hang_, ' ');
      column = column_ = hang_;
      at = unwritten = word;
    } else {
      column += columns;
      at = end;
    }
  }
  append(all.substr(unwritten), style);
  return *this;
}

TextWriter& TextWriter::write_code(std::string_view text, Style style) {
  append(terminal_safe(text), style);
  return *this;
}

TextWriter& TextWriter::hang() {
  hang_ = std::min(column_, terminal_.width / 2);
  return *this;
}

void TextWriter::end_line() {
  text_ += '\n';
  column_ = 0;
  hang_ = kUsualHang;
}

void TextWriter::summary_line(std::string_view label, std::string_view text, Style style) {
  write(fmt::format("{:<15} ", label.empty() ? "" : std::string(label) + ':'), Style::kStrong);
  hang().write(text, style).end_line();
}

}  // namespace hpcdiag::reports
