#include "analyzer/record/trial/tree_meter.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

// /proc/PID/maps and smaps would tell more, but reading them blocks the process's own calls to mmap, which are just
// what many settings change. Its open files and its statm can be read without that lock.
bool has_gpu_open(const Process& process) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(process.path("fd"), error), end; !error && file != end;
       file.increment(error)) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(file->path(), closed);
    if (target.starts_with("/dev/nvidia") || target == "/dev/dxg" || target == "/dev/nvmap") return true;
  }
  return false;
}

std::uint64_t resident_bytes(const Process& process) {
  const std::string pages = machine::read_text(process.path("statm"));  // "size resident shared ..."
  return machine::leading_number(std::string_view(pages).substr(pages.find(' ') + 1)).value_or(0) * getpagesize();
}

}  // namespace

TreeMeter::TreeMeter() : earlier_(descendants()) {}

std::chrono::milliseconds TreeMeter::poll() noexcept try {
  using std::chrono::milliseconds;
  constexpr int kRestPerWork = 40;  // Listing and sampling each use at most this fraction of one core.
  if (const Clock::time_point start = Clock::now(); start >= next_listing_) {
    tree_ = descendants(earlier_);
    next_listing_ = start + std::min<Clock::duration>((Clock::now() - start) * kRestPerWork, std::chrono::seconds(1));
  }
  const Clock::time_point start = Clock::now();
  if (!gpu_opened_ && std::ranges::any_of(tree_, has_gpu_open)) gpu_opened_ = start;
  std::uint64_t resident = 0;
  for (const Process& process : tree_) resident += resident_bytes(process);
  peak_memory_ = std::max(peak_memory_, resident);
  // Samples at fixed times would be late by the same amount in each run, and that error would look like a change.
  const milliseconds pause((gpu_opened_ ? 45 : 5) + jitter_() % 11);
  return std::clamp(duration_cast<milliseconds>((Clock::now() - start) * kRestPerWork), pause, milliseconds(250));
} catch (const std::exception&) {
  return std::chrono::seconds(1);
}

}  // namespace memtoll::record
