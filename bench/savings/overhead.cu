// Prints the host's time for one call of each kind, and the GPU's for one queued operation. The difference between
// a bare run and one under `memtoll run` is what analyzer/model/replay/overhead.hpp holds.
#include <algorithm>
#include <vector>

#include "pairs/pair.cuh"

__global__ void nothing() {}

// Batches stay below the depth at which the driver's queue blocks.
void measure(const char* name, float* values, const std::function<void()>& call) {
  constexpr int kCalls = 200;
  cudaEvent_t began;
  cudaEvent_t ended;
  cudaEventCreate(&began);
  cudaEventCreate(&ended);
  std::vector<double> host;
  std::vector<double> gpu;
  for (int batch = 0; batch < 41; ++batch) {
    if (values != nullptr) compute(values, 1 << 20, 100'000);  // The calls queue up behind it.
    cudaEventRecord(began);
    const auto start = Clock::now();
    for (int count = 0; count < kCalls; ++count) call();
    host.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count() / kCalls);
    cudaEventRecord(ended);
    cudaEventSynchronize(ended);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, began, ended);
    gpu.push_back(milliseconds * 1e6 / kCalls);
  }
  std::sort(host.begin(), host.end());
  std::sort(gpu.begin(), gpu.end());
  std::printf("%-12s host %6.0f ns   GPU %6.0f ns\n", name, host[host.size() / 2], gpu[gpu.size() / 2]);
}

int main() {
  float* values = device_floats(1 << 20);
  float* pinned = pinned_floats(64);
  measure("launch", values, [] { nothing<<<1, 1>>>(); });
  measure("copy", values, [&] { cudaMemcpyAsync(values, pinned, 256, cudaMemcpyHostToDevice); });
  measure("wait", nullptr, [] { cudaStreamSynchronize(nullptr); });
  measure("readback", nullptr, [&] { read_one(values); });
  measure("launch+wait", nullptr, [] {
    nothing<<<1, 1>>>();
    cudaStreamSynchronize(nullptr);
  });
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
