// Random CUDA programs, and the times that a recording of them would hold.
#pragma once
#include <rapidcheck.h>

#include <cstdint>
#include <functional>
#include <ostream>
#include <vector>

#include "tests/model/trace_builder.hpp"

namespace memtoll::model_tests {

enum class Action : std::uint8_t {
  launch,
  launch_small,  // The kernel leaves room for others to run beside it.
  pinned_upload,
  pinned_download,
  blocking_upload,  // From pinned memory, with cudaMemcpy.
  pageable_upload,  // The call returns once the last piece is staged, which is before the transfer ends.
  pageable_download,
  staged_upload,  // So small that the driver stages it at once, and does not wait for the stream.
  device_sync,
  stream_sync,
  event_record,
  event_sync,
  stream_wait_event,
  free_memory,  // Waits for the whole GPU.
  join,         // Sleeps until the other threads' calls have returned, and then makes a call that needs no GPU.
};

struct Statement {
  Action action = Action::launch;
  std::uint32_t thread = 0;
  std::uint32_t stream = 0;
  std::uint32_t event = 0;
  bool alternates = false;  // Every other iteration uses the next stream and the next event.
  Ns host_us = 0;           // The thread's own work before the call.
  Ns gpu_us = 0;
};

// Each thread runs its own statements of the body in a loop. Statement N is on line N, counted from 1.
struct Program {
  std::vector<Statement> body;
  std::uint32_t iterations = 1;
  std::uint32_t jitter_seed = 0;
};

std::ostream& operator<<(std::ostream& out, const Program& program);

rc::Gen<Program> programs();

// Runs the program on a simulated GPU. This uses none of the model's constants: every latency is drawn at random.
TraceBuilder record(const Program& program);

// Checks a property with a fixed seed, and reports the shrunk case as a GoogleTest failure.
void check_property(const std::function<void()>& property);

}  // namespace memtoll::model_tests
