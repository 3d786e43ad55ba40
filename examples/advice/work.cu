#include <algorithm>
#include <filesystem>
#include <map>

#include "work.cuh"

namespace {

constexpr int kDistinctBatches = 7;
constexpr size_t kStride = 1021;  // Every so many words of each step's data go into the result.
constexpr size_t kRowsAStep = 8;
constexpr long long kCyclesAMicrosecond = 1800;

__global__ void spin(long long microseconds) {
  for (const long long start = clock64(); clock64() - start < microseconds * kCyclesAMicrosecond;) {
  }
}

__global__ void take_every_nth(const uint64_t* source, size_t stride, uint64_t* target, size_t words) {
  const size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < words) target[index] = source[index * stride];
}

void launch_take(const void* source, size_t stride, void* target, size_t words, cudaStream_t on) {
  take_every_nth<<<(words + 255) / 256, 256, 0, on>>>(static_cast<const uint64_t*>(source), stride,
                                                      static_cast<uint64_t*>(target), words);
}

auto& examples() {
  static std::map<std::string, std::function<std::unique_ptr<Work>()>> all;
  return all;
}

}  // namespace

void Work::begin(const Request& request) {
  request_ = request;
  cudaSetDevice(0);
  if (request.own_stream) cudaStreamCreate(&stream);
  for (cudaStream_t& other : streams) cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
}

Work::~Work() {
  if (stream != nullptr) cudaStreamDestroy(stream);
  for (cudaStream_t other : streams) cudaStreamDestroy(other);
  cudaEventDestroy(event);
}

void Work::prepare(int step_count, size_t size, size_t kernel_us, size_t host_us) {
  steps = request_.timed ? step_count : static_cast<int>(request_.checked_steps);
  bytes = request_.timed ? size : std::min(size, request_.checked_size);
  kernel_us_ = request_.timed ? kernel_us : request_.busy_us;
  host_us_ = request_.timed ? host_us : 0;
  batches_ = pageable_buffer(kDistinctBatches);
  const size_t all = kDistinctBatches * bytes;
  for (size_t at = 0; at < all; at += request_.pattern_bytes) {
    std::memcpy(batches_ + at, request_.pattern, std::min(request_.pattern_bytes, all - at));
  }
  device_batches_ = device_buffer(kDistinctBatches);
  cudaMemcpy(device_batches_, batches_, all, cudaMemcpyHostToDevice);
  cudaMalloc(&device_rows_, kRowsAStep * steps * row_words() * sizeof(uint64_t));
  keep(device_rows_, cudaFree);
}

bool Work::start_slow() {
  cudaDeviceSynchronize();
  began_ = std::chrono::steady_clock::now();
  if (request_.busy_us > 0) spin<<<1, 1, 0, stream>>>(request_.busy_us);
  return request_.slow;
}

double Work::finish(AddRow add_row) {
  cudaDeviceSynchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began_;
  std::vector<uint64_t> rows(rows_used_ * row_words());
  cudaMemcpy(rows.data(), device_rows_, rows.size() * sizeof(uint64_t), cudaMemcpyDeviceToHost);
  rows.insert(rows.end(), host_rows_.begin(), host_rows_.end());
  for (size_t at = 0; at < rows.size(); at += row_words()) add_row(&rows[at], row_words() * sizeof(uint64_t));
  return time.count();
}

char* Work::keep(void* buffer, std::function<void(void*)> release) {
  buffers_.emplace_back(buffer, std::move(release));
  return static_cast<char*>(buffer);
}

char* Work::pageable_buffer(int count) {
  return keep(std::memset(new char[count * bytes], 0, count* bytes),
              [](void* buffer) { delete[] static_cast<char*>(buffer); });
}

char* Work::pinned_buffer(int count) {
  void* buffer = nullptr;
  cudaMallocHost(&buffer, count * bytes);
  return keep(std::memset(buffer, 0, count * bytes), cudaFreeHost);
}

char* Work::device_buffer(int count) {
  void* buffer = nullptr;
  cudaMalloc(&buffer, count * bytes);
  cudaMemset(buffer, 0, count * bytes);
  return keep(buffer, cudaFree);
}

char* Work::managed_buffer(int count) {
  void* buffer = nullptr;
  cudaMallocManaged(&buffer, count * bytes);
  return keep(buffer, cudaFree);
}

size_t Work::row_words() const { return (bytes / sizeof(uint64_t) + kStride - 1) / kStride; }

void Work::take_time(cudaStream_t on) const {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(host_us_);
  while (std::chrono::steady_clock::now() < until) {
  }
  if (kernel_us_ > 0) spin<<<1, 1, 0, on>>>(kernel_us_);
}

void Work::fill(void* host, int step) const { std::memcpy(host, batches_ + step % kDistinctBatches * bytes, bytes); }

void Work::read(const void* host) {
  for (size_t word = 0; word < row_words(); ++word)
    host_rows_.push_back(static_cast<const uint64_t*>(host)[word * kStride]);
}

void Work::use(const void* data, cudaStream_t on) {
  take_time(on);
  launch_take(data, kStride, device_rows_ + rows_used_++ * row_words(), row_words(), on);
}

void Work::compute(void* data, int step, cudaStream_t on) {
  take_time(on);
  launch_take(device_batches_ + step % kDistinctBatches * bytes, 1, data, bytes / sizeof(uint64_t), on);
}

bool add_example(const std::string& file, const char* name, std::function<std::unique_ptr<Work>()> make) {
  return examples().emplace(std::filesystem::path(file).parent_path().filename() / name, std::move(make)).second;
}

// Returns an error's text, or null. The runtime remembers any call that failed, so the examples need not check each.
extern "C" const char* run_example(const char* name, const Request* request, AddRow add_row, double* seconds) {
  const auto found = examples().find(name);
  if (found == examples().end()) return "there is no such example";
  std::unique_ptr<Work> work = found->second();
  work->begin(*request);
  work->run();
  *seconds = work->finish(add_row);
  work.reset();
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
