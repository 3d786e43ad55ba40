#include "cupti/graph_watch.hpp"

#include "cupti/library.hpp"

namespace memtoll::agent {
namespace {

constexpr std::uint64_t kLeakedInLaunch = 32;

constinit thread_local bool has_instantiated = false;

}  // namespace

GraphStep graph_step(std::string_view plain_name) {
  if (plain_name.starts_with("cuStreamBeginCapture")) return GraphStep::begin_capture;
  if (plain_name == "cuStreamEndCapture") return GraphStep::end_capture;
  return plain_name.starts_with("cuGraphInstantiate") ? GraphStep::instantiate : GraphStep::none;
}

GraphWatch::GraphWatch(std::uint32_t cupti_version)
    : cupti_leaks_(cupti_version >= kCupti13 && cupti_version < kCupti13_3) {}

// An invalidated stream capture ends with an error, so a failed end counts too. A capture that began while recording
// was paused was never counted, so the count must not go below zero.
void GraphWatch::step(GraphStep step, bool succeeded) {
  if (step == GraphStep::begin_capture && succeeded) ++open_captures_;
  if (step == GraphStep::instantiate && succeeded) has_instantiated = true;
  if (step != GraphStep::end_capture) return;
  for (int open = open_captures_; open > 0 && !open_captures_.compare_exchange_weak(open, open - 1);) {
  }
}

void GraphWatch::count_launch() {
  if (cupti_leaks_ && has_instantiated && !is_capturing()) leaking_launches_.fetch_add(1, std::memory_order_relaxed);
}

std::uint64_t GraphWatch::leaked_bytes() const {
  return leaking_launches_.load(std::memory_order_relaxed) * kLeakedInLaunch;
}

}  // namespace memtoll::agent
