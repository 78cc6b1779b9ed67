// CPython cuts small objects from arenas of its own, and an arena would count for whichever line
// happened to need the next one. So before the interpreter starts, its objects are sent to malloc.
// Setting PYTHONMALLOC would do the same, but a free-threaded build refuses to start with it.
#include <cstdlib>

#include "libprobe/format/heap.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/stacks/python.hpp"

namespace {

struct PythonAllocator {
  void* context;
  std::array<void (*)(), 4> functions;
};

enum Domain { kRaw, kBuffers, kObjects };

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] void PyMem_GetAllocator(int domain, void* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, void* allocator);
// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop

namespace hpcdiag::probe::heap {

// The user's own PYTHONMALLOC is read later, and wins.
[[gnu::constructor]] static void send_python_objects_to_malloc() {
  const char* mode = std::getenv(format::kHeapVariable);
  if (mode == nullptr || *mode == '\0') return;
  start_probe();
  if (!python::present() || Py_IsInitialized == nullptr || PyMem_GetAllocator == nullptr ||
      PyMem_SetAllocator == nullptr || Py_IsInitialized() != 0) {
    return;
  }
  PythonAllocator raw{};
  PyMem_GetAllocator(kRaw, &raw);
  PyMem_SetAllocator(kBuffers, &raw);
  PyMem_SetAllocator(kObjects, &raw);
}

}  // namespace hpcdiag::probe::heap
