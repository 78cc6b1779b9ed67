// Each step uploads from pageable memory, which the driver has to stage piece by piece.
// mpi: none
// predict: pageable-copy
#include <string.h>

#include "../cuda_sample.cuh"

int main() {
  constexpr size_t kBytes = 128 << 20;
  void* on_device = nullptr;
  cudaMalloc(&on_device, kBytes);
  void* input = malloc(kBytes);
  memset(input, 1, kBytes);
  const double start = seconds_now();
  for (int step = 0; step < 10; ++step) {
    // expect-next: pageable-copy
    cudaMemcpy(on_device, input, kBytes, cudaMemcpyHostToDevice);
    work<<<4, 128>>>(5 * kMillisecond);
    cudaDeviceSynchronize();
  }
  return finish(start);
}
