// The wrappers of mmap. They call the next definition, and never the kernel: Open MPI and UCX patch
// libc's to keep their caches of registered memory right.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>

#include "libprobe/collectors/heap/allocator.hpp"
#include "libprobe/collectors/heap/tracking.hpp"
#include "libprobe/loader/next.hpp"

namespace hpcdiag::probe::heap {
namespace {

HPCDIAG_NEXT(void*(void*, size_t, int, int, int, off_t)) next_mmap{{"mmap"}};
HPCDIAG_NEXT(int(void*, size_t)) next_munmap{{"munmap"}};
HPCDIAG_NEXT(void*(void*, size_t, size_t, int, ...)) next_mremap{{"mremap"}};

// An allocator's mappings are counted as its blocks. It also holds its locks here.
bool is_tracked(const void* caller) {
  return tracks_blocks() && !is_allocator_code(caller);
}

bool is_page_start(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % getpagesize() == 0;
}

void* map(const void* caller, void* wanted, size_t bytes, int protection, int flags, int file,
          off_t offset) {
  void* address = next_mmap.get()(wanted, bytes, protection, flags, file, offset);
  if (!is_tracked(caller)) return address;
  if (address == MAP_FAILED) {
    // Huge pages and fixed addresses are commonly tried first, and fail for reasons of their own.
    if (errno == ENOMEM && (flags & (MAP_HUGETLB | MAP_FIXED)) == 0) note_failure("mmap", bytes);
  } else if ((flags & MAP_ANONYMOUS) != 0 && (protection & PROT_WRITE) != 0) {
    begin_mapping(address, bytes);
  } else if ((flags & MAP_FIXED) != 0) {
    end_mappings(address, bytes);
  }
  return address;
}

}  // namespace

void find_mapping_functions() {
  next_mmap.get();
  next_munmap.get();
  next_mremap.get();
}

// Open MPI and UCX find what to patch with dlsym. Given these wrappers, they would overwrite them,
// and miss the unmapping that libc does by itself. The loader binds calls to a symbol whose version
// is not the default one, and dlsym passes it over. The alias takes the calls without a version.
#define HPCDIAG_WRAP(name)                                              \
  asm(".symver hpcdiag_wrapped_" #name ", " #name HPCDIAG_FIRST_GLIBC); \
  asm(".globl hpcdiag_wrapped_any_" #name);                             \
  asm(".set hpcdiag_wrapped_any_" #name ", hpcdiag_wrapped_" #name);    \
  asm(".symver hpcdiag_wrapped_any_" #name ", " #name "@HPCDIAG");      \
  HPCDIAG_EXPORT

HPCDIAG_WRAP(mmap)
void* hpcdiag_wrapped_mmap(void* wanted, size_t bytes, int protection, int flags, int file,
                           off_t offset) noexcept {
  return map(__builtin_return_address(0), wanted, bytes, protection, flags, file, offset);
}

HPCDIAG_WRAP(mmap64)
void* hpcdiag_wrapped_mmap64(void* wanted, size_t bytes, int protection, int flags, int file,
                             off64_t offset) noexcept {
  return map(__builtin_return_address(0), wanted, bytes, protection, flags, file, offset);
}

HPCDIAG_WRAP(munmap) int hpcdiag_wrapped_munmap(void* address, size_t bytes) noexcept {
  if (is_page_start(address) && is_tracked(__builtin_return_address(0))) {
    end_mappings(address, bytes);
  }
  return next_munmap.get()(address, bytes);
}

HPCDIAG_WRAP(mremap)
void* hpcdiag_wrapped_mremap(void* old, size_t old_bytes, size_t bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const bool tracked =
      is_page_start(old) && is_tracked(__builtin_return_address(0)) && end_mappings(old, old_bytes);
  void* address = next_mremap.get()(old, old_bytes, bytes, flags, wanted);
  if (tracked && address == MAP_FAILED) {
    begin_mapping(old, old_bytes);
    if (errno == ENOMEM && flags == MREMAP_MAYMOVE) note_failure("mremap", bytes);
  } else if (tracked) {
    begin_mapping(address, bytes);
  } else if (address != MAP_FAILED && (flags & MREMAP_FIXED) != 0) {
    end_mappings(address, bytes);
  }
  return address;
}

}  // namespace hpcdiag::probe::heap
