// Each step frees its device memory.
// mpi: none
#include "../cuda_sample.cuh"

int main() {
  const double start = seconds_now();
  for (int step = 0; step < 100; ++step) {
    void* scratch = nullptr;
    cudaMalloc(&scratch, 8 << 20);
    work<<<4, 128>>>(10 * kMillisecond);
    cudaDeviceSynchronize();
    cudaFree(scratch);
  }
  return finish(start);
}
