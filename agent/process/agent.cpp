// The agent's life cycle in a process: the entry points that the CUDA driver and the Python package call, and what
// happens at fork and at exit. The agent sets no signal handler. A fatal signal or _exit loses little, because the
// writer commits often.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "process/message.hpp"
#include "process/recording.hpp"
#include "process/system_call_guard.hpp"
#include "process/wait_until.hpp"
#include "store/sqlite_files.hpp"

namespace memtoll::agent {
namespace {

// Absolute, because the program may change its directory.
std::string output_folder() {
  const char* chosen = std::getenv("MEMTOLL_OUTPUT");
  std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "memtoll-out";
  std::array<char, PATH_MAX> here{};
  if (folder.starts_with('/') || getcwd(here.data(), here.size()) == nullptr) return folder;
  return std::string(here.data()) + "/" + folder;
}

void watch_exit();

// What lasts from one capture to the next.
class Agent {
 public:
  explicit Agent(bool injected) : injected_(injected) {}

  // A forked child must touch neither CUPTI, where a flush would hang, nor the parent's capture.
  bool is_in_forked_child() const { return getpid() != owner_; }

  void start_with_driver() {
    recording_ = std::make_unique<Recording>(metadata_, recorder_, output_folder());
    recording_->start_with_driver();
  }

  std::string begin_block(const std::string& folder, std::uint32_t flags) {
    if (injected_) return "`memtoll run` is recording this whole process.\n  Fix: read its report, or run without it.";
    if (is_in_forked_child()) {
      return "this process was forked from one that had used CUPTI.\n  Fix: start it with the \"spawn\" method.";
    }
    const std::lock_guard lock(mutex_);
    if (finished_) return "the process is exiting.";
    if (recording_ && recording_->is_open()) {
      return "another block is being recorded, and it covers all threads.\n  Fix: end that one first.";
    }
    if (recording_ && !recording_->retire()) {
      return "CUPTI or the disk has not answered since the last block.\n  Fix: start Python again.";
    }
    recording_ = std::make_unique<Recording>(metadata_, recorder_, folder);
    return recording_->begin_block(flags);
  }

  bool end_block(bool hurry) {
    if (injected_ || is_in_forked_child()) return true;
    const std::lock_guard lock(mutex_);
    return !recording_ || recording_->end_block(hurry);
  }

  void finish(int status) {
    if (is_in_forked_child() || finished_.exchange(true)) return;
    // A signal handler may call exit on the very thread that holds the lock.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (wait_until(kSecond, [&] { return lock.try_lock(); }) && recording_) recording_->finish(status);
  }

  void disable_in_forked_child() {
    const SystemCallGuard guard;
    recorder_.ignore_calls();
    sqlite_files::close_in_child();
  }

 private:
  const bool injected_;
  const pid_t owner_ = getpid();
  Metadata metadata_;
  Recorder recorder_{metadata_, watch_exit};
  std::mutex mutex_;  // Whoever holds it waits only for a bounded time.
  std::unique_ptr<Recording> recording_;
  std::atomic<bool> finished_{false};
};

std::atomic<Agent*> the_agent = nullptr;  // Never destroyed: other threads may use CUDA while the process exits.

void at_exit(int status, void* /*unused*/) {
  try {
    the_agent.load()->finish(status);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the capture then says that it was cut short.
  }
}

// Call this after CUPTI has registered its own exit handlers, so that the agent's handler runs before them.
void watch_exit() { on_exit(at_exit, nullptr); }

// Returns false if the process has an agent already.
bool make_agent(bool injected) {
  if (the_agent != nullptr) return false;
  auto made = std::make_unique<Agent>(injected);
  if (Agent* none = nullptr; !the_agent.compare_exchange_strong(none, made.get())) return false;
  std::ignore = made.release();
  remember_standard_error();
  pthread_atfork(nullptr, nullptr, [] { the_agent.load()->disable_in_forked_child(); });
  return true;
}

std::string begin_block(const char* folder, std::uint32_t flags) {
  if ((flags & ~(kLightBlock | kSubscriberIsIdle)) != 0)
    return "the agent is older than the Python package.\n  Fix: install memtoll again.";
  if (!Driver::load()) {
    return "this machine has no NVIDIA driver (libcuda.so.1).\n  Fix: run it where `nvidia-smi` shows a GPU.";
  }
  make_agent(false);
  return the_agent.load()->begin_block(folder, flags);
}

}  // namespace
}  // namespace memtoll::agent

// The driver calls this from cuInit. It always reports success, so that the program keeps running whatever happens
// here.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using namespace memtoll::agent;
  const int saved = errno;
  try {
    if (make_agent(true)) {
      the_agent.load()->start_with_driver();
      watch_exit();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory has run out.
  }
  errno = saved;
  return 1;
}

// Begins a capture of its own in `folder`, which is absolute. Returns 1 once calls are being recorded. Otherwise it
// returns 0 and puts the reason into `why`, and the block needs no end. Only the Python package calls these two.
extern "C" [[gnu::visibility("default")]] int memtoll_begin_block(const char* folder, std::uint32_t flags, char* why,
                                                                  std::size_t size) {
  try {
    const std::string refusal = memtoll::agent::begin_block(folder, flags);
    std::snprintf(why, size, "%s", refusal.c_str());
    return refusal.empty() ? 1 : 0;
  } catch (const std::exception& error) {
    std::snprintf(why, size, "%s.", error.what());
    return 0;
  }
}

// Call this until it returns 1, when the capture is whole and CUPTI is free. Each call is brief, so that Python can
// take a KeyboardInterrupt meanwhile.
extern "C" [[gnu::visibility("default")]] int memtoll_end_block(int hurry) {
  try {
    memtoll::agent::Agent* agent = memtoll::agent::the_agent;
    return agent == nullptr || agent->end_block(hurry != 0) ? 1 : 0;
  } catch (const std::exception&) {
    return 1;  // Memory has run out. The capture says that it is not whole.
  }
}
