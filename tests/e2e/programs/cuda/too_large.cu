// Asks for more than a device has. With an argument it makes do with less, and fails later.
#include <cstdlib>

int main(int argc, char**) {
  void* mesh = nullptr;
  void* solver = nullptr;
  cudaMalloc(&mesh, 30 << 20);
  for (size_t bytes = size_t{1} << 40; cudaMalloc(&solver, bytes) != cudaSuccess; bytes >>= 20) {
    if (argc == 1) std::exit(1);
  }
  std::abort();
}
