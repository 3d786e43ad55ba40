// Lets the flush thread find a moment at which no thread is inside a call that gives the GPU work, and keeps the threads
// out while it switches CUPTI.
#pragma once
#include <atomic>
#include <cstdint>

namespace memtoll::agent {

// Every wait here is bounded, so a thread that never leaves its call can only put off the switch.
class Gate {
 public:
  // The program's threads call these two around a call. `enter` may wait for a switch.
  void enter();
  void leave() { inside_.fetch_sub(1); }

  // Returns true once no thread is inside. They then stay out until `open`. Otherwise the gate is open again.
  bool try_to_close();
  void open() { state_ = State::open; }

 private:
  enum class State : std::uint8_t { open, closing, closed };

  std::atomic<State> state_{State::open};
  std::atomic<int> inside_{0};
};

}  // namespace memtoll::agent
