#include "process/backing.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

#include "process/clock.hpp"
#include "process/map_query.hpp"
#include "process/system_call_guard.hpp"
#include "stacks/per_thread.hpp"

namespace memtoll::agent {
namespace {

// Reading /proc/self/maps takes milliseconds in a large process, so it has a time budget. The budget starts at
// kFirstAllowance, and is refilled by 1/kEarnedShare of the duration of each copy that is looked up.
constexpr Ns kFirstAllowance = 20 * kMillisecond;
constexpr int kEarnedShare = 200;
std::atomic<Ns> allowance{kFirstAllowance};

struct RecentFile {
  Span span;
  MapMode mode = MapMode::unknown;
  std::size_t path_hash = 0;
};
thread_local std::array<RecentFile, 8> recent_files;

// A model's tensors are usually copied in file order, with small ones in between. A gap up to this size still counts as
// reading on in the same file.
constexpr std::uint64_t kMostBytesSkipped = 256 << 10;

// The thread's last copy from a file. A copy that starts where that one ended is assumed to come from the same file.
struct FileCursor {
  Span span;
  std::uint64_t reached = 0;
  FileName::Share file;
  MapMode mode = MapMode::unknown;
};

enum class Page : std::uint8_t { unknown, absent, anonymous, file_or_shared };

// /proc/self/pagemap answers for one page in microseconds, with no privilege. GPU memory is absent from it.
Page page_at(std::uint64_t address) {
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return Page::unknown;
  std::uint64_t entry = 0;
  const auto place = static_cast<off_t>(address / getpagesize() * sizeof entry);
  const bool answered = pread(file, &entry, sizeof entry, place) == sizeof entry;
  close(file);
  if (!answered) return Page::unknown;
  if ((entry >> 62) == 0) return Page::absent;  // Neither present nor swapped.
  return ((entry >> 61) & 1) != 0 ? Page::file_or_shared : Page::anonymous;
}

MapMode mode_of(bool shared, bool writable) {
  if (shared) return writable ? MapMode::shared_writable : MapMode::shared_read_only;
  return writable ? MapMode::private_writable : MapMode::private_read_only;
}

// Shared anonymous memory and the driver's pinned memory have paths in /proc/self/maps, but no real file backs them.
Mapping named(std::string_view path, Span span, MapMode mode) {
  const bool is_file = path.starts_with('/') && !path.starts_with("/dev/zero") && !path.starts_with("/dev/nvidia") &&
                       !path.starts_with("/anon_hugepage");
  return is_file ? Mapping{Backing::file, FileName::make(path), span, mode} : Mapping{Backing::anonymous};
}

// Asks the kernel for the file's name each time, because the next shard of a model is often mapped at the same
// addresses. Only /proc/self/maps has the mode, so that of another file is unknown.
std::optional<Mapping> from_recent_files(std::uint64_t address) {
  for (const auto& [span, mode, path_hash] : recent_files) {
    if (!span.holds(address)) continue;
    std::array<char, 64> link{};
    std::array<char, PATH_MAX> path{};
    std::snprintf(link.data(), link.size(), "/proc/self/map_files/%" PRIx64 "-%" PRIx64, span.start, span.end);
    if (readlink(link.data(), path.data(), path.size() - 1) <= 0) continue;
    const bool same_file = std::hash<std::string_view>{}(path.data()) == path_hash;
    return named(path.data(), span, same_file ? mode : MapMode::unknown);
  }
  return std::nullopt;
}

// A line reads: start-end permissions offset device inode path. The GPU's addresses are mapped without permissions.
Mapping from_maps(std::uint64_t address) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
  std::array<char, PATH_MAX + 128> line{};
  while (maps && std::fgets(line.data(), line.size(), maps.get()) != nullptr) {
    char* rest = nullptr;
    Span span{.start = std::strtoull(line.data(), &rest, 16)};
    span.end = std::strtoull(rest + 1, &rest, 16);
    if (address >= span.end) continue;
    std::string_view text(rest);
    if (address < span.start || text.starts_with(" ---")) break;
    const std::string_view permissions = text.substr(0, text.find(' ', 1));
    const MapMode mode = mode_of(permissions.ends_with('s'), permissions.find('w') != std::string_view::npos);
    text.remove_prefix(std::min(text.find_first_of("/["), text.size()));
    text = text.substr(0, text.find('\n'));
    if (text.starts_with('/')) {
      std::shift_right(recent_files.begin(), recent_files.end(), 1);
      recent_files.front() = {span, mode, std::hash<std::string_view>{}(text)};
    }
    return named(text, span, mode);
  }
  return {};
}

Mapping mapping_at(std::uint64_t address, Page page) {
  if (page == Page::anonymous) return {Backing::anonymous};
  if (allowance.load(std::memory_order_relaxed) <= 0) return {};
  const Ns start = read_clock(CLOCK_THREAD_CPUTIME_ID);
  Mapping mapping = from_maps(address);
  allowance.fetch_sub(read_clock(CLOCK_THREAD_CPUTIME_ID) - start, std::memory_order_relaxed);
  return mapping;
}

Mapping search(std::uint64_t address, std::uint64_t alternative) {
  const SystemCallGuard guard;
  if (auto known = from_recent_files(address)) return std::move(*known);
  if (auto known = from_recent_files(alternative)) return std::move(*known);
  const Page page = page_at(address);
  if (alternative == 0) return mapping_at(address, page);
  if (page != Page::absent) {
    if (Mapping mapping = mapping_at(address, page); mapping.backing != Backing::unknown) return mapping;
  }
  const Page other = page_at(alternative);
  return other == Page::absent ? Mapping{} : mapping_at(alternative, other);
}

std::optional<Mapping> query(std::uint64_t address) {
  std::array<char, PATH_MAX> room;  // NOLINT(*-member-init): the kernel fills it.
  const std::optional<QueriedMapping> found = query_mapping(address, room);
  if (!found) return std::nullopt;
  return found->end == 0 ? Mapping{}
                         : named(found->name, {found->start, found->end}, mode_of(found->shared, found->writable));
}

// Managed memory looks anonymous. So if the other side of the copy is a file, report the file.
Mapping query_or_search(std::uint64_t address, std::uint64_t alternative) {
  std::optional<Mapping> first = query(address);
  if (!first) return search(address, alternative);
  if (first->backing == Backing::file || alternative == 0) return std::move(*first);
  Mapping other = query(alternative).value_or(Mapping{});
  return std::move(first->backing == Backing::unknown || other.backing == Backing::file ? other : *first);
}

}  // namespace

Mapping find_mapping(const CallRecord& copy) {
  if (allowance.load(std::memory_order_relaxed) < kFirstAllowance) {
    allowance.fetch_add((copy.end - copy.start) / kEarnedShare, std::memory_order_relaxed);
  }
  FileCursor& cursor = stacks::PerThread<FileCursor>::get();
  if (copy.address - cursor.reached <= kMostBytesSkipped && copy.address + copy.amount <= cursor.span.end) {
    cursor.reached = copy.address + copy.amount;
    return {Backing::file, cursor.file->share(), cursor.span, cursor.mode};
  }
  // Look at the middle of the buffer. Its first page is often shared with the allocator's header, and so is less
  // typical.
  const std::uint64_t middle = copy.amount / 2;
  Mapping mapping = query_or_search(copy.address + middle, copy.destination != 0 ? copy.destination + middle : 0);
  const bool reads_file = mapping.span.holds(copy.address);
  cursor = reads_file ? FileCursor{mapping.span, copy.address + copy.amount, mapping.file->share(), mapping.mode}
                      : FileCursor{};
  return mapping;
}

}  // namespace memtoll::agent
