// The text of JSON scalars as values.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memtoll::read {

// A number times ten to the power of `scale`, exactly, without what is then left after the point.
// Empty if it is no number, or does not fit.
std::optional<std::int64_t> scaled_integer(std::string_view text, int scale = 0);

// The inside of a string as UTF-8. An escape that JSON lacks, as in a Windows path, stays as it is.
std::string unescape(std::string_view text);

}  // namespace memtoll::read
