#include "libprobe/collectors/crash/details.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>

#include "libprobe/base/mappings.hpp"
#include "libprobe/base/statics.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/process/collector.hpp"

namespace hpcdiag::probe::crash {
namespace {

using format::EndingRecord;
using format::EndingText;

constexpr uintptr_t kWord = sizeof(uintptr_t);

// glibc keeps the message of its abort for debuggers, after a 32-bit size.
HPCDIAG_INHERITED const uintptr_t* abort_message = nullptr;
using ExceptionGlobals = const uintptr_t* (*)();
HPCDIAG_INHERITED ExceptionGlobals exception_globals = nullptr;

void find_runtimes() {
  abort_message = static_cast<const uintptr_t*>(first_definition("__abort_msg"));
  exception_globals = reinterpret_cast<ExceptionGlobals>(first_definition("__cxa_get_globals"));
}

HPCDIAG_COLLECTOR kDetails{.load = find_runtimes};

bool is_named(uintptr_t type, std::string_view name, MemoryReader& memory) {
  std::array<char, 64> buffer;
  return read_text(memory.read(type + kWord), buffer) == name;
}

// Where std::exception lies in an object of this type, by the Itanium C++ ABI's type_info classes.
// 0 if it is no base, or only a virtual one.
uintptr_t find_std_exception(uintptr_t type, uintptr_t object, MemoryReader& memory, int depth) {
  constexpr uint32_t kMostBases = 8;
  if (type == 0 || depth == 0) return 0;
  if (is_named(type, "St9exception", memory)) return object;
  const uintptr_t own_class = memory.read(memory.read(type) - kWord);
  if (is_named(own_class, "N10__cxxabiv120__si_class_type_infoE", memory))
    return find_std_exception(memory.read(type + 2 * kWord), object, memory, depth - 1);
  if (!is_named(own_class, "N10__cxxabiv121__vmi_class_type_infoE", memory)) return 0;
  const uint32_t bases = std::min(memory.read<uint32_t>(type + 2 * kWord + 4), kMostBases);
  for (uintptr_t base = type + 3 * kWord, left = bases; left > 0; --left, base += 2 * kWord) {
    const uintptr_t offset_and_flags = memory.read(base + kWord);
    if ((offset_and_flags & 1) != 0) continue;
    const uintptr_t found =
        find_std_exception(memory.read(base), object + (offset_and_flags >> 8), memory, depth - 1);
    if (found != 0) return found;
  }
  return 0;
}

}  // namespace

void describe_mapping(uintptr_t address, Ending& ending) {
  std::array<char, PATH_MAX + 128> buffer;
  const std::optional<Mapping> mapping = find_mapping(
      "/proc/self/maps", buffer,
      [&](const Mapping& each) { return address >= each.start && address < each.end; });
  if (!mapping || !mapping->path.starts_with('/')) return;
  struct stat file {};
  if (stat(mapping->path.data(), &file) == 0 &&
      mapping->offset + (address - mapping->start) >= static_cast<uint64_t>(file.st_size)) {
    ending->flags |= EndingRecord::kPastEndOfFile;
  }
  ending.set_text(EndingText::kMappedFile, mapping->path);
  // Shared memory is usually unlinked as soon as it is mapped, so this asks its folder.
  buffer[mapping->path.data() - buffer.data() + mapping->path.rfind('/') + 1] = '\0';
  struct statfs system {};
  if (statfs(mapping->path.data(), &system) == 0 && system.f_blocks != 0 &&
      system.f_bavail <= system.f_blocks / 1000) {
    ending->flags |= EndingRecord::kFileSystemFull;
  }
}

void describe_instruction(uintptr_t address, Ending& ending) {
  MemoryReader memory;
  std::array<char, 15> bytes;  // the longest on x86-64
  for (char& byte : bytes) byte = memory.read<char>(address++);
  ending.set_text(EndingText::kInstruction, {bytes.data(), bytes.size()});
}

bool describe_libc_message(Ending& ending) {
  if (abort_message == nullptr || *abort_message == 0) return false;
  std::array<char, kLongestMessage> buffer;
  ending.set_text(EndingText::kLibcMessage, read_text(*abort_message + sizeof(uint32_t), buffer));
  return true;
}

// The header of an exception begins with its type and ends with the unwinder's part. That of one
// from std::rethrow_exception begins with the address of the original instead.
void describe_exception([[maybe_unused]] Ending& ending) {
#if defined(__x86_64__)
  constexpr uintptr_t kHeader = 112;
  constexpr uintptr_t kClassAt = 80;
  constexpr uint64_t kGnuClass = 0x474e5543432b2b00;  // "GNUCC++", and 1 if it was rethrown
  constexpr int kDeepestBase = 8;
  if (exception_globals == nullptr) return;
  MemoryReader memory;
  const uintptr_t caught = *exception_globals();
  const uint64_t exception_class = caught != 0 ? memory.read(caught + kClassAt) : 0;
  if ((exception_class & ~uint64_t{1}) != kGnuClass) return;
  const uintptr_t object = exception_class == kGnuClass ? caught + kHeader : memory.read(caught);
  const uintptr_t type = memory.read(object - kHeader);
  std::array<char, kLongestMessage> name_buffer;
  const std::string_view name = read_text(memory.read(type + kWord), name_buffer);
  uintptr_t message = name == "PKc" ? memory.read(object) : 0;
  if (const uintptr_t base = find_std_exception(type, object, memory, kDeepestBase)) {
    // what() follows the two destructors.
    const uintptr_t what = memory.read(memory.read(base) + 2 * kWord);
    if (what != 0) message = reinterpret_cast<uintptr_t (*)(uintptr_t)>(what)(base);
  }
  std::array<char, kLongestMessage> buffer;
  ending.set_text(EndingText::kException, read_text(message, buffer), name);
#endif
}

}  // namespace hpcdiag::probe::crash
