// dl_iterate_phdr holds a lock that glibc does not reset in a forked child. If the process forks during such a call,
// the child's next dlopen hangs. So a fork waits for the agent's calls to finish, and new calls wait for a fork to
// finish.
//
// Both waits time out, because either side may itself be waiting for a program thread that needs the other side. Only
// iterate_modules_after_forks waits without a limit.
#include "process/dl_iterate_wrapper.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "process/system_call_guard.hpp"

extern "C" int __real_dl_iterate_phdr(memtoll::agent::VisitModule visit, void* state);

namespace memtoll::agent {
namespace {

constexpr int kMaxPolls = 500;
constexpr useconds_t kPollInterval = 1000;

constinit std::atomic<int> calls = 0;
constinit std::atomic<int> forks = 0;
constinit std::atomic<int> waiting_calls = 0;
constinit thread_local ScopedModuleList* module_list = nullptr;

void sleep_briefly() {
  const SystemCallGuard guard;
  usleep(kPollInterval);
}

void wait_for_none(const std::atomic<int>& count) {
  for (int polls = 0; count != 0 && polls < kMaxPolls; ++polls) sleep_briefly();
}

// Calls that waited for an earlier fork go first. Otherwise a series of forks would starve them.
void before_fork() {
  wait_for_none(waiting_calls);
  ++forks;
  wait_for_none(calls);
}

[[gnu::constructor]] void watch_forks() {
  const auto in_parent = [] { --forks; };
  const auto in_child = [] { calls = forks = waiting_calls = 0; };
  pthread_atfork(before_fork, in_parent, in_child);
}

int iterate_between_forks(VisitModule visit, void* state, std::int64_t max_polls) {
  ++waiting_calls;
  ++calls;
  for (std::int64_t polls = 0; forks > 0 && polls < max_polls; ++polls) {
    --calls;
    sleep_briefly();
    ++calls;
  }
  --waiting_calls;
  const int result = __real_dl_iterate_phdr(visit, state);
  --calls;
  return result;
}

}  // namespace

// A fork may stop waiting while this thread is blocked on the loader's lock, which the program holds. If this thread
// then gets the lock during that fork, it releases the lock at once and tries again.
int iterate_modules_after_forks(VisitModule visit, void* state) {
  struct Question {
    VisitModule visit;
    void* state;
    bool begun = false;
  } question{visit, state};
  const VisitModule unless_forking = [](dl_phdr_info* module, std::size_t size, void* own) {
    auto& asked = *static_cast<Question*>(own);
    asked.begun = asked.begun || forks == 0;
    return asked.begun ? asked.visit(module, size, asked.state) : 1;
  };
  int result = 0;
  while (!question.begun) result = iterate_between_forks(unless_forking, &question, INT64_MAX);
  return result;
}

ScopedModuleList::ScopedModuleList(std::span<const dl_phdr_info> modules)
    : modules_(modules), outer_(std::exchange(module_list, this)) {}

ScopedModuleList::~ScopedModuleList() { module_list = outer_; }

// The size passed to `visit` leaves out the counts of loads and unloads. libgcc then does not touch its cache, which
// only the loader's lock protects.
int ScopedModuleList::iterate(VisitModule visit, void* state) {
  for (std::size_t step = 0; step < modules_.size(); ++step) {
    const std::size_t index = (last_found_ + step) % modules_.size();
    dl_phdr_info module = modules_[index];
    if (const int result = visit(&module, offsetof(dl_phdr_info, dlpi_adds), state)) {
      last_found_ = index;
      return result;
    }
  }
  return 0;
}

}  // namespace memtoll::agent

extern "C" int __wrap_dl_iterate_phdr(memtoll::agent::VisitModule visit, void* state) {
  using namespace memtoll::agent;
  return module_list != nullptr ? module_list->iterate(visit, state) : iterate_between_forks(visit, state, kMaxPolls);
}
