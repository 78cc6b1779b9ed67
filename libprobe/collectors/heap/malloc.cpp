// The wrappers of the malloc family. Fortran's ALLOCATE, libstdc++'s operator new and MPI_Alloc_mem
// all end up here.
#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "libprobe/base/statics.hpp"
#include "libprobe/collectors/heap/allocator.hpp"
#include "libprobe/collectors/heap/tracking.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/loader/next.hpp"
#include "libprobe/process/collector.hpp"

namespace hpcdiag::probe::heap {
namespace {

// Before glibc 2.34, dlsym allocates: this serves it until malloc has been found.
class Bootstrap {
 public:
  void* allocate(size_t size) {
    size = (size / kAlignment + 1) * kAlignment;
    const size_t offset = used_.fetch_add(size);
    if (size > bytes_.size() || offset + size > bytes_.size()) return nullptr;
    keep_frees_off_fast_path();
    return &bytes_[offset];
  }
  void keep_frees_off_fast_path() {
    for (size_t at = 0; at < std::min(used_.load(), bytes_.size()); at += kAlignment) {
      filter[filter_index(&bytes_[at])] = UINT8_MAX;
    }
  }
  // The bytes from `address` to the buffer's end; 0 if it is not in the buffer.
  size_t bytes_from(const void* address) const {
    const size_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(bytes_.data());
    return offset < bytes_.size() ? bytes_.size() - offset : 0;
  }

 private:
  static constexpr size_t kAlignment = 16;
  alignas(kAlignment) std::array<std::byte, 8192> bytes_{};
  std::atomic<size_t> used_{0};
};

HPCDIAG_INHERITED Bootstrap bootstrap;
HPCDIAG_THREAD_LOCAL bool looking_up = false;
HPCDIAG_INHERITED uintptr_t allocator_start = 0;
HPCDIAG_INHERITED uintptr_t allocator_end = 0;

HPCDIAG_COLLECTOR kBootstrap{.start = [] { bootstrap.keep_frees_off_fast_path(); }};

bool find_allocator();

// The allocator's functions. Each pointer starts as a stub that looks them all up, so that no call
// has to test it.
struct Allocator {
  void* (*malloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void (*free)(void*);
  void* (*memalign)(size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*valloc)(size_t);
};

extern Allocator next;

template <auto kFunction, class... Arguments>
auto first_call(Arguments... arguments) {
  find_allocator();
  return (next.*kFunction)(arguments...);
}

HPCDIAG_INHERITED Allocator next{
    [](size_t size) { return find_allocator() ? next.malloc(size) : bootstrap.allocate(size); },
    [](size_t count, size_t size) {
      return find_allocator() ? next.calloc(count, size) : bootstrap.allocate(count * size);
    },
    [](void* old, size_t size) {
      return find_allocator() ? next.realloc(old, size) : bootstrap.allocate(size);
    },
    [](void* address) {
      if (find_allocator()) next.free(address);
    },
    first_call<&Allocator::memalign, size_t, size_t>,
    first_call<&Allocator::aligned_alloc, size_t, size_t>,
    first_call<&Allocator::posix_memalign, void**, size_t, size_t>,
    first_call<&Allocator::valloc, size_t>};

constexpr const char* kFirstVersion = &HPCDIAG_FIRST_GLIBC[1];
#if defined(__x86_64__)
constexpr const char* kAlignedAllocVersion = "GLIBC_2.16";
#else
constexpr const char* kAlignedAllocVersion = kFirstVersion;
#endif

// libc_malloc_debug.so, for MALLOC_CHECK_ and mtrace, has no default versions. So dlsym passes it
// over, although the loader binds the job to it.
bool has_debugging_malloc() {
  const void* libcs = dlvsym(RTLD_NEXT, "__libc_malloc", kFirstVersion);
  return global_definition("malloc") == libcs &&
         dlvsym(RTLD_NEXT, "malloc", kFirstVersion) != libcs;
}

// Looks the allocator up; false if the lookup itself is the caller. It needs no lock: starting a
// thread allocates, so the first call comes before there is a second thread.
bool find_allocator() {
  if (looking_up) return false;
  looking_up = true;
  const InsideProbe inside;
  const auto look_up = [by_version = has_debugging_malloc()]<class Function>(
                           Function& function, const char* name,
                           const char* version = kFirstVersion) {
    function = reinterpret_cast<Function>(by_version ? dlvsym(RTLD_NEXT, name, version)
                                                     : global_definition(name));
  };
  Allocator found{};
  look_up(found.malloc, "malloc");
  look_up(found.calloc, "calloc");
  look_up(found.realloc, "realloc");
  look_up(found.free, "free");
  look_up(found.memalign, "memalign");
  look_up(found.aligned_alloc, "aligned_alloc", kAlignedAllocVersion);
  look_up(found.posix_memalign, "posix_memalign");
  look_up(found.valloc, "valloc");
  find_mapping_functions();
  next = found;
  looking_up = false;
  return true;
}

[[gnu::noinline]] void free_tracked(void* address) {
  if (bootstrap.bytes_from(address) != 0) return;
  end_block(address);
  next.free(address);
}

[[gnu::noinline]] void* reallocate_tracked(void* old, size_t size) {
  if (const size_t readable = bootstrap.bytes_from(old)) {
    void* address = next.malloc(size);
    if (address != nullptr) std::memmove(address, old, std::min(size, readable));
    return address;
  }
  const Block block = end_block(old);
  void* address = track_allocation("realloc", size, next.realloc, old, size);
  if (address == nullptr && size != 0) restore_block(old, block);
  return address;
}

}  // namespace

bool is_allocator_code(const void* code) {
  // Found here and not by the first malloc, which may come while a sanitizer is still starting.
  if (allocator_end == 0) {
    module_matches(global_definition("malloc"), [](const LoadedElf& module) {
      allocator_start = module.start();
      allocator_end = module.end();
      return true;
    });
  }
  const auto at = reinterpret_cast<uintptr_t>(code);
  return at >= allocator_start && at < allocator_end;
}

bool has_sanitizer() {
  return is_allocator_code(first_definition("__sanitizer_get_allocated_size"));
}

bool has_own_malloc() {
  // In an executable that is not position-independent, the address may be that of a mere stub.
  const void* first = first_definition("malloc");
  return !is_probe_code(first) && Library(first).defines("malloc");
}

HPCDIAG_EXPORT void* malloc(size_t size) noexcept {
  return track_allocation("malloc", size, next.malloc, size);
}

HPCDIAG_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return track_allocation("calloc", count * size, next.calloc, count, size);
}

// After realloc, the whole block counts for the line that resized it.
HPCDIAG_EXPORT void* realloc(void* old, size_t size) noexcept {
  if (!ends_unnoticed(old)) [[unlikely]]
    return reallocate_tracked(old, size);
  return track_allocation("realloc", size, next.realloc, old, size);
}

HPCDIAG_EXPORT void free(void* address) noexcept {
  if (!ends_unnoticed(address)) [[unlikely]]
    return free_tracked(address);
  next.free(address);
}

HPCDIAG_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return track_allocation("memalign", size, next.memalign, alignment, size);
}

HPCDIAG_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return track_allocation("aligned_alloc", size, next.aligned_alloc, alignment, size);
}

HPCDIAG_EXPORT void* valloc(size_t size) noexcept {
  return track_allocation("valloc", size, next.valloc, size);
}

HPCDIAG_EXPORT int posix_memalign(void** address, size_t alignment, size_t size) noexcept {
  if (!tracks_blocks()) return next.posix_memalign(address, alignment, size);
  const int error = next.posix_memalign(address, alignment, size);
  if (error == ENOMEM) note_failure("posix_memalign", size);
  if (error == 0 && !begins_unnoticed(size)) begin_block(*address, size, own_frame());
  return error;
}

}  // namespace hpcdiag::probe::heap
