// Keeps the program's threads out of CUDA calls while the flush thread turns CUPTI's records on or off. CUPTI 13.0
// corrupts its own memory if records go on during a launch or a copy: it leaks, and now and then crashes the program.
#pragma once
#include <atomic>
#include <cstdint>

#include "memtoll/events.hpp"

namespace memtoll::agent {

// Every wait here is bounded, so a thread that never leaves its call can only put off the switch.
class alignas(64) Gate {
 public:
  // The program's threads call these two around a call. `enter` may wait for a switch.
  void enter();
  void leave() { inside_.fetch_sub(1); }

  // Returns true once no thread is inside. They then stay out until `open`. Otherwise the gate is open again.
  bool try_to_close();
  void open() { state_ = State::open; }
  // Call this while callbacks are off. Threads that were inside when they went off will never leave.
  void forget_threads() { inside_ = 0; }

 private:
  enum class State : std::uint8_t { open, closing, closed };

  std::atomic<State> state_{State::open};
  std::atomic<int> inside_{0};
  std::atomic<Ns> rest_{0};  // After it has held up a thread in vain, the gate stays open for this long.
  Ns rest_until_ = 0;
};

}  // namespace memtoll::agent
