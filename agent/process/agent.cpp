// The agent's life cycle in a process: the entry point that the CUDA driver calls, the agent's threads, and what
// happens at fork and at exit. The agent sets no signal handler. A fatal signal or _exit loses little, because the
// writer commits often.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>

#include "control/controller.hpp"
#include "control/settings.hpp"
#include "cupti/driver.hpp"
#include "cupti/recorder.hpp"
#include "host/sampler.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/background_thread.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "process/message.hpp"
#include "process/system_call_guard.hpp"
#include "process/writer.hpp"
#include "stacks/stacks.hpp"
#include "store/output_folder.hpp"
#include "store/sqlite_files.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kTimeout = 5 * kSecond;  // How long the exit waits for a thread that makes no progress.
constexpr std::uint64_t kAlarmingLeakBytes = 64 << 20;

// Absolute, because the program may change its directory.
std::string output_folder() {
  const char* chosen = std::getenv("MEMTOLL_OUTPUT");
  std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "memtoll-out";
  std::array<char, PATH_MAX> here{};
  if (folder.starts_with('/') || getcwd(here.data(), here.size()) == nullptr) return folder;
  return std::string(here.data()) + "/" + folder;
}

void watch_exit();

// Flushing and writing have separate threads, so that a stalled disk does not stop the flushes, and a stalled CUPTI
// does not stop the commits.
class Agent {
 public:
  void start() {
    stacks::start();
    const Ns origin = controller_.start();
    metadata_.fact(fact::time_origin_ns, read_clock(CLOCK_REALTIME));
    note_process_facts(metadata_, origin);
    const auto write = [this, origin, folder = output_folder()] {
      Writer(folder, origin, metadata_, recorder_, windows_, sampler_).run(writer_);
    };
    recording_switch::set_control_thread(&flusher_);
    const bool writes = writer_.start("memtoll-write", write);
    if (writes && flusher_.start("memtoll-flush", [this] { keep_flushing(); })) return sampler_.start();
    recording_switch::set_control_thread(nullptr);
    recorder_.ignore_calls();
    metadata_.loss(loss::held_back, std::nullopt, "the agent could not start a thread");
    const SystemCallGuard guard;
    if (!writes) mark_not_recorded(output_folder(), "it cannot start a thread");
    tell_user("not recording", "it cannot start a thread.\n  Fix: raise the limit on processes (ulimit -u).");
  }

  void finish(int status) {
    if (finished_.exchange(true)) return;
    metadata_.fact(fact::exit_status, status & 0xFF);  // The parent process sees only the low 8 bits.
    recording_switch::set_control_thread(nullptr);
    sampler_.finish();
    CallTracer::end_polls();
    recorder_.ignore_calls();
    if (!flusher_.finish(kTimeout)) {
      metadata_.loss(loss::held_back, std::nullopt, "CUPTI did not answer at the exit");
    }
    if (!writer_.finish(kTimeout)) {
      tell_user("lost the last records of",
                "the output folder does not answer.\n  Fix: set MEMTOLL_OUTPUT to a local disk.");
    }
  }

  void disable_in_forked_child() {
    const SystemCallGuard guard;
    recorder_.ignore_calls();
    sqlite_files::close_in_child();
  }

 private:
  void tell_of_refusal() {
    const auto& refusal = recorder_.refusal();
    if (!refusal || std::exchange(told_of_refusal_, true)) return;
    const std::string what = refusal->reason == reason::cupti_missing  ? "found no CUPTI library that loads"
                             : refusal->reason == reason::cupti_in_use ? "another profiler holds CUPTI"
                                                                       : "CUPTI did not start";
    tell_user("not recording",
              what + ".\n  Tried: " + refusal->detail +
                  ".\n  Your program runs on as usual. Its report will say what was not seen.\n  Fix: " +
                  std::string(remedy(*refusal)) + ".");
  }

  void tell_of_leak() {
    if (recorder_.leaked_bytes() < kAlarmingLeakBytes || std::exchange(told_of_leak_, true)) return;
    tell_user("memory is growing in",
              "CUPTI has leaked " + std::to_string(kAlarmingLeakBytes >> 20) +
                  " MiB, and will go on until the process ends.\n"
                  "  Releases 13.0 to 13.2 leak in each launch of a thread that has made a CUDA graph.\n"
                  "  Fix: put off the first start until the graphs are made, with --paused or --delay of memtoll run.");
  }

  // The body of the flush thread. It does not query the driver at exit, when the driver may be partly torn down.
  void keep_flushing() {
    bool knows_devices = false;
    for (const std::string& error : settings().errors) tell_user("ignoring a setting in", error);
    for (tell_of_refusal(); flusher_.sleep(controller_.time_to_next_step()); tell_of_refusal()) {
      controller_.step();
      sampler_.wake_if_recording();
      if (!knows_devices && recorder_.driver_started()) knows_devices = driver_.note_facts(metadata_);
      recorder_.tick();
      tell_of_leak();
    }
    recorder_.flush_everything();
  }

  Metadata metadata_;
  Recorder recorder_{metadata_, watch_exit};
  Windows windows_;
  Controller controller_{recorder_, windows_};
  Driver driver_;
  host::Sampler sampler_;
  BackgroundThread flusher_;
  BackgroundThread writer_;
  bool told_of_refusal_ = false;
  bool told_of_leak_ = false;
  std::atomic<bool> finished_{false};
};

Agent* the_agent = nullptr;  // Never destroyed: other threads may use CUDA while the process exits.
pid_t owner = 0;

// A forked child must touch neither CUPTI, where a flush would hang, nor the parent's capture.
void at_exit(int status, void* /*unused*/) {
  try {
    if (getpid() == owner) the_agent->finish(status);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the capture then says that it was cut short.
  }
}

// Call this after CUPTI has registered its own exit handlers, so that the agent's handler runs before them.
void watch_exit() { on_exit(at_exit, nullptr); }

void start_once() {
  static std::atomic<bool> started{false};
  if (started.exchange(true)) return;
  remember_standard_error();
  the_agent = new Agent;
  owner = getpid();
  pthread_atfork(nullptr, nullptr, [] { the_agent->disable_in_forked_child(); });
  the_agent->start();
  watch_exit();
}

}  // namespace
}  // namespace memtoll::agent

// The driver calls this from cuInit. It always reports success, so that the program keeps running whatever happens
// here.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  const int saved = errno;
  try {
    memtoll::agent::start_once();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory has run out.
  }
  errno = saved;
  return 1;
}
