// native_host SCENE CAPTURE: makes calls from known places, and prints "label stack-id" for the tests to look up.
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "../fake/loader_watch.hpp"
#include "probe.h"

#define OWN_FRAME extern "C" [[gnu::noinline]]

namespace {

constexpr std::int64_t kLong = 1'000'000'000;
char** arguments = nullptr;
thread_local volatile int sink = 0;

void show(const std::string& label, std::uint32_t id) { std::printf("%s %u\n", label.c_str(), id); }

}  // namespace

// Each letter of `path` is a function on the stack. Those of `a` and `b` have one size, so many paths share a stack
// pointer; `v` has a size that varies, and `w` realigns the stack.
OWN_FRAME std::uint32_t follow(const char* path, std::int64_t duration);
OWN_FRAME std::uint32_t step_a(const char* path, std::int64_t duration) { return (sink = 1, follow(path, duration)); }
OWN_FRAME std::uint32_t step_b(const char* path, std::int64_t duration) { return (sink = 2, follow(path, duration)); }
OWN_FRAME std::uint32_t step_v(const char* path, std::int64_t duration) {
  static std::atomic<unsigned> turn = 0;
  static_cast<volatile char*>(alloca(16 + 16 * (turn++ % 7)))[0] = 0;
  return follow(path, duration);
}
OWN_FRAME std::uint32_t step_w(const char* path, std::int64_t duration) {
  alignas(128) volatile char aligned[16];
  aligned[0] = 0;
  return follow(path, duration) + aligned[0];
}
OWN_FRAME std::uint32_t follow(const char* path, std::int64_t duration) {
  if (*path == 0) return probe_call(duration);
  const auto next = *path == 'a' ? step_a : *path == 'b' ? step_b : *path == 'v' ? step_v : step_w;
  return next(path + 1, duration);
}

namespace {

void wander(unsigned seed, int count) {
  std::mt19937 random(seed);
  for (int round = 0; round < count; ++round) {
    std::string path(1 + random() % 5, ' ');
    for (char& letter : path) letter = "abvw"[random() % 4];
    show(path, follow(path.c_str(), kLong));
  }
}

void paths() { wander(1, 20'000); }

// Threads come and go while the writer runs.
void threads() {
  for (unsigned wave = 0; wave < 3; ++wave) {
    std::vector<std::jthread> all;
    for (unsigned index = 0; index < 4; ++index) all.emplace_back(wander, 4 * wave + index, 1000);
    probe_write(arguments[2]);
  }
}

// The fiber's stack ends at a guard, and is unmapped once it has run.
[[gnu::noinline]] void wander_on_fiber(std::size_t size) {
  constexpr std::size_t kGuard = std::size_t{64} << 10;
  void* memory = mmap(nullptr, size + kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, size, PROT_READ | PROT_WRITE);
  static ucontext_t back;
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = memory, .ss_size = size};
  fiber.uc_link = &back;
  makecontext(
      &fiber, [] { wander(2, 1000); }, 0);
  swapcontext(&back, &fiber);
  munmap(fiber.uc_stack.ss_sp, fiber.uc_stack.ss_size + kGuard);
}

void fibers() {
  for (std::size_t round = 0; round < 6; ++round) wander_on_fiber((4 + round % 3) << 16);
}

void signals() {
  std::signal(SIGUSR1, [](int /*number*/) { sink = static_cast<int>(follow("ab", kLong)); });
  for (int round = 0; round < 2; ++round) {
    std::raise(SIGUSR1);
    show("ab", sink);
  }
}

// Another thread is learning stacks at each fork.
void forks() {
  linger_in_loader_us = 200;
  std::jthread busy([](const std::stop_token& stop) {
    for (unsigned number = 0; !stop.stop_requested(); ++number) {
      std::string path;
      for (unsigned bits = number % 4096; bits != 0; bits /= 2) path += "ab"[bits % 2];
      std::thread(follow, path.c_str(), kLong).join();
    }
  });
  for (int round = 0; round < 30; ++round) {
    while (threads_in_loader == 0) std::this_thread::yield();
    const pid_t child = fork();
    if (child == 0) _exit(threads_in_loader == 0 && follow("ww", kLong) == 0 ? 0 : 1);
    int status = 1;
    waitpid(child, &status, 0);
    show("status", status);
  }
}

// New stacks without end, from short calls.
void flood() {
  std::mt19937 random(3);
  std::string path(40, ' ');
  const auto call = [&](std::int64_t duration) {
    for (char& letter : path) letter = "ab"[random() % 2];
    return follow(path.c_str(), duration);
  };
  int without = 0;
  while (without < 100) without += call(0) == 0 ? 1 : 0;
  show("without", without);
  show("long", call(kLong));
}

void keeps_errno() {
  errno = EDOM;
  follow("ab", kLong);
  show("errno", errno);
}

// The libraries come to lie at one address, as a rule.
void reloads() {
  for (char** path = arguments + 3; *path != nullptr; ++path) {
    void* library = dlopen(*path, RTLD_NOW);
    show(*path, reinterpret_cast<std::uint32_t (*)()>(dlsym(library, "entry"))());
    dlclose(library);
    probe_write(arguments[2]);
  }
}

void reloads_after_dlmopen() {
  probe_write(arguments[2]);
  if (dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW) != nullptr) reloads();
}

void stays_out_of_loader() {
  probe_write(arguments[2]);
  const int before = own_loader_calls;
  show("stack", follow("abvw", kLong));
  show("calls", own_loader_calls - before);
}

void fault() {
  probe_write(arguments[2]);
  for (int round = 0; round < 2; ++round) probe_fault(reinterpret_cast<std::uintptr_t>(&step_b));
  probe_fault(0x1234);
}

void fault_in_loader() {
  probe_write(arguments[2]);
  const auto visit = [](dl_phdr_info* /*module*/, std::size_t /*size*/, void* /*state*/) {
    fault();
    return 1;
  };
  dl_iterate_phdr(visit, nullptr);
}

}  // namespace

int main(int /*count*/, char** words) {
  arguments = words;
  const std::map<std::string, void (*)()> scenes{{"paths", paths},
                                                 {"threads", threads},
                                                 {"fibers", fibers},
                                                 {"signals", signals},
                                                 {"forks", forks},
                                                 {"flood", flood},
                                                 {"errno", keeps_errno},
                                                 {"reloads", reloads},
                                                 {"dlmopen", reloads_after_dlmopen},
                                                 {"loader", stays_out_of_loader},
                                                 {"fault", fault},
                                                 {"fault_in_loader", fault_in_loader}};
  scenes.find(words[1])->second();
  probe_write(words[2]);
}
