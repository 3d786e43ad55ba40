// Joins the GPU events of a PyTorch trace with the calls that have the same correlation id. In a merged trace, this
// also decides which process an event belongs to, even though different processes use the same ids.
#pragma once
#include <functional>

#include "analyzer/trace/read/pytorch/processes.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::read {

inline constexpr std::uint64_t kNoSize = std::numeric_limits<std::uint64_t>::max();

// A copy, memset or kernel, or the record of a wait.
struct GpuEvent {
  CallId call = 0;
  Ns start = 0;
  Ns end = 0;
  std::uint64_t bytes = 0;     // Or kNoSize.
  std::uint64_t position = 0;  // The number of GPU events before it in the file.
  PidIndex pid = 0;
  ShapeId shape = 0;
  // For a wait: its stream, and the call and the stream that recorded the event that it waits for.
  std::uint32_t stream = 0, record_call = 0, record_stream = 0;
  Category category = Category::other;
};

// What a call says about its GPU events. Only ROCm's calls have a size and a direction.
struct CorrelatedCall {
  CallId id = 0;
  Ns start = 0;
  std::uint64_t bytes = kNoSize;
  PidIndex pid = 0;
  std::uint16_t categories = 0;  // A bit for each Category of event that it can cause.
  Direction direction = Direction::unknown;
  bool is_runtime = false;  // A driver call may share its id with the runtime call around it.
  bool is_graph_launch = false;

  static CorrelatedCall of_api(std::string_view api);
};

class Correlation {
 public:
  // The call is null if the trace lacks it. It is the same object for all the events of one call.
  using Visit = std::function<void(ProcessIndex, const GpuEvent&, CorrelatedCall*)>;

  explicit Correlation(const Processes& processes) : processes_(processes) {}

  void add(const CorrelatedCall& call) { calls_.push(call); }
  void add(const GpuEvent& event) { events_.push(event); }

  // Visits each GPU event. Throws ReadError if the processes cannot be told apart.
  void finish(const Visit& visit);

 private:
  static constexpr std::size_t kItemsInMemory = 1 << 15;

  const Processes& processes_;
  Sorter<CorrelatedCall, By<&CorrelatedCall::id>> calls_{kItemsInMemory};
  Sorter<GpuEvent, By<&GpuEvent::call>> events_{kItemsInMemory};
};

}  // namespace memtoll::read
