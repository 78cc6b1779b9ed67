// Keeps memory from every kind of allocation in each step, while threads and children churn.
// With an argument it ends by SIGKILL.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <thread>

namespace {

constexpr int kSteps = 100;
constexpr size_t kBytes = 32768;
constexpr std::align_val_t kAlignment{256};

std::atomic<void*> kept;
std::atomic<void*> handed_over;
std::atomic<bool> done;
volatile size_t too_much = SIZE_MAX / 4;

[[gnu::always_inline]] inline char* mapping(size_t bytes) {
  return static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));  // keeps
}

void keep_some() {
  kept = malloc(kBytes);                       // keeps
  kept = calloc(kBytes / 8, 8);                // keeps
  kept = realloc(kept = malloc(100), kBytes);  // keeps
  kept = memalign(256, kBytes);                // keeps
  kept = aligned_alloc(256, kBytes);           // keeps
  kept = valloc(kBytes);                       // keeps
  kept = operator new(kBytes);                 // keeps
  kept = new char[kBytes];                     // keeps
  kept = new (std::nothrow) char[kBytes];      // keeps
  kept = operator new(kBytes, kAlignment);     // keeps
  void* aligned = nullptr;
  if (posix_memalign(&aligned, 256, kBytes) != 0) abort();  // keeps
  kept = malloc(kBytes);                                    // keeps
  if (realloc(kept, too_much) != nullptr) abort();

  char* pages = mapping(4 * kBytes);
  munmap(pages + kBytes, kBytes);
  munmap(pages, kBytes / 2);
  munmap(pages + kBytes / 2, 2 * kBytes + kBytes / 2);
  kept = mremap(mapping(4096), 4096, kBytes, MREMAP_MAYMOVE);  // keeps
}

void free_all() {
  operator delete(kept = operator new(kBytes), kBytes);
  operator delete[](kept = operator new[](kBytes));
  operator delete(kept = operator new(kBytes, kAlignment), kBytes, kAlignment);
  munmap(mapping(kBytes), kBytes);
  try {
    kept = operator new(too_much);
    abort();
  } catch (const std::bad_alloc&) {
  }
}

// Each block is freed by whichever thread comes next.
void churn() {
  while (!done) {
    for (size_t size = 1; size < 100000; size += size / 8 + 1) {
      free(handed_over.exchange(malloc(size)));
    }
    usleep(200);
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  std::thread first(churn);
  std::thread second(churn);
  for (int step = 0; step < kSteps; ++step) {
    keep_some();
    free_all();
    std::thread([] { kept = malloc(kBytes); }).join();  // keeps
    if (step % 10 == 0) {
      if (fork() == 0) {
        keep_some();
        _exit(0);
      }
      int status = 1;
      if (wait(&status) < 0 || status != 0) abort();
    }
    usleep(8000);
  }
  if (argc > 1) raise(SIGKILL);
  done = true;
  first.join();
  second.join();
}
