#include "analyzer/trace/read/json/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "analyzer/base/text.hpp"
#include "analyzer/trace/read/json/values.hpp"
#include "analyzer/trace/read/limits.hpp"

namespace memtoll::read {
namespace {

constexpr std::size_t kWindowBytes = 512 << 10;
constexpr std::size_t kPadding = sizeof(std::uint64_t);

// The first quote or backslash, looking at eight bytes at a time.
const char* find_quote_or_escape(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto zero_bytes = [](std::uint64_t bytes) { return (bytes - kOnes) & ~bytes & kOnes * 0x80; };
  for (;; at += sizeof(std::uint64_t)) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, at, sizeof bytes);
    const std::uint64_t found = zero_bytes(bytes ^ kOnes * '"') | zero_bytes(bytes ^ kOnes * '\\');
    if (found != 0) return at + std::countr_zero(found) / 8;
  }
}

constexpr std::array<bool, 256> set_of(std::string_view members) {
  std::array<bool, 256> set{};
  for (const char c : members) set[static_cast<unsigned char>(c)] = true;
  return set;
}
constexpr auto kInWord = set_of("0123456789+-.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
constexpr auto kAfterString = set_of(",:]}");
constexpr auto kStructural = set_of("\"[]{}");

}  // namespace

Scanner::Scanner(const std::filesystem::path& file) : bytes_(file), window_(kWindowBytes + kPadding) {
  start_ = at_ = end_ = window_.data();
  refill();
  if (std::string_view(at_, end_).starts_with("\xEF\xBB\xBF")) at_ += 3;
}

void Scanner::need_more_input() const {
  if (exhausted_) throw ReadError("is cut short: its JSON does not end. Copy or export it again.");
  throw NeedMoreInput();
}

void Scanner::refill() {
  const auto kept = static_cast<std::size_t>(end_ - start_);
  if (kept >= limit::kTextBytes) {
    throw ReadError(
        fmt::format("holds an event or value of more than {} MiB, which is memtoll's limit.", limit::kTextBytes >> 20));
  }
  passed_ += static_cast<std::uint64_t>(start_ - window_.data());
  std::memmove(window_.data(), start_, kept);
  window_.resize(std::max(window_.size(), std::min(2 * kept, limit::kTextBytes) + kPadding));
  const std::span room = std::span(window_).first(window_.size() - kPadding).subspan(kept);
  const std::size_t got = bytes_.read(room);
  exhausted_ = got < room.size();
  window_[kept + got] = '"';
  start_ = at_ = window_.data();
  end_ = at_ + kept + got;
}

void Scanner::fail(const std::string& problem) const {
  throw SyntaxError(fmt::format("is not valid JSON: {} at byte {}. It is damaged, or was edited.", problem,
                                passed_ + static_cast<std::uint64_t>(at_ - window_.data())));
}

std::string_view Scanner::raw_string(bool& escaped) {
  const char* begin = at_ + 1;
  const char* stop = find_quote_or_escape(begin);
  for (; *stop == '\\'; stop = find_quote_or_escape(stop + 2)) {
    if (stop + 1 == end_) need_more_input();
    escaped = true;
  }
  if (stop == end_) need_more_input();
  at_ = stop + 1;
  return {begin, stop};
}

std::string_view Scanner::string() {
  bool escaped = false;
  const std::string_view text = raw_string(escaped);
  return escaped ? unescaped(text) : text;
}

std::string_view Scanner::unescaped(std::string_view text) { return unescaped_.emplace_back(unescape(text)); }

std::string_view Scanner::take_text(std::optional<std::size_t> (*length_of)(std::string_view)) {
  peek();
  const std::optional<std::size_t> length = length_of({at_, end_});
  if (!length) need_more_input();
  at_ += *length;
  return {at_ - *length, at_};
}

std::string_view Scanner::bare_word(bool with_commas) {
  const char* begin = at_;
  const char* stop = begin;
  while (kInWord[static_cast<unsigned char>(*stop)] || (*stop == ',' && with_commas && is_digit(stop[1]))) ++stop;
  if (stop == end_ || (*stop == ',' && stop + 1 == end_)) need_more_input();
  if (stop == begin) fail("expected a value");
  at_ = stop;
  return {begin, stop};
}

// Skips one scalar or, inside brackets, everything up to and including the next string or bracket. Returns the new
// depth.
std::size_t Scanner::skip_token(std::size_t depth) {
  const char* next = at_;
  while (depth > 0 && !kStructural[static_cast<unsigned char>(*next)]) ++next;
  at_ = next;
  const char first = peek();
  if (first == '{' || first == '[') {
    if (depth == limit::kJsonDepth) {
      throw ReadError(fmt::format("nests JSON more than {} deep, which no real trace does.", limit::kJsonDepth));
    }
    ++at_;
    return depth + 1;
  }
  if (depth > 0 && first != '"') {
    ++at_;
    return depth - 1;
  }
  if (first != '"') {
    bare_word(!in_array_);
    return depth;
  }
  bool escaped = false;
  raw_string(escaped);
  // After a stray quote, strings and the text between them would trade places, and whole events would be skipped.
  if (!kAfterString[static_cast<unsigned char>(peek())]) fail("a string has an unescaped quote");
  return depth;
}

void Scanner::skip() {
  for (std::size_t depth = skip_token(0); depth > 0;) depth = skip_token(depth);
}

void Scanner::skip_any_size() {
  std::size_t depth = 0;
  do with_refill([&] { depth = skip_token(depth); });
  while (depth > 0);
}

bool Scanner::skip_to_key(std::span<const std::string_view> keys) {
  constexpr std::size_t kOverlap = 64;  // A key may straddle the end of the window.
  for (;; refill()) {
    const std::string_view text(at_, end_);
    std::size_t first = std::string_view::npos;
    for (const std::string_view key : keys) first = std::min(first, text.find(key));
    if (first != std::string_view::npos) {
      at_ += first;
      return true;
    }
    if (exhausted_) {
      if (!text.substr(0, text.find_last_not_of(" \t\r\n") + 1).ends_with('}')) need_more_input();
      at_ = end_;
      return false;
    }
    start_ = end_ - std::min(text.size(), kOverlap);
  }
}

void Scanner::expect_end() {
  with_refill([&] {
    while (is_space(*at_)) ++at_;
    if (*at_ == '{' || *at_ == '[') {
      throw ReadError("holds several JSON documents in a row. Give memtoll each trace in a file of its own.");
    }
    if (at_ != end_) fail("more follows the trace");
    if (!exhausted_) need_more_input();
  });
}

}  // namespace memtoll::read
