// Gives each text its id in raw_string. Only the writer thread uses it.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "memtoll/sqlite.hpp"

namespace memtoll::agent {

class Strings {
 public:
  explicit Strings(sqlite::Database& database);

  // Never returns 0. The cache is cleared when it is full, so the same text may later get a second id.
  std::int64_t id(std::string_view text);

  // Clears the cache and returns the highest id so far. All ids returned later are higher.
  std::int64_t forget();

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  sqlite::Statement insert_;
  std::unordered_map<std::string, std::int64_t, Hash, std::equal_to<>> ids_;
  std::size_t held_bytes_ = 0;
  std::int64_t last_id_ = 0;
};

}  // namespace memtoll::agent
