// The script's settings, threads, forks and ways to end.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <semaphore>
#include <thread>
#include <vector>

#include "fake.hpp"
#include "loader_watch.hpp"

namespace fake {
namespace {

int subject_number(const Command& command) { return command.subject.empty() ? 0 : std::stoi(command.subject); }

void* load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) fail(dlerror());
  return library;
}

std::vector<int>& taken_descriptors() {
  static auto& numbers = *new std::vector<int>;
  return numbers;
}

void set(const Command& command) {
  Driver& state = driver();
  state.cupti_version = command.number("version", state.cupti_version);
  state.correlation = command.number("correlation", state.correlation);
  state.gpus = static_cast<int>(command.number("gpus", state.gpus));
  state.coherent = command.number("coherent", state.coherent ? 1 : 0) != 0;
  state.fragile = command.number("fragile", state.fragile ? 1 : 0) != 0;
  state.counts_faults = command.number("counts_faults", state.counts_faults ? 1 : 0) != 0;
  state.excuses_leaks = command.number("excuses_leaks", state.excuses_leaks ? 1 : 0) != 0;
  if (const rlim_t size = command.number("max_file_bytes"))
    setrlimit(RLIMIT_FSIZE, std::array{rlimit{size, size}}.data());
  if (const rlim_t count = command.number("max_descriptors")) {
    const rlimit limit{count, count};
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  if (const auto user = static_cast<uid_t>(command.number("user")); user != 0 && setuid(user) != 0) fail("not root");
}

void repeat(const Command& command) {
  for (int round = subject_number(command); round > 0; --round) run(command.body);
}

void threads(const Command& command) {
  std::vector<std::jthread> running;
  for (int left = subject_number(command); left > 0; --left) running.emplace_back(run, command.body);
}

void background(const Command& command) {
  std::thread([body = command.body] {
    for (;;) run(body);
  }).detach();
}

// The child leaves by _exit unless its commands end it, as Python's workers do.
pid_t start_child(const Command& command) {
#ifdef __SANITIZE_ADDRESS__
  // With GCC 12, AddressSanitizer's allocator can leave a lock held in the child. The agent's threads take that lock
  // whenever they allocate from a new call path, so give them time to settle.
  if (driver().started) std::this_thread::sleep_for(std::chrono::milliseconds(450));
#endif
  const pid_t child = fork();
  if (child == 0) {
    run(command.body);
    _exit(0);
  }
  return child;
}

void fork_and_wait(const Command& command) {
  const pid_t child = start_child(command);
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail("a child failed");
}

// While the commands run, another thread forks whenever one is inside the loader.
void forking(const Command& command) {
  linger_in_loader_us = 5000;
  std::atomic<bool> forked = false;
  const std::jthread forker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(100)) {
      if (threads_in_loader == 0) continue;
      const pid_t child = fork();
      if (child == 0) _exit(threads_in_loader);
      int status = 0;
      if (waitpid(child, &status, 0) != child || status != 0) fail("a child inherited the loader's lock");
      forked = true;
    }
  });
  run(command.body);
  for (int naps = 0; !forked; ++naps) {
    if (naps == 6000) fail("nothing asked the loader");
    usleep(10'000);
  }
}

// This thread holds the loader's lock until another has run the commands.
void in_loader(const Command& command) {
  std::string body = command.body;
  const auto visit = [](dl_phdr_info* /*module*/, std::size_t /*size*/, void* text) {
    std::thread(run, *static_cast<std::string*>(text)).join();
    return 1;
  };
  dl_iterate_phdr(visit, &body);
}

// Forks while another thread holds the loader's lock. The program's own fork handler makes that thread release the
// lock. The handler is registered before the agent is loaded, and so runs after the agent's handler.
void fork_past_loader(const Command& command) {
  static std::counting_semaphore<> held(0);
  static std::counting_semaphore<> forking(0);
  const auto let_go = [] {
    forking.release();
    usleep(20'000);
  };
  pthread_atfork(let_go, nullptr, nullptr);
  run(command.body);
  linger_in_scan_us = 100'000;
  const auto hold = [](dl_phdr_info* /*module*/, std::size_t /*size*/, void* /*state*/) {
    held.release();
    forking.acquire();
    return 1;
  };
  dlclose(load("libresolv.so.2"));  // Now the agent's list is out of date.
  std::vector<pid_t> children;
  for (int left = subject_number(command); left > 0; --left) {
    const std::jthread holder([&] { dl_iterate_phdr(hold, nullptr); });
    held.acquire();
    usleep(300'000);
    children.push_back(fork());
    if (children.back() == 0) _exit(threads_in_scan);
  }
  for (const pid_t child : children) {
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) fail("a child inherited the loader's lock");
  }
}

// A fork handler that waits until another thread has run the commands.
void before_fork(const Command& command) {
  static const std::string& body = *new std::string(command.body);
  pthread_atfork([] { std::thread(run, body).join(); }, nullptr, nullptr);
}

// Runs the commands on a thread with a pending cancellation. The thread's own code reaches no cancellation point before
// the commands are done.
void cancelled(const Command& command) {
  std::thread([&] {
    pthread_cancel(pthread_self());
    run(command.body);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
}

// Advances the frozen clock and waits for the agent's next flush. The limit on the wait only turns a hang into a
// failure.
void pass_time(const Command& command) {
  const auto time = std::chrono::steady_clock::now() + std::chrono::microseconds(command.number("us"));
  driver().held_clock = std::chrono::nanoseconds(time.time_since_epoch()).count();
  for (int naps = 0; driver().flushed_at != driver().held_clock; ++naps) {
    if (naps == 6000) fail("no flush came in that time");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void say(const Command& command) {
  std::puts(command.subject.c_str());
  std::fflush(stdout);
}

// Acts as another CUPTI client, and prints the result of its attempt to subscribe. With `rude=1` it instead takes over
// the buffer callbacks without subscribing.
void other_client(const Command& command) {
  void* cupti = load(command.subject);
  if (command.number("rude") == 0) {
    CUpti_SubscriberHandle handle = nullptr;
    const auto subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(cupti, "cuptiSubscribe"));
    std::printf("other client: %d\n", subscribe(
                                          &handle, [](void*, auto, auto, const void*) {}, nullptr));
    return;
  }
  alignas(8) static std::uint8_t memory[1 << 16];
  reinterpret_cast<decltype(&cuptiActivityRegisterCallbacks)>(dlsym(cupti, "cuptiActivityRegisterCallbacks"))(
      [](std::uint8_t** buffer, std::size_t* size, std::size_t* /*records*/) {
        *buffer = memory;
        *size = sizeof memory;
      },
      [](CUcontext, std::uint32_t, std::uint8_t*, std::size_t, std::size_t) {});
}

void change_directory(const Command& command) {
  if (chdir(command.subject.c_str()) != 0) fail("no folder " + command.subject);
}

// Opens and closes each file of a folder, as a backup does.
void touch_files(const Command& command) {
  for (const auto& entry : std::filesystem::directory_iterator(command.subject)) {
    if (const int file = open(entry.path().c_str(), O_RDONLY); file >= 0) close(file);
  }
}

// These two make their system calls directly, because ThreadSanitizer would otherwise report the race that they cause
// on purpose.
void close_descriptors(const Command& /*command*/) {
  for (int number = STDERR_FILENO + 1; number < 2048; ++number) syscall(SYS_close, number);
}

// Puts a file of the program's own in the place of each descriptor whose path starts and ends as given.
void take_descriptors(const Command& command) {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const std::string path = std::filesystem::read_symlink(entry.path(), closed);
    if (path.starts_with(command.text("start")) && path.ends_with(command.text("end"))) {
      numbers.push_back(std::stoi(entry.path().filename()));
    }
  }
  if (numbers.empty() && command.number("optional") == 0) fail("no such descriptor");
  const int own = open(command.subject.c_str(), O_RDWR);
  for (const int number : numbers) {
    if (syscall(SYS_dup3, own, number, 0) != number) fail("cannot replace a descriptor");
  }
  close(own);
  taken_descriptors().insert(taken_descriptors().end(), numbers.begin(), numbers.end());
}

void check_descriptors(const Command& /*command*/) {
  for (const int number : taken_descriptors()) {
    if (lseek(number, 0, SEEK_CUR) != 0) fail("a descriptor of the program was closed or moved");
  }
}

void at_exit(const Command& command) {
  static const std::string& body = *new std::string(command.body);
  std::atexit([] { run(body); });
}

}  // namespace

const Verbs& process_verbs() {
  using C = const Command&;
  static const Verbs& verbs = *new Verbs{
      {"set", set},
      {"refuse", [](C c) { refuse(c.subject, static_cast<int>(c.number("result")), c.number("times", -1)); }},
      {"hang", [](C c) { refuse(c.subject, kHang, -1); }},
      {"repeat", repeat},
      {"threads", threads},
      {"background", background},
      {"fork", fork_and_wait},
      {"forking", forking},
      {"fork_past_loader", fork_past_loader},
      {"before_fork", before_fork},
      {"in_loader", in_loader},
      {"cancelled", cancelled},
      {"pass_time", pass_time},
      {"say", say},
      {"sleep", [](C c) { std::this_thread::sleep_for(std::chrono::microseconds(c.number("us"))); }},
      {"load", [](C c) { load(c.subject); }},
      {"other_client", other_client},
      {"chdir", change_directory},
      {"touch_files", touch_files},
      {"close_descriptors", close_descriptors},
      {"take_descriptors", take_descriptors},
      {"check_descriptors", check_descriptors},
      {"await", [](C c) { close(open(c.subject.c_str(), O_RDONLY)); }},
      {"detach", [](C c) { start_child(c); }},
      {"at_exit", at_exit},
      {"push", [](C c) { nvtxRangePushA(c.subject.c_str()); }},
      {"register", [](C c) { nvtxDomainRegisterStringA(nullptr, c.subject.c_str()); }},
      {"pop", [](C /*c*/) { nvtxRangePop(); }},
      {"exit", [](C c) { std::exit(subject_number(c)); }},
      {"_exit", [](C c) { _exit(subject_number(c)); }},
      {"abort", [](C /*c*/) { std::abort(); }},
      {"signal", [](C c) { kill(getpid(), subject_number(c)); }},
      {"exec", [](C c) { execlp(c.subject.c_str(), c.subject.c_str(), nullptr); }},
  };
  return verbs;
}

}  // namespace fake
