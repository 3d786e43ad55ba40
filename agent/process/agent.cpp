// The agent's life in a process: the driver's call to it, its threads, a fork, and the exit.
// It sets no signal handler. What a signal or _exit would lose is small, because the writer commits all the time.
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
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "process/message.hpp"
#include "process/own_thread.hpp"
#include "process/pace.hpp"
#include "process/system_call_guard.hpp"
#include "process/writer.hpp"
#include "stacks/stacks.hpp"
#include "store/output_folder.hpp"
#include "store/sqlite_files.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kPatience = 5 * kSecond;  // At the exit, with a thread that gets nowhere.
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

// Flushing has a thread of its own, so that a stalled disk does not stop it, nor a stalled CUPTI the commits.
class Agent {
 public:
  void start() {
    stacks::start();
    const Ns origin = controller_.start();
    notes_.fact(fact::time_origin_ns, read_clock(CLOCK_REALTIME));
    note_process_facts(notes_, origin);
    const auto write = [this, origin, folder = output_folder()] {
      Writer(folder, origin, notes_, recorder_, windows_).run(writer_);
    };
    recording_switch::attend(&flusher_);
    const bool writes = writer_.start("memtoll-write", write);
    if (writes && flusher_.start("memtoll-flush", [this] { keep_flushing(); })) return;
    recording_switch::attend(nullptr);
    recorder_.ignore_calls();
    notes_.loss(loss::held_back, std::nullopt, "the agent could not start a thread");
    const SystemCallGuard guard;
    if (!writes) mark_not_recorded(output_folder(), "it cannot start a thread");
    tell_user("not recording", "it cannot start a thread.\n  Fix: raise the limit on processes (ulimit -u).");
  }

  void finish(int status) {
    if (finished_.exchange(true)) return;
    notes_.fact(fact::exit_status, status & 0xFF);  // The parent sees no more of it.
    recording_switch::attend(nullptr);
    CallTracer::end_polls();
    recorder_.ignore_calls();
    if (!flusher_.finish(kPatience)) {
      notes_.loss(loss::held_back, std::nullopt, "CUPTI did not answer at the exit");
    }
    if (!writer_.finish(kPatience)) {
      tell_user("lost the last records of",
                "the output folder does not answer.\n  Fix: set MEMTOLL_OUTPUT to a local disk.");
    }
  }

  void leave_to_parent() {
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

  // The driver is not asked anything at the exit, when it may be half gone.
  void keep_flushing() {
    bool knows_devices = false;
    for (const std::string& mistake : settings().mistakes) tell_user("ignoring a setting in", mistake);
    for (tell_of_refusal(); flusher_.sleep(kFlusherNap); tell_of_refusal()) {
      controller_.step();
      if (!knows_devices && recorder_.driver_started()) knows_devices = driver_.note_facts(notes_);
      recorder_.tick();
      tell_of_leak();
    }
    recorder_.flush_everything();
  }

  Notes notes_;
  Recorder recorder_{notes_, watch_exit};
  Windows windows_;
  Controller controller_{recorder_, windows_};
  Driver driver_;
  OwnThread flusher_;
  OwnThread writer_;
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

// After CUPTI has set its own handlers, so that ours runs before them.
void watch_exit() { on_exit(at_exit, nullptr); }

void start_once() {
  static std::atomic<bool> started{false};
  if (started.exchange(true)) return;
  remember_standard_error();
  the_agent = new Agent;
  owner = getpid();
  pthread_atfork(nullptr, nullptr, [] { the_agent->leave_to_parent(); });
  the_agent->start();
  watch_exit();
}

}  // namespace
}  // namespace memtoll::agent

// The driver calls this from cuInit. It always succeeds, so that the program runs on whatever happens here.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  const int saved = errno;
  try {
    memtoll::agent::start_once();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory has run out.
  }
  errno = saved;
  return 1;
}
