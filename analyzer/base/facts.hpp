// Named values that describe a process, its machine or a GPU.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace memtoll {

// memtoll/facts.hpp lists the keys.
struct Facts {
  std::map<std::string, std::string, std::less<>> values;

  void set(std::string_view key, std::string_view value) { values.insert_or_assign(std::string(key), value); }
  void set(std::string_view key, std::int64_t value) { set(key, std::to_string(value)); }
  std::string text(std::string_view key) const;  // Empty if absent.
  std::optional<std::int64_t> number(std::string_view key) const;
};

}  // namespace memtoll
