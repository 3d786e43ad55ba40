// The program around the examples for CUDA's runtime and driver API. runner.py calls it.
// CUDA's copies move bytes, so a data type decides only which bytes an example is given.
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

constexpr size_t KiB = 1 << 10, MiB = 1 << 20;

// As in runner.py.
struct Request {
  bool slow, own_stream, timed;
  size_t busy_us, checked_steps, checked_size, pattern_bytes;
  const char* pattern;
};

using AddRow = void (*)(const void* row, size_t bytes);

class Work {
 public:
  virtual ~Work();
  virtual void run() = 0;
  void begin(const Request& request);
  double finish(AddRow add_row);  // Returns the seconds since the start.

 protected:
  // Sets the number of steps, the size of each one's data, and how long its kernels and its host code take.
  void prepare(int step_count, size_t size, size_t kernel_us = 0, size_t host_us = 0);
  bool start_slow();  // Starts the clock, and says whether to run the slow version.

  // Buffers of `count` times `bytes`, which last as long as the example.
  char* pageable_buffer(int count = 1);
  char* pinned_buffer(int count = 1);
  char* device_buffer(int count = 1);
  char* managed_buffer(int count = 1);

  void fill(void* host, int step) const;                // Writes a step's data now.
  void read(const void* host);                          // Reads a result now.
  void use(const void* data, cudaStream_t on);          // Queues a step that reads, as late as it can.
  void compute(void* data, int step, cudaStream_t on);  // Queues a step that writes, as late as it can.
  void use(CUdeviceptr data, CUstream on) { use(reinterpret_cast<void*>(data), on); }
  void compute(CUdeviceptr data, int step, CUstream on) { compute(reinterpret_cast<void*>(data), step, on); }
  static CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

  int steps = 0;
  size_t bytes = 0;
  cudaStream_t stream = nullptr;
  cudaStream_t streams[2]{};  // Two more, which do not wait for the default stream.
  cudaEvent_t event = nullptr;

 private:
  void take_time(cudaStream_t on) const;
  size_t row_words() const;
  char* keep(void* buffer, std::function<void(void*)> release);

  Request request_{};
  size_t kernel_us_ = 0, host_us_ = 0;
  char *batches_ = nullptr, *device_batches_ = nullptr;
  uint64_t* device_rows_ = nullptr;
  size_t rows_used_ = 0;
  std::vector<uint64_t> host_rows_;
  std::vector<std::shared_ptr<void>> buffers_;
  std::chrono::steady_clock::time_point began_;
};

bool add_example(const std::string& file, const char* name, std::function<std::unique_ptr<Work>()> make);

#define EXAMPLE(name)                                                                              \
  namespace {                                                                                      \
  struct name : Work {                                                                             \
    void run() override;                                                                           \
  };                                                                                               \
  const bool name##_added = add_example(__FILE__, #name, [] { return std::make_unique<name>(); }); \
  }                                                                                                \
  void name::run()
