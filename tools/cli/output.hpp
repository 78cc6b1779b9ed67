#pragma once

#include <string>
#include <string_view>

namespace hpcdiag::cli {

// These two throw if any of the text is lost.
void print(std::string_view text);
void write_file(const std::string& path, std::string_view text);

void print_to_stderr(std::string_view text);

// One line on stderr under hpcdiag's name. `message` may hold anything the user wrote.
void say(std::string_view message);

bool wants_colour(int descriptor);

}  // namespace hpcdiag::cli
