// One region, on two threads in turn, with every pattern that looks like a leak and three that are.
// With an argument it ends by SIGKILL.
#include <hpcdiag.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr int kSteps = 200;

void* volatile kept;
std::array<void*, 16> cache;
std::array<void*, 8> history;
std::vector<void*> batch;
void* workspace;

void advance(int step) {
  const hpcdiag::Region region("advance");
  if (step == 0) kept = malloc(100000);
  if (cache[step % cache.size()] == nullptr) cache[step % cache.size()] = malloc(1000);
  free(std::exchange(history[step % history.size()], malloc(1000 + step % 7)));
  batch.push_back(malloc(1000));
  if (step % 90 == 0) workspace = realloc(workspace, 1000 + step);

  kept = malloc(8);                         // 1600 bytes leak
  if (step % 25 == 24) kept = malloc(100);  // 800 bytes leak
  if (step >= 150) kept = malloc(10);       // 500 bytes leak
}

void run(int first, int last) {
  for (int step = first; step < last; ++step) {
    advance(step);
    if (batch.size() < 30) continue;
    for (void* block : std::exchange(batch, {})) free(block);
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  run(0, kSteps / 2);
  std::thread(run, kSteps / 2, kSteps).join();
  if (argc > 1) raise(SIGKILL);
}
