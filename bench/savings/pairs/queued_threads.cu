// Four threads have a stream each, but their small pageable copies queue up in the driver. Expect: pageable-copy
#include <thread>
#include <vector>

#include "pair.cuh"

constexpr int kThreads = 4;
constexpr int kSteps = 800;
constexpr size_t kCount = 4096;
constexpr size_t kBytes = kCount * sizeof(float);

// The kernel has 16 blocks, so those of all threads fit on the GPU together.
void work(float* host, float* values, cudaStream_t stream, bool pinned) {
  for (int step = 0; step < kSteps; ++step) {
    cudaMemcpyAsync(values, host, kBytes, cudaMemcpyHostToDevice, stream);  // culprit
    raise_values<<<kCount / 256, 256, 0, stream>>>(values, kCount, 100'000);
    cudaMemcpyAsync(host, values, kBytes, cudaMemcpyDeviceToHost, stream);  // culprit
    if (pinned) cudaStreamSynchronize(stream);  // A copy to pageable memory has waited by itself.
  }
}

int main(int, char** argv) {
  float* values = device_floats(kThreads * kCount);
  std::vector<float> pageable(kThreads * kCount);
  cudaStream_t streams[kThreads];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const auto all = [&](float* host, bool pinned) {
    std::vector<std::thread> workers;
    for (int worker = 0; worker < kThreads; ++worker) {
      workers.emplace_back(work, host + worker * kCount, values + worker * kCount, streams[worker], pinned);
    }
    for (std::thread& worker : workers) worker.join();
    return host[0] + host[kThreads * kCount - 1];
  };
  return time_version(
      argv, [&] { return all(pageable.data(), false); }, [&] { return all(pinned_floats(kThreads * kCount), true); });
}
