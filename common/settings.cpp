#include "memtoll/settings.hpp"

#include <algorithm>
#include <charconv>
#include <span>
#include <string>

namespace memtoll::setting {
namespace {

constexpr std::int64_t kLargest = 1'000'000'000'000'000'000;  // Adding this to a clock reading cannot overflow.
constexpr std::int64_t kKi = 1024;
constexpr std::int64_t kSmallestSize = 8 << 20;

struct Unit {
  std::string_view name;
  std::int64_t factor;
};

constexpr Unit kTimeUnits[] = {{"ns", 1},
                               {"us", kMicrosecond},
                               {"\u00b5s", kMicrosecond},  // The micro sign.
                               {"\u03bcs", kMicrosecond},  // The Greek letter, which looks the same.
                               {"ms", kMillisecond},
                               {"s", kSecond},
                               {"", kSecond},
                               {"m", 60 * kSecond},
                               {"min", 60 * kSecond},
                               {"h", 3600 * kSecond}};
constexpr Unit kSizeUnits[] = {
    {"", 1},           {"k", kKi},           {"kib", kKi},           {"m", kKi* kKi},      {"mib", kKi* kKi},
    {"mb", 1'000'000}, {"g", kKi* kKi* kKi}, {"gib", kKi* kKi* kKi}, {"gb", 1'000'000'000}};

// A number as its digits, times ten to the power of `exponent`. A double would round it, and strtod would follow the
// locale of the program that the agent runs in.
struct Decimal {
  std::string digits;
  std::int64_t exponent = 0;
};

bool take(std::string_view& text, std::string_view one_of) {
  if (text.empty() || one_of.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

Decimal take_decimal(std::string_view& text) {
  Decimal number{std::string(take_digits(text))};
  const std::string_view fraction = take(text, ".") ? take_digits(text) : std::string_view();
  number.digits += fraction;
  number.exponent = -std::ssize(fraction);
  return number;
}

// Returns 0 if the text does not start with an exponent, and nothing if the exponent is malformed.
std::optional<int> take_exponent(std::string_view& text) {
  if (!take(text, "eE")) return 0;
  const bool negative = !take(text, "+") && take(text, "-");
  const std::string_view digits = take_digits(text);
  int exponent = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), exponent).ec != std::errc()) return std::nullopt;
  return negative ? -exponent : exponent;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Multiplies exactly, digit by digit, and drops any fraction of a nanosecond or byte. Returns nothing on overflow.
std::optional<std::int64_t> multiply(Decimal number, std::int64_t factor) {
  std::int64_t carry = 0;
  for (std::size_t place = number.digits.size(); place-- > 0;) {
    carry += (number.digits[place] - '0') * factor;
    number.digits[place] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  const std::string digits = std::to_string(carry) + number.digits;
  if (digits.find_first_not_of('0') == std::string::npos) return 0;
  std::int64_t product = 0;
  for (std::int64_t place = 0; place < std::ssize(digits) + number.exponent; ++place) {
    const int digit = place < std::ssize(digits) ? digits[place] - '0' : 0;
    if (__builtin_mul_overflow(product, 10, &product) || __builtin_add_overflow(product, digit, &product)) return {};
  }
  return product;
}

std::optional<std::int64_t> in_units(const Decimal& number, std::string_view unit_name, std::span<const Unit> units) {
  std::string name(unit_name);
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  const auto unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() || number.digits.empty() ? std::nullopt : multiply(number, unit->factor);
}

std::optional<Ns> read_time(std::string_view text, bool needs_unit) {
  text = trimmed(text);
  const bool negative = take(text, "-");
  Decimal number = take_decimal(text);
  const std::optional<int> exponent = take_exponent(text);
  const bool is_zero = number.digits.find_first_not_of('0') == std::string::npos;
  if (!exponent || (needs_unit && text.empty() && !is_zero)) return std::nullopt;
  number.exponent += *exponent;
  const std::optional<Ns> time = in_units(number, trimmed(text), kTimeUnits);
  return time && negative ? -*time : time;
}

}  // namespace

std::optional<bool> parse_flag(std::string_view text) {
  return text == "0" || text == "1" ? std::optional(text == "1") : std::nullopt;
}

std::optional<Ns> parse_time(std::string_view text) {
  const std::optional<Ns> time = read_time(text, /*needs_unit=*/false);
  return time >= 0 && time <= kLargest ? time : std::nullopt;
}

std::optional<Ns> parse_time_with_unit(std::string_view text) { return read_time(text, /*needs_unit=*/true); }

std::optional<std::int64_t> parse_size(std::string_view text) {
  const Decimal number = take_decimal(text);
  const std::optional<std::int64_t> size = in_units(number, text, kSizeUnits);
  return size >= kSmallestSize && size <= kLargest ? size : std::nullopt;
}

}  // namespace memtoll::setting
