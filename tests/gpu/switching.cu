// Pauses and resumes the agent. Copies of 1,000 bytes lie outside the recording, and those of 12,345 inside it.
// Usage: switching api | profiler | driver | range | storm | cost | capture | leak | busy
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <malloc.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>
#include <vector>

#include "known.hpp"
#include "memtoll/control.h"

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

void* device = nullptr;
char host[12345];
std::atomic<bool> leaving{false};

void copy(std::size_t bytes, int count) {
  while (count-- > 0) CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
}

void call_driver(const char* name) {
  CHECK(reinterpret_cast<int (*)()>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))());
}

void turn(std::string_view means, bool on) {
  const auto start = Clock::now();
  if (means == "api") CHECK((on ? memtoll_start() : memtoll_stop()) != 1);
  if (means == "profiler") CHECK(on ? cudaProfilerStart() : cudaProfilerStop());
  if (means == "driver") call_driver(on ? "cuProfilerStart" : "cuProfilerStop");
  if (means == "range") on ? nvtxRangePushA("hot") : nvtxRangePop();
  std::printf("%s %.2f ms\n", on ? "start" : "stop", std::chrono::duration<double>(Clock::now() - start).count() * 1e3);
}

// Each window ends with a kernel still running. The second pause is long enough for the agent to let go.
void three_windows(std::string_view means) {
  for (const auto pause : {0ms, 10ms, 1500ms}) {
    copy(1000, 10);
    std::this_thread::sleep_for(pause);
    turn(means, true);
    copy(sizeof host, 10);
    spin<<<1, 1>>>(50'000'000);
    turn(means, false);
  }
  copy(1000, 10);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

cudaGraphExec_t make_graph(cudaStream_t stream, int nodes) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  while (nodes-- > 0) spin<<<1, 1, 0, stream>>>(1000);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  return runnable;
}

void replay_for_ever(std::atomic<int>& ready) {
  const cudaStream_t stream = new_stream();
  const cudaGraphExec_t runnable = make_graph(stream, 10);
  ++ready;
  while (cudaGraphLaunch(runnable, stream) == cudaSuccess &&
         cudaMemcpyAsync(device, host, 64, cudaMemcpyHostToDevice, stream) == cudaSuccess &&
         cudaStreamSynchronize(stream) == cudaSuccess) {
  }
  if (!leaving) std::fprintf(stderr, "a replay failed: %s\n", cudaGetErrorName(cudaGetLastError()));
  --ready;
}

int storm() {
  static std::atomic<int> running{0};
  for (int started = 0; started < 3; ++started) std::thread(replay_for_ever, std::ref(running)).detach();
  while (running < 3) std::this_thread::sleep_for(1ms);
  for (int turns = 0; turns < 11; ++turns) {
    turn("api", turns % 2 == 0);
    std::this_thread::sleep_for(30ms);
  }
  const bool all_ran = running == 3;
  leaving = true;
  return all_ran ? 3 : 1;
}

// Keeps threads busy with launches and with graphs, for a light recording to switch beside. It prints the heap's size
// each second, and at the end the number of copies that it made.
int busy() {
  std::atomic<long> copies{0};
  const auto repeat = [&](auto prepare) {
    return std::thread([&copies, prepare] {
      const cudaStream_t stream = new_stream();
      for (auto work = prepare(stream); !leaving; ++copies) {
        work();
        CHECK(cudaMemcpyAsync(device, host, 64, cudaMemcpyHostToDevice, stream));
        CHECK(cudaStreamSynchronize(stream));
        std::this_thread::sleep_for(100us);
      }
    });
  };
  const auto replaying = [](cudaStream_t stream) {
    return [stream, runnable = make_graph(stream, 10)] { CHECK(cudaGraphLaunch(runnable, stream)); };
  };
  const auto launching = [](cudaStream_t stream) {
    return [stream] {
      for (int launch = 0; launch < 10; ++launch) spin<<<1, 1, 0, stream>>>(1000);
    };
  };
  std::thread threads[] = {repeat(replaying), repeat(replaying), repeat(launching), repeat(launching)};
  for (int second = 0; second < 30; ++second) {
    std::this_thread::sleep_for(1s);
    const struct mallinfo2 heap = mallinfo2();
    std::printf("%zu\n", heap.uordblks + heap.hblkhd);
  }
  leaving = true;
  for (std::thread& thread : threads) thread.join();
  std::printf("%ld\n", copies.load());
  return 0;
}

void time_launches(const char* label) {
  std::vector<double> times;
  for (int round = 0; round < 21; ++round) {
    const auto start = Clock::now();
    for (int launch = 0; launch < 2000; ++launch) spin<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());
    times.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count() / 2000);
  }
  std::sort(times.begin(), times.end());
  std::printf("%s: %.0f ns a launch (%.0f to %.0f)\n", label, times[10], times[2], times[18]);
}

// What a launch costs before the first start, while recording, and after a stop.
void cost() {
  time_launches("before");
  memtoll_start();
  time_launches("between");
  memtoll_stop();
  time_launches("after");
}

// Prints how much the heap grows in launches that follow a graph, once the agent's buffers have reached their number.
void leak() {
  const auto heap_after = [](int launches) {
    while (launches-- > 0) spin<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());
    std::this_thread::sleep_for(1s);
    return static_cast<long long>(mallinfo2().uordblks);
  };
  const long long before = heap_after(300'000);
  make_graph(new_stream(), 10);
  std::printf("%lld\n", heap_after(1'000'000) - before);
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count != 2);
  const std::string_view mode = arguments[1];
  CHECK(cudaMalloc(&device, sizeof host));
  if (mode == "storm") return storm();
  if (mode == "busy") return busy();
  if (mode == "capture") {
    std::this_thread::sleep_for(1s);  // The allocation's record is stored by then.
    make_graph(new_stream(), 300);
  } else if (mode == "leak") {
    leak();
  } else {
    mode == "cost" ? cost() : three_windows(mode);
  }
}
