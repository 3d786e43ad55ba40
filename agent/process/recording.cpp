#include "process/recording.hpp"

#include <utility>

#include "control/settings.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "process/message.hpp"
#include "process/system_call_guard.hpp"
#include "process/wait_until.hpp"
#include "stacks/stacks.hpp"
#include "store/output_folder.hpp"

namespace memtoll::agent {
namespace {

using recording_switch::Until;

constexpr Ns kTimeout = 5 * kSecond;  // How long the program waits for a thread that makes no progress.
constexpr std::uint64_t kAlarmingLeakBytes = 64 << 20;
constexpr Ns kLongestEnding = 40 * kSecond;  // The controller waits 30 s for GPU work, and then CUPTI has 10 s.
constexpr Ns kOneTry = 100 * kMillisecond;
constexpr Ns kEndingInterval = 2 * kMillisecond;
constexpr const char* kNoThread = "it cannot start a thread.\n  Fix: raise the limit on processes (ulimit -u).";

bool has_released_cupti() {
  const recording_switch::Position position = recording_switch::position();
  return !position.on && recording_switch::is_applied(position, Until::cupti_is_free);
}

std::string explain(const Refusal& refusal, const std::string& consequence) {
  const std::string what = refusal.reason == reason::cupti_missing  ? "found no CUPTI library that loads"
                           : refusal.reason == reason::cupti_in_use ? "another profiler holds CUPTI"
                                                                    : "CUPTI did not start";
  return what + ".\n  Tried: " + refusal.detail + "." + consequence + "\n  Fix: " + std::string(remedy(refusal)) + ".";
}

}  // namespace

Recording::Recording(Metadata& metadata, Recorder& recorder, std::string folder)
    : metadata_(metadata), recorder_(recorder), folder_(std::move(folder)) {}

void Recording::start_with_driver() {
  stacks::start();
  if (!start_threads(controller_.start())) tell_user("not recording", kNoThread);
}

bool Recording::start_threads(Ns origin) {
  metadata_.fact(fact::time_origin_ns, read_clock(CLOCK_REALTIME));
  note_process_facts(metadata_, origin);
  Writer& writer = writer_.emplace(folder_, origin, metadata_, recorder_, windows_, sampler_);
  recording_switch::set_control_thread(&flush_thread_);
  const bool writes = write_thread_.start("memtoll-write", [this, &writer] { writer.run(write_thread_); });
  if (writes && flush_thread_.start("memtoll-flush", [this] { keep_flushing(); })) {
    sampler_.start();
    return true;
  }
  recording_switch::set_control_thread(nullptr);
  recorder_.ignore_calls();
  metadata_.loss(loss::held_back, std::nullopt, "the agent could not start a thread");
  const SystemCallGuard guard;
  if (!writes) mark_not_recorded(folder_, "it cannot start a thread");
  return false;
}

void Recording::finish(int status) {
  metadata_.fact(fact::exit_status, status & 0xFF);  // The parent process sees only the low 8 bits.
  recording_switch::set_control_thread(nullptr);
  sampler_.finish();
  CallTracer::end_polls();
  recorder_.ignore_calls();
  if (!flush_thread_.finish(kTimeout)) {
    metadata_.loss(loss::held_back, std::nullopt, "CUPTI did not answer at the exit");
  }
  close();
}

void Recording::close() {
  if (std::exchange(closed_, true) || write_thread_.finish(kTimeout)) return;
  tell_user("lost the last records of",
            "the output folder does not answer.\n  Fix: set MEMTOLL_OUTPUT to a local disk.");
}

// The capture is opened first, so that this work does not slow the block's first calls.
std::string Recording::begin_block(std::uint32_t flags) {
  tells_of_refusal_ = false;
  recording_switch::request(false, Until::paused);
  recording_switch::allow_starts();
  Writer::discard_waiting_records();
  stacks::start_afresh();
  recorder_.start_afresh(driver_.has_started());
  recorder_.choose_light((flags & kLightBlock) != 0);
  recorder_.need_subscription((flags & kSubscriberIsIdle) == 0);
  metadata_.start_afresh();
  const Ns origin = now();
  windows_.begin_at(origin, false);
  if (!start_threads(origin)) {
    close();
    return kNoThread;
  }
  const auto state = [&] { return writer_ ? writer_->state() : Writer::State::failed; };
  wait_until(kTimeout, [&] { return state() != Writer::State::opening; });
  const bool writes = state() == Writer::State::writing;
  if (writes && recording_switch::request_and_wait(true, Until::paused)) {
    metadata_.fact(fact::process_start_ns, now() - origin);
    return {};
  }
  const bool answered = recording_switch::request_and_wait(false, Until::cupti_is_free);
  recording_switch::refuse_starts();
  sampler_.finish();
  close();
  if (!writes) return "it cannot write to " + folder_ + ".\n  Fix: choose a folder on a local disk that has room.";
  if (const auto& refusal = recorder_.refusal(); answered && refusal) return explain(*refusal, {});
  return "CUPTI has shut itself down, or does not answer.\n  Fix: start Python again.";
}

bool Recording::end_block(bool hurry) {
  if (closed_ || !writer_) return true;
  if (ending_since_ == 0) {
    CallTracer::end_polls();
    if (const auto paused = windows_.time_paused()) metadata_.fact(fact::paused_ns, *paused);
    writer_->expect_end();
    recording_switch::refuse_starts();
    recording_switch::request(false, Until::paused);
    ending_since_ = read_clock(CLOCK_MONOTONIC);
    flush_thread_.wake();
    sampler_.finish();
  }
  if (hurry) recording_switch::request(false, Until::cupti_is_free);
  if (!wait_until(kOneTry, has_released_cupti)) {
    if (read_clock(CLOCK_MONOTONIC) - ending_since_ < kLongestEnding) return false;
    metadata_.loss(loss::held_back, std::nullopt, "CUPTI did not answer at the end of the block");
  }
  close();
  return true;
}

// The flush thread outlives its block, because records can still arrive then. See Recorder::tick_after_release.
bool Recording::retire() {
  if (!has_released_cupti()) return false;
  recording_switch::set_control_thread(nullptr);
  return flush_thread_.finish(kTimeout) && write_thread_.finish(kTimeout) && sampler_.finish();
}

// The body of the flush thread. It does not query the driver at exit, when the driver may be partly torn down.
void Recording::keep_flushing() {
  bool knows_devices = false;
  for (const std::string& error : settings().errors) tell_user("ignoring a setting in", error);
  const auto is_ending = [this] { return ending_since_ != 0 && !has_released_cupti(); };
  for (tell_of_refusal(); flush_thread_.sleep(is_ending() ? kEndingInterval : controller_.time_to_next_step());
       tell_of_refusal()) {
    controller_.step();
    sampler_.wake_if_recording();
    if (!knows_devices && recorder_.driver_started()) knows_devices = driver_.note_facts(metadata_);
    is_ending() ? release_once_drained() : recorder_.tick();
    tell_of_leak();
  }
  recorder_.flush_everything();
}

// A block waits for its GPU work as long as a trigger's window does, but needs no grace period afterwards.
void Recording::release_once_drained() {
  if (!recording_switch::is_applied(recording_switch::position(), Until::paused)) return;
  if (!recorder_.try_to_drain()) return write_thread_.wake();
  recording_switch::request(false, Until::cupti_is_free);
  flush_thread_.wake();
}

void Recording::tell_of_refusal() {
  const auto& refusal = recorder_.refusal();
  if (!refusal || !std::exchange(tells_of_refusal_, false)) return;
  tell_user("not recording",
            explain(*refusal, "\n  Your program runs on as usual. Its report will say what was not seen."));
}

void Recording::tell_of_leak() {
  static constinit bool told = false;  // Once in a process is enough.
  if (recorder_.leaked_bytes() < kAlarmingLeakBytes || std::exchange(told, true)) return;
  tell_user("memory is growing in",
            "CUPTI has leaked " + std::to_string(kAlarmingLeakBytes >> 20) +
                " MiB, and will go on until the process ends.\n"
                "  Releases 13.0 to 13.2 leak in each launch of a thread that has made a CUDA graph.\n"
                "  Fix: put off the first start until the graphs are made, with --paused or --delay of memtoll run.");
}

}  // namespace memtoll::agent
