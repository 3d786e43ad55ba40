#include "host/thread_states.hpp"

#include <sys/syscall.h>

#include <cerrno>
#include <system_error>

#include "host/system_calls.hpp"
#include "process/clock.hpp"
#include "process/thread.hpp"

namespace memtoll::host {
namespace {

// Linux derives the id of a thread's CPU clock from the thread's id. pthread_getcpuclockid does the same, but needs the
// thread to be alive. The result is 0 if the thread has ended.
Ns cpu_time(std::uint32_t thread) {
  constexpr std::uint32_t kScheduledTimeOfThread = 6;
  return agent::read_clock(static_cast<clockid_t>(~thread << 3 | kScheduledTimeOfThread));
}

// Some sandboxes advance these clocks only every 10 ms.
bool has_exact_clocks() {
  constexpr int kTries = 8;
  const Ns first = cpu_time(agent::thread_id());
  Ns step = 0;
  for (int count = 0; count < kTries && step == 0; ++count) step = cpu_time(agent::thread_id()) - first;
  return step > 0 && step < kMillisecond;
}

std::string error_text(int error) { return std::generic_category().message(error); }

bool ran_mostly(const StateReading& before, const StateReading& now) {
  return 2 * (now.cpu - before.cpu) >= now.time - before.time;
}

// For a thread that is ready to run but has no core at this instant. The sampler itself may have taken that core, so
// the time since the last reading decides.
HostState state_when_ready(const StateReading& before, const StateReading& now) {
  const bool was_ready = before.state == HostState::running || before.state == HostState::no_core;
  return now.stood_still || (was_ready && !ran_mostly(before, now)) ? HostState::no_core : HostState::running;
}

}  // namespace

// The thread's own system call must show as `read`. Under an emulator it has another machine's number.
std::string ThreadStates::prepare() {
  has_clocks_ = has_exact_clocks();
  const std::string missing = has_clocks_ ? "All waiting counts as blocked, with no cause: "
                                          : "The threads' states are missing: they have no exact CPU clocks, and ";
  if (const int error = TaskFiles::leave_shared_descriptors()) {
    return missing + "close_range and unshare failed: " + error_text(error) + ".";
  }
  errno = ENODATA;
  has_states_ = state_letter(agent::thread_id()) != 0;
  if (!has_states_) return missing + "/proc/self/task cannot be read: " + error_text(errno) + ".";
  const std::string_view text = files_.read(agent::thread_id(), "syscall");
  const std::string why = text.empty() ? "cannot be read: " + error_text(errno) : "is that of another processor";
  has_causes_ = SystemCall::parse(text).value_or(SystemCall{}).number == SYS_read;
  std::string gaps = has_causes_ ? "" : "The causes of waiting are missing: /proc/self/task/*/syscall " + why + ".";
  if (has_clocks_) return gaps;
  return gaps + (gaps.empty() ? "" : " ") + "Waiting for a core counts as running: threads have no exact CPU clocks.";
}

// A clock that advances between two readings shows a running thread, and saves opening a file.
std::optional<StateReading> ThreadStates::read(std::uint32_t thread, const std::optional<StateReading>& before) {
  StateReading now{.time = agent::now()};
  if (has_clocks_) {
    now.cpu = cpu_time(thread);
    if (now.cpu == 0) return std::nullopt;
    now.stood_still = before && before->cpu == now.cpu;
    if (!now.stood_still && has_run_since(thread, now)) now.state = HostState::running;
  }
  if (now.state == HostState::running || !is_readable()) return now;
  if (!has_states_) {
    now.state = before && ran_mostly(*before, now) ? HostState::running : HostState::blocked;
    return now;
  }
  const char letter = state_letter(thread);
  if (letter == 0 || letter == 'Z' || letter == 'X') return std::nullopt;
  if (letter == 'R') {
    now.state = has_clocks_ && before ? state_when_ready(*before, now) : HostState::running;
    now.is_guess = has_clocks_ && !before;
  } else if (now.stood_still && (before->state == HostState::blocked || before->state == HostState::disk)) {
    now.state = before->state;
    now.cause = before->cause;
  } else if (letter == 'S' || letter == 'D' || letter == 'I') {
    explain_sleep(thread, letter == 'S', now);
  }
  return now;
}

bool ThreadStates::has_run_since(std::uint32_t thread, const StateReading& reading) const {
  return has_clocks_ && cpu_time(thread) != reading.cpu;
}

// The text is such as "4182 (python) S 1 ...". The name may hold any character, but only numbers follow the letter.
char ThreadStates::state_letter(std::uint32_t thread) {
  const std::string_view text = files_.read(thread, "stat");
  const std::size_t name_end = text.rfind(") ");
  return name_end != std::string_view::npos && name_end + 2 < text.size() ? text[name_end + 2] : '\0';
}

void ThreadStates::explain_sleep(std::uint32_t thread, bool interruptible, StateReading& reading) {
  const std::string_view text = has_causes_ ? files_.read(thread, "syscall") : "";
  const std::optional<SystemCall> call = text.empty() ? SystemCall{} : SystemCall::parse(text);
  if (!call) {
    reading.state = HostState::running;  // It has just woken.
    return;
  }
  reading.cause = call->cause(thread);
  const bool on_other =
      call->needs_no_disk() || (reading.cause != HostCause::unknown && reading.cause != HostCause::file);
  reading.state = interruptible || on_other ? HostState::blocked : HostState::disk;
}

}  // namespace memtoll::host
