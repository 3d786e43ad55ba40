// Runs the next stage of a pipeline on its own thread, once there is enough work for one.
#pragma once
#include <array>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace memtoll {

// Passes the pushed items to `take`, in order and in batches. If `take` throws, a later push() or finish() rethrows.
// One thread serves all batches, because Linux tends to run a short-lived thread on the core of the thread that made
// it.
template <class T>
class PipelineStage {
 public:
  explicit PipelineStage(std::function<void(std::span<const T>)> take) : take_(std::move(take)) {}
  PipelineStage(const PipelineStage&) = delete;
  PipelineStage& operator=(const PipelineStage&) = delete;
  ~PipelineStage() { stop(); }

  void push(const T& item) {
    filling_.push_back(item);
    if (filling_.size() == kBatchItems) hand_over();
  }

  void finish() {
    stop();
    if (failure_) std::rethrow_exception(failure_);
    take_(filling_);
  }

 private:
  static constexpr std::size_t kBatchItems = (256 << 10) / sizeof(T);
  static constexpr std::size_t kBatches = 16;

  // If no thread can be started, the caller's thread processes the batch.
  void hand_over() {
    if (thread_.joinable() || start()) {
      std::unique_lock lock(mutex_);
      if (given_ - taken_ == kBatches) changed_.wait(lock, [&] { return failure_ || is_half_empty(); });
      if (failure_) std::rethrow_exception(failure_);
      filling_.swap(batches_[given_++ % kBatches]);
      if (!is_half_empty()) changed_.notify_one();
    } else {
      take_(filling_);
    }
    filling_.clear();
  }

  bool start() {
    try {
      thread_ = std::thread(&PipelineStage::keep_taking, this);
    } catch (const std::system_error&) {
      return false;
    }
    return true;
  }

  // A sleeping producer or consumer is woken only when it has half of the batches to work on.
  bool is_half_empty() const { return given_ - taken_ <= kBatches / 2; }

  void keep_taking() {
    std::unique_lock lock(mutex_);
    while (!failure_) {
      changed_.wait(lock, [&] { return stopping_ || taken_ != given_; });
      if (taken_ == given_) return;
      const std::vector<T>& batch = batches_[taken_ % kBatches];
      lock.unlock();
      const std::exception_ptr failure = attempt(batch);
      lock.lock();
      failure_ = failure;
      ++taken_;
      if (failure_ || is_half_empty()) changed_.notify_one();
    }
  }

  std::exception_ptr attempt(std::span<const T> batch) {
    try {
      take_(batch);
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }

  void stop() {
    if (!thread_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  std::function<void(std::span<const T>)> take_;
  alignas(128) std::vector<T> filling_;  // Aligned so that it shares no cache line with the consumer thread's data.
  alignas(128) std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::vector<T>, kBatches> batches_;
  std::size_t given_ = 0;
  std::size_t taken_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace memtoll
