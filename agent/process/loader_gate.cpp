// dl_iterate_phdr holds a lock that glibc does not reset in a forked child, whose next dlopen then hangs. So a fork
// waits for the agent's calls, and they wait for a fork. Both give up in the end, but for ask_loader_after_forks:
// either side may itself be waiting for a thread of the program that needs the other.
#include "process/loader_gate.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "process/system_call_guard.hpp"

extern "C" int __real_dl_iterate_phdr(memtoll::agent::VisitModule visit, void* state);

namespace memtoll::agent {
namespace {

constexpr int kMostNaps = 500;
constexpr useconds_t kNap = 1000;

constinit std::atomic<int> calls = 0;
constinit std::atomic<int> forks = 0;
constinit std::atomic<int> waiting_calls = 0;
constinit thread_local LoaderStandIn* stand_in = nullptr;

void nap() {
  const SystemCallGuard guard;
  usleep(kNap);
}

void wait_for_none(const std::atomic<int>& count) {
  for (int naps = 0; count != 0 && naps < kMostNaps; ++naps) nap();
}

// Calls that waited for an earlier fork go first, or a run of forks would keep them out.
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

int ask_between_forks(VisitModule visit, void* state, std::int64_t most_naps) {
  ++waiting_calls;
  ++calls;
  for (std::int64_t naps = 0; forks > 0 && naps < most_naps; ++naps) {
    --calls;
    nap();
    ++calls;
  }
  --waiting_calls;
  const int result = __real_dl_iterate_phdr(visit, state);
  --calls;
  return result;
}

}  // namespace

// A fork may give up while the program keeps this thread from the lock. If it gets the lock during that fork, it lets
// go at once and asks again.
int ask_loader_after_forks(VisitModule visit, void* state) {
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
  while (!question.begun) result = ask_between_forks(unless_forking, &question, INT64_MAX);
  return result;
}

LoaderStandIn::LoaderStandIn(std::span<const dl_phdr_info> modules)
    : modules_(modules), outer_(std::exchange(stand_in, this)) {}

LoaderStandIn::~LoaderStandIn() { stand_in = outer_; }

// Without the counts of loads and unloads, libgcc leaves its cache alone, which only the loader's lock protects.
int LoaderStandIn::iterate(VisitModule visit, void* state) {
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
  return stand_in != nullptr ? stand_in->iterate(visit, state) : ask_between_forks(visit, state, kMostNaps);
}
