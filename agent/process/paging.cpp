#include "process/paging.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "process/backing.hpp"
#include "process/clock.hpp"

namespace memtoll::agent {
namespace {

// A call shorter than this only queued its copy, and cannot have spent significant time on page faults.
constexpr Ns kMinPagedDuration = 10 * kMicrosecond;
// Linux charges a fault to the thread that serves it, which can be one of the driver's. So the mapping of a copy is
// also looked up if the call was this long and this slow. The look-up then adds little.
constexpr Ns kMinSlowDuration = kMillisecond;
constexpr std::uint64_t kSlowBytesPerNs = 2;
constexpr std::int64_t kBlockBytes = 512;

std::atomic<bool> counted{true};

std::optional<PagingReading> read_usage() {
  rusage usage{};
  if (!counted.load(std::memory_order_relaxed) || getrusage(RUSAGE_THREAD, &usage) != 0) return std::nullopt;
  return PagingReading{{.minor_faults = usage.ru_minflt,
                        .major_faults = usage.ru_majflt,
                        .system = usage.ru_stime.tv_sec * kSecond + usage.ru_stime.tv_usec * kMicrosecond,
                        .disk_bytes = usage.ru_inblock * kBlockBytes},
                       usage.ru_nvcsw + usage.ru_nivcsw};
}

// Returns the thread's CPU time. The times from getrusage advance only with the scheduler's tick. The thread's CPU
// clock is exact, but reading it takes a system call. So while the thread has had no context switch, the last reading
// is extended by the wall time since, which differs only by interrupts and by time that a hypervisor takes.
Ns cpu_time(Ns wall, std::int64_t switches) {
  constexpr Ns kLongestCarry = 20 * kMillisecond;
  constinit thread_local struct {
    std::int64_t switches = -1;
    Ns wall = 0;
    Ns cpu = 0;
  } last;
  if (switches != last.switches || wall - last.wall > kLongestCarry) {
    last = {switches, wall, read_clock(CLOCK_THREAD_CPUTIME_ID)};
  }
  return last.cpu + (wall - last.wall);
}

}  // namespace

bool probe_fault_counters() {
  const std::size_t size = getpagesize();
  const auto before = read_usage();
  void* page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return true;
  *static_cast<volatile char*>(page) = 1;
  munmap(page, size);
  const auto after = read_usage();
  return counted = before && after && after->counts.minor_faults > before->counts.minor_faults;
}

std::optional<PagingReading> start_paging() {
  // Read the clock first, so that the count of context switches includes every switch before this time.
  const Ns wall = read_clock(CLOCK_MONOTONIC);
  std::optional<PagingReading> reading = read_usage();
  if (reading) reading->counts.cpu = cpu_time(wall, reading->switches);
  return reading;
}

void record_paging(const PagingReading& start, const CallRecord& copy) {
  const Ns duration = copy.end - copy.start;
  const auto end = duration >= kMinPagedDuration ? read_usage() : std::nullopt;
  if (!end) return;
  const PagingRecord &before = start.counts, &after = end->counts;
  const Ns cpu = end->switches == start.switches ? duration : read_clock(CLOCK_THREAD_CPUTIME_ID) - before.cpu;
  PagingRecord gained{.minor_faults = after.minor_faults - before.minor_faults,
                      .major_faults = after.major_faults - before.major_faults,
                      .cpu = std::clamp<Ns>(cpu, 0, duration),  // The readings span more than the call.
                      .system = after.system - before.system,
                      .disk_bytes = after.disk_bytes - before.disk_bytes,
                      .correlation = copy.correlation};
  const bool faulted = gained.minor_faults + gained.major_faults + gained.disk_bytes > 0;
  const bool slow =
      duration >= kMinSlowDuration && copy.amount < kSlowBytesPerNs * static_cast<std::uint64_t>(duration);
  Mapping mapping = (faulted || slow) && copy.result == 0 ? find_mapping(copy) : Mapping{};
  gained.backing = mapping.backing;
  gained.mode = mapping.mode;
  gained.file = mapping.file.get();
  if (PagingQueue::push(gained)) std::ignore = mapping.file.release();
}

}  // namespace memtoll::agent
