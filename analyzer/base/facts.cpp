#include "analyzer/base/facts.hpp"

#include <charconv>

namespace memtoll {

std::string Facts::text(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? std::string() : found->second;
}

std::optional<std::int64_t> Facts::number(std::string_view key) const {
  const std::string digits = text(key);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

}  // namespace memtoll
