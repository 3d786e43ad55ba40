// Asks the kernel about one mapping of this process. Linux has the request, PROCMAP_QUERY, since 6.11.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace memtoll::agent {

struct QueriedMapping {
  std::uint64_t start = 0;  // Both are 0 if nothing is mapped there, or only without permissions.
  std::uint64_t end = 0;
  bool shared = false;
  bool writable = false;
  std::string_view name;  // As in /proc/self/maps, but with no escapes.
};

// Opens the descriptor that the queries use, and keeps it if the kernel answers.
void prepare_map_queries();

// Returns nothing if the kernel does not answer. The returned name points into `room`.
std::optional<QueriedMapping> query_mapping(std::uint64_t address, std::span<char> room);

}  // namespace memtoll::agent
