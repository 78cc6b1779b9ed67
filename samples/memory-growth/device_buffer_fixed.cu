// Each step frees its device memory.
// mpi: none
#include "../cuda_sample.cuh"

int main() {
  const double start = seconds_now();
  for (int step = 0; step < 50; ++step) {
    void* scratch = nullptr;
    cudaMalloc(&scratch, 8 << 20);
    work<<<4, 128>>>(2 * kMillisecond);
    cudaDeviceSynchronize();
    cudaFree(scratch);
  }
  return finish(start);
}
