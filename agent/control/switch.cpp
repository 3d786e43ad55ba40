#include "control/switch.hpp"

#include <unistd.h>

#include <atomic>
#include <exception>

#include "control/settings.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"
#include "process/system_call_guard.hpp"

namespace memtoll::agent::recording_switch {
namespace {

constexpr Ns kTimeout = 10 * kSecond;
constexpr Ns kPollInterval = 50 * kMicrosecond;

// The number of open trigger ranges and the on/off state change in one atomic step. Otherwise a thread that closes the
// last range could turn recording off just after another thread had opened a new one.
struct alignas(8) DesiredState {
  std::uint32_t changes = 0;  // Odd while the switch is on.
  std::int32_t open_ranges = 0;

  Position position() const { return {changes % 2 == 1, changes}; }
};

struct alignas(8) AppliedState {
  std::uint32_t serial = 0;
  std::uint32_t phase = static_cast<std::uint32_t>(Phase::off);

  bool is(Phase which) const { return phase == static_cast<std::uint32_t>(which); }
};

constinit std::atomic<DesiredState> desired;
constinit std::atomic<AppliedState> applied;
constinit std::atomic<BackgroundThread*> control_thread = nullptr;
constinit std::atomic<pid_t> controlled_process = 0;  // 0 until CUDA starts.
constinit std::atomic<bool> requested = false;
constinit std::atomic<bool> cupti_wanted = false;
constinit std::atomic<bool> refuses_starts = false;
constinit std::atomic<bool> refused_a_start = false;
// True if a wait timed out and the control thread has published nothing since.
constinit std::atomic<bool> stuck = false;

bool is_forked_child() { return controlled_process != 0 && controlled_process != getpid(); }

Position change(bool on, int more_ranges) {
  DesiredState before = desired;
  DesiredState after;
  do {
    after = {before.changes, before.open_ranges + more_ranges};
    const bool stays_on = more_ranges < 0 && after.open_ranges > 0;
    if (before.position().on != on && !stays_on) ++after.changes;
  } while (!desired.compare_exchange_weak(before, after));
  if (controlled_process == 0) nvtx::mute(!after.position().on);
  if (BackgroundThread* thread = control_thread; thread != nullptr && after.changes != before.changes) thread->wake();
  return after.position();
}

void wait_for(Position position, Until until) {
  const SystemCallGuard guard;
  const Ns deadline = read_clock(CLOCK_MONOTONIC) + kTimeout;
  while (!is_applied(position, until) && control_thread != nullptr && !stuck && !is_forked_child()) {
    usleep(kPollInterval / kMicrosecond);
    if (read_clock(CLOCK_MONOTONIC) > deadline) stuck = true;
  }
}

void on_trigger_range(bool opened) {
  requested = true;
  wait_for(change(opened, opened ? 1 : -1), Until::paused);
}

// NVTX or the C API may load the library long before CUDA does.
[[gnu::constructor]] void set_from_environment() {
  try {
    set(!settings().starts_paused());
    if (!settings().trigger_range.empty()) nvtx::watch_range(settings().trigger_range, on_trigger_range);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory has run out.
  }
}

}  // namespace

Position set(bool on) { return change(on, 0); }

Position request(bool on, Until until) {
  requested = true;
  cupti_wanted = !on && until == Until::cupti_is_free;
  return set(on);
}

bool is_applied(Position position, Until until) {
  const AppliedState now = applied;
  const auto ahead = static_cast<std::int32_t>(now.serial - position.serial);
  return ahead > 0 || (ahead == 0 && (until == Until::paused || !now.is(Phase::draining)));
}

bool is_recording() {
  if (controlled_process == 0) return position().on;
  return !is_forked_child() && !refuses_starts && applied.load().is(Phase::recording);
}

bool request_and_wait(bool on, Until until) {
  const Position asked = request(on, until);
  wait_for(asked, until);
  return is_recording() == on && (control_thread == nullptr || is_forked_child() || is_applied(asked, until));
}

void refuse_starts() { refuses_starts = true; }
void allow_starts() { refuses_starts = refused_a_start = false; }
bool has_refused_a_start() { return refused_a_start; }

bool admit_start() {
  refused_a_start = refuses_starts.load();
  return !refused_a_start;
}

Position position() { return desired.load().position(); }
bool was_requested() { return requested; }
bool is_cupti_wanted() { return cupti_wanted; }

void set_control_thread(BackgroundThread* thread) {
  controlled_process = getpid();
  control_thread = thread;
}

void publish(Position position, Phase phase) {
  if (phase != Phase::draining && !position.on) cupti_wanted = false;
  nvtx::mute(refuses_starts || (phase != Phase::recording && !position.on));
  applied = {position.serial, static_cast<std::uint32_t>(phase)};
  stuck = false;
}

}  // namespace memtoll::agent::recording_switch

// The exported functions that include/memtoll/control.h calls.
namespace recording_switch = memtoll::agent::recording_switch;

extern "C" [[gnu::visibility("default")]] int memtoll_start() {
  return recording_switch::request_and_wait(true, recording_switch::Until::paused) ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] int memtoll_stop() {
  return recording_switch::request_and_wait(false, recording_switch::Until::cupti_is_free) ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] int memtoll_is_recording() {
  return recording_switch::is_recording() ? 1 : 0;
}
