// Each kernel fills the device, so three streams gain nothing.
// mpi: none
#include "../cuda_sample.cuh"

int main() {
  cudaStream_t streams[3];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  int multiprocessors = 0;
  int threads = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
  const int blocks = multiprocessors * (threads / 256);
  const double start = seconds_now();
  for (int step = 0; step < 4; ++step) {
    for (cudaStream_t stream : streams) {
      // expect-next: gpu-saturated note cost.seconds=none
      work<<<blocks, 256, 0, stream>>>(20 * kMillisecond);
    }
    cudaDeviceSynchronize();
  }
  return finish(start);
}
