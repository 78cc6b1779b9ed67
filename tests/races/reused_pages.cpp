// The probe maps memory by system call, which ThreadSanitizer does not see. It would take a page
// that one thread gave back, and the kernel then gave to another, for one that they share.
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the tools' names
extern "C" {
void __tsan_acquire(void* address);
void __tsan_release(void* address);
long __real_syscall(long number, ...);

static void for_each_page(long start, long bytes, void (*tell)(void*)) {
  for (long at = 0; at < bytes; at += getpagesize()) tell(reinterpret_cast<void*>(start + at));
}

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_munmap || number == SYS_mremap) for_each_page(a, b, __tsan_release);
  const long result = __real_syscall(number, a, b, c, d, e, f);
  if (result != -1 && number == SYS_mmap) for_each_page(result, b, __tsan_acquire);
  if (result != -1 && number == SYS_mremap) for_each_page(result, c, __tsan_acquire);
  return result;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
