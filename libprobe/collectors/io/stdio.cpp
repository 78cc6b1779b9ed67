// stdio reaches the kernel inside libc, where no wrapper sees it, but always through a table of
// functions that glibc exports. Replacing four of them covers fprintf, fwrite, fscanf, the
// _chk, unlocked and wide forms and the putc macros, and a call that stays in the buffer costs
// nothing.
#undef _FILE_OFFSET_BITS

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "libprobe/collectors/io/calls.hpp"
#include "libprobe/loader/next.hpp"
#include "libprobe/process/collector.hpp"

namespace hpcdiag::probe::io {
namespace {

// The end of glibc's struct _IO_jump_t, which has not changed since 2.1.
struct StreamFunctions {
  std::array<void*, 14> earlier;
  ssize_t (*read)(FILE*, void*, ssize_t);
  ssize_t (*write)(FILE*, const void*, ssize_t);
  off64_t (*seek)(FILE*, off64_t, int);
  int (*close)(FILE*);
  void* stat;
};

HPCDIAG_NEXT(ssize_t(FILE*, void*, ssize_t)) libc_read{{"_IO_file_read"}};
HPCDIAG_NEXT(ssize_t(FILE*, const void*, ssize_t)) libc_write{{"_IO_file_write"}};
HPCDIAG_NEXT(off64_t(FILE*, off64_t, int)) libc_seek{{"_IO_file_seek"}};
HPCDIAG_NEXT(int(FILE*)) libc_close{{"_IO_file_close"}};
HPCDIAG_NEXT(void) libc_stat{{"_IO_file_stat"}};
HPCDIAG_NEXT(StreamFunctions) byte_streams{{"_IO_file_jumps"}};
HPCDIAG_NEXT(StreamFunctions) wide_streams{{"_IO_wfile_jumps"}};

HPCDIAG_INHERITED bool streams_are_watched = false;

FileCall call_on(const FILE* stream, IoOperation operation, const void* caller) {
  return {operation, stream->_fileno, caller, kAtPosition, IoInterface::kStdio};
}

ssize_t read_stream(FILE* stream, void* to, ssize_t bytes) {
  return watch(call_on(stream, IoOperation::kRead, __builtin_return_address(0)),
               [=] { return libc_read.if_known()(stream, to, bytes); });
}

ssize_t write_stream(FILE* stream, const void* from, ssize_t bytes) {
  // Before the write, since a launcher may end the job as soon as it has read this.
  if (const iovec text{const_cast<void*>(from), static_cast<size_t>(bytes)};
      stream->_fileno == STDERR_FILENO && bytes > 0) {
    run_hooks(&Collector::job_writes_error, &text, 1);
  }
  return watch(call_on(stream, IoOperation::kWrite, __builtin_return_address(0)),
               [=] { return libc_write.if_known()(stream, from, bytes); });
}

off64_t seek_stream(FILE* stream, off64_t by, int from) {
  const off64_t position = libc_seek.if_known()(stream, by, from);
  if (recording()) Offsets::moved(stream->_fileno, position);
  return position;
}

int close_stream(FILE* stream) {
  return watch_close(call_on(stream, IoOperation::kClose, __builtin_return_address(0)),
                     [=] { return libc_close.if_known()(stream); });
}

// Depending on the version of glibc, the table's page may also hold variables.
bool is_writable(void* slot) {
  // A futex operation that ORs the word with 0 fails where it may not write, and changes nothing.
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0L, slot,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

// True if the table holds glibc's own functions where we expect them.
bool has_known_layout(const StreamFunctions* table) {
  return table != nullptr && table->read == libc_read.if_known() &&
         table->write == libc_write.if_known() && table->seek == libc_seek.if_known() &&
         table->close == libc_close.if_known() && table->stat == libc_stat.if_known();
}

template <class Function>
bool replace(Function& slot, Function replacement) {
  const uintptr_t page_bytes = getpagesize();
  const uintptr_t page = reinterpret_cast<uintptr_t>(&slot) / page_bytes * page_bytes;
  const bool is_protected = !is_writable(&slot);
  if (is_protected && syscall(SYS_mprotect, page, page_bytes, PROT_READ | PROT_WRITE) != 0) {
    return false;
  }
  publish(slot, replacement);
  if (is_protected) syscall(SYS_mprotect, page, page_bytes, PROT_READ);
  return true;
}

bool replace_functions(StreamFunctions* table) {
  return replace(table->close, close_stream) && replace(table->read, read_stream) &&
         replace(table->write, write_stream) && replace(table->seek, seek_stream);
}

void watch_streams() {
  if (streams_are_watched) return;
  const std::array tables = {byte_streams.if_known(), wide_streams.if_known()};
  streams_are_watched = std::ranges::all_of(tables, has_known_layout) &&
                        std::ranges::all_of(tables, replace_functions);
  if (streams_are_watched) return;
  lose(format::Evidence::kIo);
  note(format::Evidence::kIo, "this C library does not let stdio's reads and writes be seen");
}

HPCDIAG_COLLECTOR kStreams{.start = watch_streams};

template <class... Stream>
FILE* open_stream(FILE* (*function)(const char*, const char*, Stream...), const void* caller,
                  const char* path, const char* mode, Stream... reopened) {
  (forget(reopened->_fileno), ...);
  const uint64_t start = io::open_ticks();
  FILE* stream = function(path, mode, reopened...);
  count_open({IoOperation::kOpen, AT_FDCWD, path, caller, IoInterface::kStdio}, start,
             stream != nullptr ? stream->_fileno : -1);
  return stream;
}

}  // namespace
}  // namespace hpcdiag::probe::io

#define HPCDIAG_OPEN_STREAM(name, parameters, ...)                                         \
  namespace {                                                                              \
  HPCDIAG_NEXT(FILE* parameters) next_##name{{#name}};                                     \
  }                                                                                        \
  HPCDIAG_EXPORT FILE* name parameters {                                                   \
    return hpcdiag::probe::io::open_stream(next_##name.get(), __builtin_return_address(0), \
                                           __VA_ARGS__);                                   \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
HPCDIAG_OPEN_STREAM(fopen, (const char* path, const char* mode), path, mode)
HPCDIAG_OPEN_STREAM(fopen64, (const char* path, const char* mode), path, mode)
HPCDIAG_OPEN_STREAM(freopen, (const char* path, const char* mode, FILE* old), path, mode, old)
HPCDIAG_OPEN_STREAM(freopen64, (const char* path, const char* mode, FILE* old), path, mode, old)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
