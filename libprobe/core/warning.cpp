#include "libprobe/core/warning.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {

void warn(const char* format, ...) {
  static std::atomic<bool> warned{false};
  if (warned.exchange(true)) return;
  const InsideProbe inside;
  constexpr std::string_view kPrefix = "hpcdiag: warning: ";
  std::array<char, 1024> line{};
  char* message = std::copy(kPrefix.begin(), kPrefix.end(), line.data());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, line.size() - kPrefix.size(), format, arguments);
  va_end(arguments);
  char* end = std::find(message, line.end(), '\0');
  std::replace_if(
      message, end, [](unsigned char byte) { return byte < ' '; }, '?');
  *end++ = '\n';
  syscall(SYS_write, STDERR_FILENO, line.data(), end - line.data());
}

}  // namespace hpcdiag::probe
