#include "host/system_calls.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "host/task_files.hpp"

namespace memtoll::host {
namespace {

// Newer calls have one number on every architecture, and older headers lack them.
constexpr long kClone3 = 435, kOpenat2 = 437, kEpollPwait2 = 441, kFutexWaitv = 449, kFutexWait = 455;

// Arm has only the newer forms of these, so there they get a number that no call has.
#ifdef __x86_64__
constexpr long kPoll = SYS_poll, kSelect = SYS_select, kEpollWait = SYS_epoll_wait, kVfork = SYS_vfork;
constexpr long kOpen = SYS_open, kStat = SYS_stat, kLstat = SYS_lstat;
#else
constexpr long kPoll = -2, kSelect = -2, kEpollWait = -2, kVfork = -2, kOpen = -2, kStat = -2, kLstat = -2;
#endif

bool is_among(long number, std::initializer_list<long> numbers) { return std::ranges::count(numbers, number) > 0; }

HostCause cause_for(unsigned file_type) {
  if (file_type == S_IFSOCK) return HostCause::socket;
  if (file_type == S_IFIFO) return HostCause::pipe;
  return file_type == S_IFREG || file_type == S_IFBLK ? HostCause::file : HostCause::unknown;
}

}  // namespace

// The text is such as "202 0x7f3c 0x80 ...".
std::optional<SystemCall> SystemCall::parse(std::string_view text) {
  constexpr std::string_view kBeforeArgument = " 0x";
  const char* const end = text.data() + text.size();
  SystemCall call;
  std::from_chars_result parsed = std::from_chars(text.data(), end, call.number);
  if (parsed.ec != std::errc()) return std::nullopt;
  for (std::uint64_t& argument : call.arguments) {
    if (!std::string_view(parsed.ptr, end).starts_with(kBeforeArgument)) break;
    parsed = std::from_chars(parsed.ptr + kBeforeArgument.size(), end, argument, 16);
  }
  return call;
}

// A wait for no descriptors is a sleep. That is how Python sleeps before 3.11.
HostCause SystemCall::cause(std::uint32_t thread) const {
  const auto is = [&](std::initializer_list<long> numbers) { return is_among(number, numbers); };
  const auto poll_of = [](std::uint64_t count) {
    return static_cast<std::uint32_t>(count) == 0 ? HostCause::sleep : HostCause::poll;
  };
  if (is({SYS_futex, kFutexWaitv, kFutexWait, SYS_semop, SYS_semtimedop, SYS_flock})) return HostCause::lock;
  if (is({SYS_nanosleep, SYS_clock_nanosleep})) return HostCause::sleep;
  if (is({kSelect, SYS_pselect6})) return poll_of(arguments[0]);
  if (is({kPoll, SYS_ppoll})) return poll_of(arguments[1]);
  if (is({kEpollWait, SYS_epoll_pwait, kEpollPwait2})) return HostCause::poll;
  if (is({SYS_wait4, SYS_waitid, kVfork, SYS_clone, kClone3})) return HostCause::child;
  if (is({SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_accept, SYS_accept4,
          SYS_connect})) {
    return HostCause::socket;
  }
  if (is({SYS_read, SYS_readv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwritev2, SYS_sendfile})) {
    return cause_for(TaskFiles::type_of(thread, static_cast<int>(arguments[0])));
  }
  const bool on_file =
      is({SYS_pread64, SYS_preadv, SYS_pwrite64, SYS_pwritev, kOpen, SYS_openat, kOpenat2, kStat, kLstat, SYS_fstat,
          SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_fsync, SYS_fdatasync, SYS_msync, SYS_io_getevents});
  return on_file ? HostCause::file : HostCause::unknown;
}

bool SystemCall::needs_no_disk() const {
  return is_among(number, {SYS_ioctl, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_brk, SYS_futex, kVfork,
                           SYS_clone, kClone3});
}

}  // namespace memtoll::host
