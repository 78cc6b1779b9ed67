// exhaust CASE: runs out of memory in one way, or only seems to.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr size_t kMegabyte = 1'000'000;
constexpr size_t kTooMuch = 900 * kMegabyte;
char* volatile block;
char* volatile nowhere;

void fill_with_small_blocks() {
  for (;;) {
    block = static_cast<char*>(std::malloc(4000));  // small blocks
    block[0] = 1;
  }
}

void throw_bad_alloc() {
  block = static_cast<char*>(std::malloc(200 * kMegabyte));  // set-up
  block = new char[kTooMuch];                                // in a thread
}

void map_too_much() {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  if (mmap(nullptr, kTooMuch, PROT_WRITE, kFlags, -1, 0) == MAP_FAILED) std::exit(2);
}

void take_what_there_is() {
  for (size_t bytes = 4 * kTooMuch; block == nullptr; bytes /= 2) {
    block = static_cast<char*>(std::malloc(bytes));
  }
}

void try_too_much() {
  block = static_cast<char*>(std::malloc(kTooMuch));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argv[argc - 1];
  const rlimit limit{500 * kMegabyte, 500 * kMegabyte};
  setrlimit(name == "small" ? RLIMIT_DATA : RLIMIT_AS, &limit);
  if (name == "small") fill_with_small_blocks();
  if (name == "new") std::thread(throw_bad_alloc).join();
  if (name == "mmap") map_too_much();
  if (name == "survives") try_too_much();
  if (name == "retries-then-crashes") {
    take_what_there_is();
    *nowhere = 1;
  }
  if (name == "survives-then-throws") {
    try_too_much();
    return std::vector<int>().at(argc);
  }
  if (name == "small-and-killed") {
    usleep(100000);
    std::raise(SIGKILL);
  }
}
