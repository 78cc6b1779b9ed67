#pragma once

#include <string>
#include <string_view>

#include "reports/text/terminal.hpp"

namespace hpcdiag::cli {

// These two throw if any of the text is lost.
void print(std::string_view text);
void write_file(const std::string& path, std::string_view text);

// A file that is written in parts; "-" is standard output. Throws if any of the text is lost.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void close();

 private:
  void check(int error) const;

  std::string path_;
  int descriptor_ = -1;
};

void print_to_stderr(std::string_view text);

// One line on stderr under hpcdiag's name. `message` may hold anything the user wrote, secrets
// included.
void say(std::string_view message);

reports::Terminal terminal_at(int descriptor);

}  // namespace hpcdiag::cli
