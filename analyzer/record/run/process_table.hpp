// What /proc shows of other processes. Anything may be unreadable, or gone a moment later.
#pragma once
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memtoll::record {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::int64_t started = 0;  // In clock ticks since boot. An id can be reused, but not with the same start time.
  std::string name;

  std::string path(std::string_view file) const;
  std::vector<std::string> arguments() const;
  // The variables that it started with. nullopt means that they cannot be read, not that there are none.
  std::optional<std::vector<std::string>> environment() const;
};

// The living descendants of this process, without the processes in `excluded` and their descendants.
std::vector<Process> descendants(const std::vector<Process>& excluded = {});

}  // namespace memtoll::record
