// The calls on descriptors, which C++ streams, Fortran units and Python also end in.

// libc's headers must declare each function under its own name, and define none.
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdarg>

#include "libprobe/collectors/io/calls.hpp"
#include "libprobe/collectors/io/pass_on.hpp"
#include "libprobe/process/collector.hpp"

// clang-format off
#define HPCDIAG_WRAPPED(X)                                                                         \
  X(read) X(__read_chk) X(pread) X(pread64) X(__pread_chk) X(__pread64_chk)                        \
  X(readv) X(preadv) X(preadv64) X(preadv2) X(preadv64v2) X(pwritev2) X(pwritev64v2)               \
  X(lseek) X(lseek64) X(sendfile) X(sendfile64) X(copy_file_range)                                 \
  X(write) X(pwrite) X(pwrite64) X(writev) X(pwritev) X(pwritev64) X(fsync) X(fdatasync)           \
  X(open) X(open64) X(__open_2) X(__open64_2) X(openat) X(openat64) X(creat) X(creat64)            \
  X(close) X(dup2) X(dup3)
// clang-format on

using namespace hpcdiag::probe;
using io::IoOperation;
using io::kAtPosition;
using io::pass_on;

namespace {

#define HPCDIAG_SLOT(name) HPCDIAG_NEXT(void) next_##name{{#name}};
HPCDIAG_WRAPPED(HPCDIAG_SLOT)

template <class... Arguments>
int pass_open_on(const Next<void>& next, int folder, const char* path, int flags, mode_t mode,
                 const void* caller, Arguments... arguments) {
  using Function = int (*)(Arguments..., ...);
  const auto function = reinterpret_cast<Function>(next.if_known());
  const uint64_t start = io::open_ticks();
  const int descriptor = function != nullptr
                             ? function(arguments..., mode)
                             : static_cast<int>(syscall(SYS_openat, folder, path, flags, mode));
  io::count_open({IoOperation::kOpen, folder, path, caller}, start, descriptor);
  return descriptor;
}

bool takes_mode(int flags) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
}

// A copy inside the kernel is a write, and a read that takes no time. A copy to what is not a file
// is only a read.
template <class Perform>
ssize_t watch_copy(int from, int to, const void* caller, Perform perform) {
  const io::FileCall read{IoOperation::kRead, from, caller};
  const io::FileCall write{IoOperation::kWrite, to, caller};
  if (io::watched_file(write) == io::kNotAFile) return io::watch(read, perform);
  const ssize_t result = io::watch(write, perform);
  return io::watch(read, [result] { return result; });
}

}  // namespace

#define HPCDIAG_TRANSFER(Result, name, operation, offset, system_call, parameters, arguments) \
  HPCDIAG_EXPORT Result name parameters {                                                     \
    return io::watch({IoOperation::operation, fd, __builtin_return_address(0), offset}, [&] { \
      return pass_on<Result>(next_##name, system_call, HPCDIAG_UNPACK arguments);             \
    });                                                                                       \
  }

// The kernel takes the offset in two halves, of which a 64-bit one ignores the second.
#define HPCDIAG_TRANSFER_WITH_FLAGS(name, operation, system_call)        \
  HPCDIAG_TRANSFER(                                                      \
      ssize_t, name, operation, at,                                      \
      [&] { return syscall(system_call, fd, parts, n, at, 0L, flags); }, \
      (int fd, const iovec* parts, int n, off_t at, int flags), (fd, parts, n, at, flags))

#define HPCDIAG_SEEK(name)                                                       \
  HPCDIAG_EXPORT off_t name(int fd, off_t by, int from) noexcept {               \
    const auto position = pass_on<off_t>(next_##name, SYS_lseek, fd, by, from);  \
    if (recording() && !InsideProbe::active()) io::Offsets::moved(fd, position); \
    return position;                                                             \
  }

#define HPCDIAG_SENDFILE(name)                                                  \
  HPCDIAG_EXPORT ssize_t name(int to, int from, off_t* at, size_t n) noexcept { \
    return watch_copy(from, to, __builtin_return_address(0), [&] {              \
      return pass_on<ssize_t>(next_##name, SYS_sendfile, to, from, at, n);      \
    });                                                                         \
  }

#define HPCDIAG_OPEN(name, folder, parameters, arguments)                                    \
  HPCDIAG_EXPORT int name(HPCDIAG_UNPACK parameters, ...) {                                  \
    va_list rest;                                                                            \
    va_start(rest, flags);                                                                   \
    const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;                        \
    va_end(rest);                                                                            \
    return pass_open_on(next_##name, folder, path, flags, mode, __builtin_return_address(0), \
                        HPCDIAG_UNPACK arguments);                                           \
  }

#define HPCDIAG_CHECKED_OPEN(name)                                                                \
  HPCDIAG_EXPORT int name(const char* path, int flags) {                                          \
    return pass_open_on(next_##name, AT_FDCWD, path, flags, 0, __builtin_return_address(0), path, \
                        flags);                                                                   \
  }

#define HPCDIAG_CREAT(name)                                                              \
  HPCDIAG_EXPORT int name(const char* path, mode_t mode) {                               \
    return pass_open_on(next_##name, AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode, \
                        __builtin_return_address(0), path, mode);                        \
  }

// clang-format off
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
HPCDIAG_TRANSFER(ssize_t, read, kRead, kAtPosition, SYS_read,
                 (int fd, void* to, size_t n), (fd, to, n))
HPCDIAG_TRANSFER(ssize_t, __read_chk, kRead, kAtPosition, SYS_read,
                 (int fd, void* to, size_t n, size_t room), (fd, to, n, room))
HPCDIAG_TRANSFER(ssize_t, pread, kRead, at, SYS_pread64,
                 (int fd, void* to, size_t n, off_t at), (fd, to, n, at))
HPCDIAG_TRANSFER(ssize_t, pread64, kRead, at, SYS_pread64,
                 (int fd, void* to, size_t n, off64_t at), (fd, to, n, at))
HPCDIAG_TRANSFER(ssize_t, __pread_chk, kRead, at, SYS_pread64,
                 (int fd, void* to, size_t n, off_t at, size_t room), (fd, to, n, at, room))
HPCDIAG_TRANSFER(ssize_t, __pread64_chk, kRead, at, SYS_pread64,
                 (int fd, void* to, size_t n, off64_t at, size_t room), (fd, to, n, at, room))
HPCDIAG_TRANSFER(ssize_t, readv, kRead, kAtPosition, SYS_readv,
                 (int fd, const iovec* to, int n), (fd, to, n))
HPCDIAG_TRANSFER(ssize_t, preadv, kRead, at, SYS_preadv,
                 (int fd, const iovec* to, int n, off_t at), (fd, to, n, at))
HPCDIAG_TRANSFER(ssize_t, preadv64, kRead, at, SYS_preadv,
                 (int fd, const iovec* to, int n, off64_t at), (fd, to, n, at))
HPCDIAG_TRANSFER(ssize_t, write, kWrite, kAtPosition, SYS_write,
                 (int fd, const void* from, size_t n), (fd, from, n))
HPCDIAG_TRANSFER(ssize_t, pwrite, kWrite, at, SYS_pwrite64,
                 (int fd, const void* from, size_t n, off_t at), (fd, from, n, at))
HPCDIAG_TRANSFER(ssize_t, pwrite64, kWrite, at, SYS_pwrite64,
                 (int fd, const void* from, size_t n, off64_t at), (fd, from, n, at))
HPCDIAG_TRANSFER(ssize_t, pwritev, kWrite, at, SYS_pwritev,
                 (int fd, const iovec* from, int n, off_t at), (fd, from, n, at))
HPCDIAG_TRANSFER(ssize_t, pwritev64, kWrite, at, SYS_pwritev,
                 (int fd, const iovec* from, int n, off64_t at), (fd, from, n, at))
HPCDIAG_TRANSFER(int, fsync, kSync, kAtPosition, SYS_fsync, (int fd), (fd))
HPCDIAG_TRANSFER(int, fdatasync, kSync, kAtPosition, SYS_fdatasync, (int fd), (fd))
HPCDIAG_TRANSFER_WITH_FLAGS(preadv2, kRead, SYS_preadv2)
HPCDIAG_TRANSFER_WITH_FLAGS(preadv64v2, kRead, SYS_preadv2)
HPCDIAG_TRANSFER_WITH_FLAGS(pwritev2, kWrite, SYS_pwritev2)
HPCDIAG_TRANSFER_WITH_FLAGS(pwritev64v2, kWrite, SYS_pwritev2)
HPCDIAG_SEEK(lseek)
HPCDIAG_SEEK(lseek64)
HPCDIAG_SENDFILE(sendfile)
HPCDIAG_SENDFILE(sendfile64)

HPCDIAG_OPEN(open, AT_FDCWD, (const char* path, int flags), (path, flags))
HPCDIAG_OPEN(open64, AT_FDCWD, (const char* path, int flags), (path, flags))
HPCDIAG_OPEN(openat, folder, (int folder, const char* path, int flags), (folder, path, flags))
HPCDIAG_OPEN(openat64, folder, (int folder, const char* path, int flags), (folder, path, flags))
HPCDIAG_CHECKED_OPEN(__open_2)
HPCDIAG_CHECKED_OPEN(__open64_2)
HPCDIAG_CREAT(creat)
HPCDIAG_CREAT(creat64)
// clang-format on

HPCDIAG_EXPORT ssize_t copy_file_range(int from, off64_t* from_at, int to, off64_t* to_at, size_t n,
                                       unsigned flags) {
  return watch_copy(from, to, __builtin_return_address(0), [&] {
    return pass_on<ssize_t>(next_copy_file_range, SYS_copy_file_range, from, from_at, to, to_at, n,
                            flags);
  });
}

HPCDIAG_EXPORT int close(int fd) {
  return io::watch_close({IoOperation::kClose, fd, __builtin_return_address(0)},
                         [fd] { return pass_on<int>(next_close, SYS_close, fd); });
}

HPCDIAG_EXPORT int dup2(int from, int to) noexcept {
  // The fallback is dup3, which refuses equal descriptors; dup2 only checks that they are open.
  if (from == to && next_dup2.if_known() == nullptr) return fcntl(from, F_GETFD) < 0 ? -1 : to;
  const int result = pass_on<int>(next_dup2, SYS_dup3, from, to);
  io::forget(to);
  return result;
}

HPCDIAG_EXPORT int dup3(int from, int to, int flags) noexcept {
  const int result = pass_on<int>(next_dup3, SYS_dup3, from, to, flags);
  io::forget(to);
  return result;
}

HPCDIAG_EXPORT ssize_t writev(int fd, const iovec* parts, int n) {
  const ssize_t written =
      io::watch({IoOperation::kWrite, fd, __builtin_return_address(0), kAtPosition},
                [&] { return pass_on<ssize_t>(next_writev, SYS_writev, fd, parts, n); });
  if (fd == STDERR_FILENO && written > 0) run_hooks(&Collector::job_writes_error, parts, n);
  return written;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
