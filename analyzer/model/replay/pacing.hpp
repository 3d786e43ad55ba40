// Keeps a replayed thread from going on sooner than its own work, or its input, would let it.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/model/replay/replay.hpp"

namespace memtoll {

class Pacing {
 public:
  // Replayed times around the gap before a call.
  struct Gap {
    Ns from = 0;         // When the thread's last call returned.
    Ns tail = 0;         // The gap's length, or its part after other threads woke this one.
    Ns unpaced = 0;      // When the call would start if nothing held it back.
    Ns latest_call = 0;  // When the last call of any thread started.
    Ns saved = 0;        // How much of the gap's work a fix removes, at most.
  };

  Pacing(const HostUse& host, const Scenario& scenario);

  Ns start_of(const TimelineNode& node, const Gap& gap);
  std::uint16_t most_binding() const;

 private:
  struct State {
    bool holds = false;
    bool ready = false;
    bool beside = false;
    bool queue = false;
    std::optional<Ns> shift;  // How far the replay was from the recording when the first wait ended.
    std::uint64_t bound = 0;  // How often it held a thread back.
  };

  Ns beside_the_loop(const TimelineNode& node, const Gap& gap, State& pace) const;

  std::vector<State> paces_;
  bool unpaced_;
};

}  // namespace memtoll
