// Collects the calls that a library's helper threads make between two calls of the program's own thread.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "analyzer/trace/api_traits_cache.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll {

struct HelperRun {
  Call before;  // The last call of the program's thread.
  std::vector<Event> events;
  std::optional<Call> after;  // Empty unless that same thread went on after them.
};

// By stack: whether it holds nothing but a library's native code. Empty if no stack does.
std::vector<bool> find_helper_stacks(const Trace& trace);

// A helper thread has only such stacks, and neither launches kernels nor waits for the GPU.
class HelperRuns {
 public:
  using Visit = std::function<void(HelperRun&)>;

  HelperRuns(const Trace& trace, const std::vector<bool>& helper_stacks, Visit visit);

  // Returns true if it keeps the event for a run. Otherwise it first ends the open run.
  bool take(const Event& event);
  void end_run();

 private:
  bool is_helpers(const Event& event);

  const std::vector<bool>& helper_stacks_;
  Visit visit_;
  ApiTraitsCache traits_;
  std::set<std::uint32_t> no_helpers_;
  HelperRun run_;
};

}  // namespace memtoll
