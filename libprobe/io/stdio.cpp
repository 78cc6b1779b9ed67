// stdio reaches the kernel inside libc, where no wrapper sees it, but always through a table of
// functions that glibc exports. Standing in for three of them covers fprintf, fwrite, fscanf, the
// _chk, unlocked and wide forms and the putc macros, and a call that stays in the buffer costs
// nothing.
#undef _FILE_OFFSET_BITS

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "libprobe/core/collector.hpp"
#include "libprobe/core/locks.hpp"
#include "libprobe/core/modules.hpp"
#include "libprobe/io/calls.hpp"

namespace hpcdiag::probe::io {
namespace {

constexpr size_t kTableSlots = 21;

ssize_t (*libc_read)(FILE*, void*, ssize_t);
ssize_t (*libc_write)(FILE*, const void*, ssize_t);
int (*libc_close)(FILE*);

ssize_t read_stream(FILE* stream, void* to, ssize_t bytes) {
  return watch({IoOperation::kRead, stream->_fileno, __builtin_return_address(0)},
               [=] { return libc_read(stream, to, bytes); });
}

ssize_t write_stream(FILE* stream, const void* from, ssize_t bytes) {
  return watch({IoOperation::kWrite, stream->_fileno, __builtin_return_address(0)},
               [=] { return libc_write(stream, from, bytes); });
}

int close_stream(FILE* stream) {
  return watch_close(stream->_fileno, __builtin_return_address(0),
                     [=] { return libc_close(stream); });
}

// Depending on the version of glibc, the table's page may also hold variables.
bool is_writable(void** slot) {
  // A futex operation that ORs the word with 0 fails where it may not write, and changes nothing.
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0L, slot,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

// Changes only a slot that holds libc's own function, whatever the layout of the table.
template <class Function>
bool stand_in(void** table, Function original, Function replacement) {
  if (table == nullptr || original == nullptr) return false;
  void** slot = std::find(table, table + kTableSlots, reinterpret_cast<void*>(original));
  if (slot == table + kTableSlots) return false;
  const uintptr_t page_bytes = getpagesize();
  auto* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(slot) / page_bytes * page_bytes);
  const bool is_protected = !is_writable(slot);
  if (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  publish(*slot, reinterpret_cast<void*>(replacement));
  if (is_protected) mprotect(page, page_bytes, PROT_READ);
  return true;
}

template <class Pointer>
Pointer from_libc(const char* name) {
  return reinterpret_cast<Pointer>(next_definition(name));
}

void watch_streams() {
  libc_read = from_libc<decltype(libc_read)>("_IO_file_read");
  libc_write = from_libc<decltype(libc_write)>("_IO_file_write");
  libc_close = from_libc<decltype(libc_close)>("_IO_file_close");
  for (const char* name : {"_IO_file_jumps", "_IO_wfile_jumps"}) {
    void** table = from_libc<void**>(name);
    if (stand_in(table, libc_close, close_stream) && stand_in(table, libc_read, read_stream) &&
        stand_in(table, libc_write, write_stream)) {
      continue;
    }
    lose(format::Evidence::kIo);
    note(format::Evidence::kIo, "this C library does not let stdio's reads and writes be seen");
    return;
  }
}

HPCDIAG_COLLECTOR kStreams{.start = watch_streams};

// These allocate, so they may look their next definition up, which allocates too.
template <class... Stream>
FILE* open_stream(void*& next, const char* name, const void* caller, const char* path,
                  const char* mode, Stream... reopened) {
  if (observe(next) == nullptr) publish(next, next_definition(name));
  const auto function = reinterpret_cast<FILE* (*)(const char*, const char*, Stream...)>(next);
  (forget(reopened->_fileno), ...);
  const uint64_t start = ticks();
  FILE* stream = function(path, mode, reopened...);
  if (stream != nullptr) count_open(stream->_fileno, path, caller, start);
  return stream;
}

}  // namespace
}  // namespace hpcdiag::probe::io

#define HPCDIAG_OPEN_STREAM(name, parameters, ...)                                                 \
  HPCDIAG_EXPORT FILE* name parameters {                                                           \
    static void* next = nullptr;                                                                   \
    return hpcdiag::probe::io::open_stream(next, #name, __builtin_return_address(0), __VA_ARGS__); \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
HPCDIAG_OPEN_STREAM(fopen, (const char* path, const char* mode), path, mode)
HPCDIAG_OPEN_STREAM(fopen64, (const char* path, const char* mode), path, mode)
HPCDIAG_OPEN_STREAM(freopen, (const char* path, const char* mode, FILE* old), path, mode, old)
HPCDIAG_OPEN_STREAM(freopen64, (const char* path, const char* mode, FILE* old), path, mode, old)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
