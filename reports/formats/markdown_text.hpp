// Users' text in Markdown, where it must stay text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hpcdiag::reports {

std::string markdown_text(std::string_view text);

// These two are blocks, and end with a blank line.
std::string markdown_code_block(const std::vector<std::string>& lines);
// The first row is the header.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace hpcdiag::reports
