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

constexpr Ns kPatience = 10 * kSecond;
constexpr Ns kNap = 50 * kMicrosecond;

// The count of open trigger ranges changes in the same step as the position, so that threads cannot cross.
struct alignas(8) Wish {
  std::uint32_t changes = 0;  // Odd while the switch is on.
  std::int32_t open_ranges = 0;

  Position position() const { return {changes % 2 == 1, changes}; }
};

struct alignas(8) Outcome {
  std::uint32_t serial = 0;
  std::uint32_t phase = static_cast<std::uint32_t>(Phase::off);

  bool is(Phase which) const { return phase == static_cast<std::uint32_t>(which); }
};

constinit std::atomic<Wish> wish;
constinit std::atomic<Outcome> outcome;
constinit std::atomic<OwnThread*> attendant = nullptr;
constinit std::atomic<pid_t> attended_process = 0;  // 0 until CUDA starts.
constinit std::atomic<bool> requested = false;
constinit std::atomic<bool> cupti_wanted = false;
constinit std::atomic<bool> refuses_starts = false;
constinit std::atomic<bool> refused_a_start = false;
constinit std::atomic<bool> stuck = false;  // A wait ran out, and the attendant has not moved since.

bool is_forked_child() { return attended_process != 0 && attended_process != getpid(); }

Position change(bool on, int more_ranges) {
  Wish before = wish;
  Wish after;
  do {
    after = {before.changes, before.open_ranges + more_ranges};
    const bool stays_on = more_ranges < 0 && after.open_ranges > 0;
    if (before.position().on != on && !stays_on) ++after.changes;
  } while (!wish.compare_exchange_weak(before, after));
  if (attended_process == 0) nvtx::mute(!after.position().on);
  if (OwnThread* thread = attendant; thread != nullptr && after.changes != before.changes) thread->wake();
  return after.position();
}

void wait_for(Position position, Until until) {
  const SystemCallGuard guard;
  const Ns deadline = read_clock(CLOCK_MONOTONIC) + kPatience;
  while (!is_carried_out(position, until) && attendant != nullptr && !stuck && !is_forked_child()) {
    usleep(kNap / kMicrosecond);
    if (read_clock(CLOCK_MONOTONIC) > deadline) stuck = true;
  }
}

void on_trigger_range(bool opened) {
  requested = true;
  wait_for(change(opened, opened ? 1 : -1), Until::nothing_new);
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

bool is_carried_out(Position position, Until until) {
  const Outcome now = outcome;
  const auto ahead = static_cast<std::int32_t>(now.serial - position.serial);
  return ahead > 0 || (ahead == 0 && (until == Until::nothing_new || !now.is(Phase::draining)));
}

bool is_recording() {
  if (attended_process == 0) return position().on;
  return !is_forked_child() && !refuses_starts && outcome.load().is(Phase::recording);
}

bool turn(bool on, Until until) {
  const Position asked = request(on, until);
  wait_for(asked, until);
  return is_recording() == on && (attendant == nullptr || is_forked_child() || is_carried_out(asked, until));
}

void refuse_starts() { refuses_starts = true; }
bool has_refused_a_start() { return refused_a_start; }

bool admit_start() {
  refused_a_start = refuses_starts.load();
  return !refused_a_start;
}

Position position() { return wish.load().position(); }
bool was_requested() { return requested; }
bool is_cupti_wanted() { return cupti_wanted; }

void attend(OwnThread* thread) {
  attended_process = getpid();
  attendant = thread;
}

void publish(Position followed, Phase phase) {
  if (phase != Phase::draining && !followed.on) cupti_wanted = false;
  nvtx::mute(refuses_starts || (phase != Phase::recording && !followed.on));
  outcome = {followed.serial, static_cast<std::uint32_t>(phase)};
  stuck = false;
}

}  // namespace memtoll::agent::recording_switch

// What include/memtoll/control.h calls.
namespace recording_switch = memtoll::agent::recording_switch;

extern "C" [[gnu::visibility("default")]] int memtoll_start() {
  return recording_switch::turn(true, recording_switch::Until::nothing_new) ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] int memtoll_stop() {
  return recording_switch::turn(false, recording_switch::Until::cupti_is_free) ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] int memtoll_is_recording() {
  return recording_switch::is_recording() ? 1 : 0;
}
