// Threads made in several ways, most of them short, by a process that minds its children.
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "../../../../samples/compute.h"

int main() {
  std::signal(SIGCHLD, [](int) { _exit(9); });
  for (int turn = 0; turn < 200; ++turn) std::thread([] { compute(0.0005); }).join();
#ifndef __SANITIZE_ADDRESS__
  thrd_t other{};
  thrd_create(
      &other, [](void*) { return usleep(300000); }, nullptr);
  thrd_join(other, nullptr);
#endif
  std::printf("%d %d\n", waitpid(-1, nullptr, WNOHANG), dup(0));
}
