#include "analyzer/trace/read/json/values.hpp"

#include <algorithm>
#include <charconv>

#include "analyzer/base/text.hpp"

namespace memtoll::read {
namespace {

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<char32_t> take_code_unit(std::string_view& text) {
  constexpr std::size_t kLength = 6;
  std::uint16_t unit = 0;
  if (text.size() < kLength || !text.starts_with("\\u") ||
      std::from_chars(text.data() + 2, text.data() + kLength, unit, 16).ptr != text.data() + kLength) {
    return std::nullopt;
  }
  text.remove_prefix(kLength);
  return unit;
}

void append_utf8(std::string& out, char32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(more == 0 ? code : (0xFF80U >> more & 0xFFU) | code >> 6 * more);
  for (int left = more - 1; left >= 0; --left) out += static_cast<char>(0x80U | (code >> 6 * left & 0x3FU));
}

constexpr std::string_view kEscapes = "\"\\/bfnrt";
constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";

// Older profilers wrote Windows paths as they are. In src\train.py the backslash then looks like the escape of a tab,
// but no Python file has a control character in its path.
bool has_plain_backslashes(std::string_view text) {
  const std::size_t path_end = text.rfind(".py");
  bool plain = false;
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string_view::npos; at += 2) {
    std::string_view rest = text.substr(at);
    if (rest.starts_with("\\\"") || take_code_unit(rest)) return false;  // Only a writer that escapes makes these.
    const std::size_t escape = rest.size() > 1 ? kEscapes.find(rest[1]) : std::string_view::npos;
    const bool in_path = path_end != std::string_view::npos && at < path_end;
    plain |= escape == std::string_view::npos || (in_path && kMeanings[escape] < ' ');
  }
  return plain;
}

}  // namespace

std::optional<std::int64_t> scaled_integer(std::string_view text, int scale) {
  constexpr std::size_t kMostExponentDigits = 3;
  const bool negative = take(text, '-');
  const std::string_view whole = take_digits(text);
  const std::string_view fraction = take(text, '.') ? take_digits(text) : std::string_view();
  if (take(text, 'e') || take(text, 'E')) {
    const bool down = !take(text, '+') && take(text, '-');
    const std::string_view digits = take_digits(text);
    int exponent = 0;
    if (digits.empty() || digits.size() > kMostExponentDigits) return std::nullopt;
    std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
    scale += down ? -exponent : exponent;
  }
  if (whole.empty() || !text.empty()) return std::nullopt;
  const auto length = static_cast<std::size_t>(std::max<std::int64_t>(0, std::ssize(whole) + scale));
  std::int64_t value = 0;
  for (std::size_t at = 0; at < length; ++at) {
    const char digit = at < whole.size()                     ? whole[at]
                       : at - whole.size() < fraction.size() ? fraction[at - whole.size()]
                                                             : '0';
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit - '0', &value))
      return std::nullopt;
  }
  return negative ? -value : value;
}

std::string unescape(std::string_view text) {
  if (has_plain_backslashes(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    if (std::optional<char32_t> code = take_code_unit(text)) {
      std::string_view rest = text;
      const char32_t low = *code >> 10U == 0xD800 >> 10U ? take_code_unit(rest).value_or(0) : 0;
      if (low >> 10U == 0xDC00 >> 10U) {
        code = 0x10000 + ((*code & 0x3FFU) << 10U | (low & 0x3FFU));
        text = rest;
      }
      append_utf8(out, *code);
      continue;
    }
    const std::size_t escape = text.size() > 1 && text[0] == '\\' ? kEscapes.find(text[1]) : std::string_view::npos;
    out += escape == std::string_view::npos ? text[0] : kMeanings[escape];
    text.remove_prefix(escape == std::string_view::npos ? 1 : 2);
  }
  return out;
}

}  // namespace memtoll::read
