#include "tools/cli/support/output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "analyzers/launch/secrets.hpp"
#include "reports/text/terminal_safe.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

void print(std::string_view text) {
  if (const int error = write_all(STDOUT_FILENO, text); error != 0) {
    throw Error("cannot write to standard output: " + error_text(error));
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") return;
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) check(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view text) {
  if (descriptor_ < 0) return print(text);
  check(write_all(descriptor_, text));
}

void OutputFile::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) check(errno);
}

void OutputFile::check(int error) const {
  if (error != 0) throw Error(fmt::format("cannot write '{}': {}", path_, error_text(error)));
}

void write_file(const std::string& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.close();
}

void print_to_stderr(std::string_view text) {
  write_all(STDERR_FILENO, text);
}

void say(std::string_view message) {
  print_to_stderr("hpcdiag: " + reports::terminal_safe(launch::masked_text(message)) + "\n");
}

reports::Terminal terminal_at(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return {};
  return {variable("NO_COLOR").empty() && variable("TERM") != "dumb", size.ws_col};
}

}  // namespace hpcdiag::cli
