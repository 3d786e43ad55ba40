// Runs a script on the fake driver, line by line as it arrives on standard input.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <ctime>
#include <iostream>

#include "fake.hpp"

// Can imitate a sandbox such as gVisor, which reports zero page faults.
extern "C" int getrusage(__rusage_who_t who, rusage* usage) noexcept {
  const auto result = static_cast<int>(syscall(SYS_getrusage, who, usage));
  if (!fake::driver().counts_faults) usage->ru_minflt = usage->ru_majflt = usage->ru_inblock = 0;
  return result;
}

// Lets a script imitate a disk that hangs (`hang pwrite`), is full (`refuse pwrite result=28`) or has no locks (`refuse
// F_SETLK result=37`), and a kernel without open file description locks (`refuse F_OFD result=22`).
static bool fails(const char* what) {
  const int error = fake::answer(what);
  if (error != 0) errno = error;
  return error != 0;
}

extern "C" ssize_t pwrite64(int file, const void* bytes, std::size_t size, off64_t place) {
  return fails("pwrite") ? -1 : syscall(SYS_pwrite64, file, bytes, size, place);
}

extern "C" int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const bool is_ofd = command == F_OFD_SETLK || command == F_OFD_GETLK;
  const bool refused =
      (is_ofd && fails("F_OFD")) || ((command == F_SETLK || command == F_OFD_SETLK) && fails("F_SETLK"));
  return refused ? -1 : static_cast<int>(syscall(SYS_fcntl, file, command, argument));
}
extern "C" [[gnu::alias("fcntl")]] int fcntl64(int file, int command, ...);

// Lets a script imitate a kernel without PROCMAP_QUERY: `refuse ioctl result=25`.
extern "C" int ioctl(int file, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return fails("ioctl") ? -1 : static_cast<int>(syscall(SYS_ioctl, file, request, argument));
}

// Once a script has used `pass_time`, the monotonic clock moves only with that command.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, "clock_gettime"));
  const std::int64_t held = clock == CLOCK_MONOTONIC ? fake::driver().held_clock.load() : 0;
  if (held == 0) return real(clock, time);
  *time = {.tv_sec = held / 1'000'000'000, .tv_nsec = held % 1'000'000'000};
  return 0;
}

int main() {
  for (std::string line; std::getline(std::cin, line);) fake_cuda_run(line.c_str());
}
