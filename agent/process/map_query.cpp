#include "process/map_query.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "process/system_call_guard.hpp"

namespace memtoll::agent {
namespace {

// The layout of the kernel's procmap_query, which older headers lack.
struct Request {
  std::uint64_t own_size = sizeof(Request);
  std::uint64_t filter = 0;
  std::uint64_t address = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t permissions = 0;
  std::uint64_t about_the_file[4]{};
  std::uint32_t name_bytes = 0;  // On input, the size of the buffer. On output, the name's length with its null.
  std::uint32_t build_id_bytes = 0;
  char* name = nullptr;
  char* build_id = nullptr;
};
static_assert(sizeof(Request) == 104);
constexpr auto kMapQuery = _IOWR('f', 17, Request);
constexpr std::uint64_t kReadWriteExecute = 7;
constexpr std::uint64_t kWritable = 2;
constexpr std::uint64_t kShared = 8;

// The descriptor of /proc/self/maps. The program may close it and reuse its number for another file, so it is checked
// before each use, and the agent never closes it.
std::atomic<int> maps{-1};
std::atomic<dev_t> maps_device{0};
std::atomic<ino_t> maps_inode{0};

bool is_maps(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 && status.st_dev == maps_device && status.st_ino == maps_inode;
}

}  // namespace

void prepare_map_queries() {
  if (maps >= 0) return;
  const SystemCallGuard guard;
  const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  // The descriptor is moved above 2, so that it does not take the number of a standard stream that the program has
  // closed and may want to reopen.
  Request probe{.address = reinterpret_cast<std::uint64_t>(&maps)};
  if (struct stat status{}; ioctl(file, kMapQuery, &probe) == 0 && fstat(file, &status) == 0) {
    maps_device = status.st_dev;
    maps_inode = status.st_ino;
    maps = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  }
  close(file);
}

std::optional<QueriedMapping> query_mapping(std::uint64_t address, std::span<char> room) {
  const int file = maps;
  if (file < 0) return std::nullopt;
  if (!is_maps(file)) {
    maps = -1;
    return std::nullopt;
  }
  Request request{.address = address, .name_bytes = static_cast<std::uint32_t>(room.size()), .name = room.data()};
  if (ioctl(file, kMapQuery, &request) != 0) {
    if (errno == ENOENT) return QueriedMapping{};
    if (errno == EBADF || errno == ENOTTY) maps = -1;
    return std::nullopt;
  }
  if ((request.permissions & kReadWriteExecute) == 0) return QueriedMapping{};
  return QueriedMapping{request.start,
                        request.end,
                        (request.permissions & kShared) != 0,
                        (request.permissions & kWritable) != 0,
                        {room.data(), request.name_bytes != 0 ? request.name_bytes - 1 : 0}};
}

}  // namespace memtoll::agent
