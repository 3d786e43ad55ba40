// A background thread of the agent. It receives no signals and lets no exception escape, and every wait for it has a
// timeout.
#pragma once
#include <semaphore.h>

#include <atomic>
#include <functional>

#include "memtoll/events.hpp"

namespace memtoll::agent {

// The object must outlive its thread, so it may be destroyed only once `finish` has returned true.
class BackgroundThread {
 public:
  BackgroundThread();

  // Returns false if the system cannot create another thread.
  bool start(const char* name, std::function<void()> body);

  // Only the thread itself calls this. Returns false immediately once the thread has been asked to finish.
  bool sleep(Ns duration);
  // The thread calls this to show that it is still making progress, which restarts the timeout of `finish`.
  void progress() { steps_.fetch_add(1, std::memory_order_relaxed); }

  // Ends the thread's current sleep, or its next one if it is awake.
  void wake() { sem_post(&wake_); }

  // Asks the thread to finish and waits for it. Returns false once it has made no progress for `timeout`.
  bool finish(Ns timeout);

 private:
  static void* run(void* self);

  std::function<void()> body_;
  sem_t wake_{};
  std::atomic<unsigned> steps_{0};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> running_{false};
};

}  // namespace memtoll::agent
