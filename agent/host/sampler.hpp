// The thread that records what the program's threads do between CUDA calls. docs/internals/agent.md gives the method.
#pragma once
#include <atomic>
#include <memory>
#include <string>

#include "host/python_threads.hpp"
#include "process/background_thread.hpp"
#include "store/metadata.hpp"

namespace memtoll::host {

// It may be destroyed only once `finish` has returned true.
class Sampler {
 public:
  // Call it after stacks::start(). It takes the loader's lock.
  void start();
  // The flush thread calls this after recording may have resumed.
  void wake_if_recording();
  // Queues the open stretches, and ends the thread. Returns false if the thread does not answer.
  bool finish();

  // Notes whether Source::host_threads is recorded, and what of it is missing.
  void note_state(agent::Metadata& metadata) const;

 private:
  enum class Phase { starting, sampling, refused };

  void run();
  void keep_sampling();

  agent::BackgroundThread thread_;
  std::unique_ptr<PythonThreads> python_;
  std::atomic<Phase> phase_{Phase::starting};
  std::string missing_;  // Written only before the phase leaves `starting`.
  std::atomic<bool> paused_{false};
  std::atomic<bool> stacks_full_{false};
  std::atomic<bool> too_many_threads_{false};
  std::atomic<bool> out_of_memory_{false};
};

}  // namespace memtoll::host
