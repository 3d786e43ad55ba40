// Commands that keep a thread in one state for the sampler, or refuse the sampler's system calls as a sandbox does.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <vector>

#include "fake.hpp"

namespace fake {
namespace {

// The child's read ends when this process does, because no other holds the pipe's other end.
void wait_for_child(const std::array<int, 2>& pipe_ends) {
  const pid_t child = fork();
  if (child == 0) {
    close(pipe_ends[1]);
    char byte = 0;
    _exit(static_cast<int>(read(pipe_ends[0], &byte, 1)));
  }
  waitpid(child, nullptr, 0);
}

// Keeps the thread in one state until the process ends.
void stay(const Command& command) {
  const std::string& kind = command.subject;
  std::array<int, 2> ends{};
  if ((kind == "socket" ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : pipe(ends.data())) != 0) fail("no pipe");
  if (kind == "busy") {
    for (std::atomic<unsigned> turns = 0;; ++turns) {
    }
  } else if (kind == "sleep") {
    sleep(1000);
  } else if (kind == "lock") {
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
  } else if (kind == "poll") {
    pollfd readable{.fd = ends[0], .events = POLLIN};
    poll(&readable, 1, -1);
  } else if (kind == "child") {
    wait_for_child(ends);
  } else if (char byte = 0; kind == "pipe" || kind == "socket") {
    if (read(ends[0], &byte, 1) < 0) fail("cannot read");
  }
  fail("a thread did not stay in " + kind);
}

// It binds this thread and those that it starts later. The ids of threads' CPU clocks are negative.
void forbid(const Command& command) {
  constexpr std::uint32_t kCloseRange = 436;
  const std::map<std::string, std::uint32_t> numbers{{"close_range", kCloseRange},
                                                     {"unshare", SYS_unshare},
                                                     {"process_vm_readv", SYS_process_vm_readv},
                                                     {"thread_clocks", SYS_clock_gettime}};
  const std::uint32_t least_argument = command.subject == "thread_clocks" ? 1U << 31U : 0;
  std::vector<sock_filter> filter{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers.at(command.subject), 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least_argument, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    std::puts("no seccomp");
  }
}

}  // namespace

const Verbs& host_verbs() {
  static const Verbs& verbs = *new Verbs{{"stay", stay}, {"forbid", forbid}};
  return verbs;
}

}  // namespace fake
