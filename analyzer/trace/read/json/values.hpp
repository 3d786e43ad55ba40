// Converts the text of JSON numbers and strings to values.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memtoll::read {

// The number times ten to the power of `scale`, computed exactly and then truncated to an integer. Returns nothing if
// the text is not a number, or if the result does not fit.
std::optional<std::int64_t> scaled_integer(std::string_view text, int scale = 0);

// The inside of a string as UTF-8. An escape that JSON lacks, as in a Windows path, stays as it is.
std::string unescape(std::string_view text);

}  // namespace memtoll::read
