#include "host/sampler.hpp"

#include <sched.h>

#include <algorithm>
#include <exception>
#include <optional>

#include "control/settings.hpp"
#include "control/switch.hpp"
#include "host/thread_watch.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"
#include "stacks/process.hpp"

namespace memtoll::host {
namespace {

constexpr Ns kExitTimeout = 2 * kSecond;
constexpr Ns kLongestSleep = 200 * kMillisecond;

// Stacks are never evicted, so under a size limit they get only a small part of it.
std::size_t room_for_stacks() {
  constexpr std::int64_t kMostFrames = 1 << 18;  // The analyzer needs about 60 MB for these.
  constexpr std::int64_t kLimitPerFrame = 256;
  const auto limit = agent::settings().max_size;
  return limit ? std::min(*limit / kLimitPerFrame, kMostFrames) : kMostFrames;
}

// Keeps the sampler to a tenth of a core, or to a two-hundredth if it can only take the program's own.
class Pace {
 public:
  Pace() {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1) rest_per_work_ = 200;
  }

  Ns shortest_sleep() {
    constexpr Ns kTicksAveraged = 8;
    const Ns used = agent::read_clock(CLOCK_THREAD_CPUTIME_ID);
    tick_cost_ += (used - used_ - tick_cost_) / kTicksAveraged;
    used_ = used;
    return std::min(tick_cost_ * rest_per_work_, kLongestSleep);
  }

 private:
  Ns rest_per_work_ = 10;
  Ns used_ = agent::read_clock(CLOCK_THREAD_CPUTIME_ID);
  Ns tick_cost_ = 0;
};

// Without callbacks the sampler could not tell when a thread is in a call.
std::uint32_t period_to_sample() { return agent::recording_switch::is_recording() ? CallMarks::period() : 0; }

void add_sentence(std::string& text, std::string_view sentence) {
  if (!text.empty() && !sentence.empty()) text += ' ';
  text += sentence;
}

}  // namespace

void Sampler::start() {
  if (agent::settings().no_host_sampling) return;
  python_ = std::make_unique<PythonThreads>(stacks::process().python);
  if (thread_.start("memtoll-sample", [this] { run(); })) return;
  missing_ = "The agent could not start a thread.";
  phase_ = Phase::refused;
}

void Sampler::wake_if_recording() {
  if (paused_ && period_to_sample() != 0) thread_.wake();
}

bool Sampler::finish() { return thread_.finish(kExitTimeout); }

// This thread has no standard error to complain to, because it has its own descriptors.
void Sampler::run() {
  try {
    keep_sampling();
  } catch (const std::exception&) {
    out_of_memory_ = true;
  }
}

void Sampler::keep_sampling() {
  ThreadStates states;
  missing_ = states.prepare();
  add_sentence(missing_, python_->prepare());
  phase_ = states.is_readable() || python_->is_readable() ? Phase::sampling : Phase::refused;
  if (phase_ == Phase::refused) return;

  StackStore stacks(stacks::process().catalog, room_for_stacks());
  Pace pace;
  std::optional<ThreadWatch> watch;
  Ns sleep = 0;
  do {
    const std::uint32_t period = period_to_sample();
    if (watch && watch->period() != period) {
      watch->close_all();
      watch.reset();
    }
    if (!watch && period != 0) watch.emplace(states, *python_, stacks, period);
    paused_ = !watch;
    sleep = watch ? watch->tick() : kSecond;
    sleep = std::max(sleep, pace.shortest_sleep());
    if (stacks.is_full()) stacks_full_ = true;
    if (CallMarks::overflows()) too_many_threads_ = true;
  } while (thread_.sleep(sleep));
  if (watch) watch->close_all();
}

void Sampler::note_state(agent::Metadata& metadata) const {
  const Phase phase = phase_;
  if (agent::settings().no_host_sampling) {
    return metadata.not_recorded(Source::host_threads, reason::turned_off,
                                 "It was --no-host-sampling, or MEMTOLL_NO_HOST_SAMPLING.");
  }
  if (phase == Phase::refused) return metadata.not_recorded(Source::host_threads, reason::sampling_refused, missing_);
  std::string detail = phase == Phase::sampling ? missing_ : "";
  if (stacks_full_) add_sentence(detail, "Later Python stacks lack their inner frames: there were too many.");
  if (too_many_threads_) add_sentence(detail, "Some threads are missing: too many called CUDA.");
  if (out_of_memory_) add_sentence(detail, "Sampling ended early: memory ran out.");
  metadata.recorded(Source::host_threads, std::move(detail));
  metadata.loss(loss::host_threads, agent::HostQueue::dropped());
}

}  // namespace memtoll::host
