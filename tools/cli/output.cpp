#include "tools/cli/output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "reports/report.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

void print(std::string_view text) {
  if (const int error = write_all(STDOUT_FILENO, text); error != 0) {
    throw Error("cannot write to standard output: " + error_text(error));
  }
}

void write_file(const std::string& path, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  int error = file < 0 ? errno : write_all(file, text);
  if (file >= 0 && close(file) != 0 && error == 0) error = errno;
  if (error != 0) throw Error(fmt::format("cannot write '{}': {}", path, error_text(error)));
}

void print_to_stderr(std::string_view text) {
  write_all(STDERR_FILENO, text);
}

void say(std::string_view message) {
  print_to_stderr("hpcdiag: " + reports::terminal_safe(message) + "\n");
}

bool wants_colour(int descriptor) {
  return isatty(descriptor) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

}  // namespace hpcdiag::cli
