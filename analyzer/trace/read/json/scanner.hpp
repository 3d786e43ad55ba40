// Pulls values out of a JSON file of any size, through a small window. Failures throw ReadError.
//
// Profilers write JSON by hand, with raw control characters, invalid UTF-8 and bare words such as `inf` in it, and
// with times that a double cannot hold. Strict parsers refuse such a file whole. So this checks structure alone, and
// hands out scalars as their text.
#pragma once
#include <cstdint>
#include <cstring>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/trace/read/json/bytes.hpp"
#include "analyzer/trace/read/read_error.hpp"

namespace memtoll::read {

// The text is not JSON at the scanner's position. A caller that knows the format may be able to go on.
class SyntaxError : public ReadError {
 public:
  using ReadError::ReadError;
};

class Scanner {
 public:
  explicit Scanner(const std::filesystem::path& file);

  // Every other call must be made inside `run`. If `run` reads past the window, it is run again with more of the file,
  // so it must not act on what it reads. The text that it read stays valid until the next with_refill().
  template <class Run>
  void with_refill(const Run& run) {
    for (start_ = at_;; refill()) {
      if (!unescaped_.empty()) unescaped_.clear();
      try {
        run();
        return;
      } catch (const NeedMoreInput&) {
        continue;
      }
    }
  }

  // The first character of the next token.
  char peek() {
    while (is_space(*at_)) ++at_;
    if (at_ == end_) need_more_input();
    return *at_;
  }

  bool take(char token) {
    if (peek() != token) return false;
    ++at_;
    return true;
  }

  void expect(char token) {
    if (!take(token)) fail(std::string("expected '") + token + "'");
  }

  // After a member or an element: true if another follows. A comma before the closing bracket is allowed.
  bool more(char closing) {
    if (take(',')) return !take(closing);
    expect(closing);
    return false;
  }

  std::string_view key() {
    if (peek() != '"') fail("expected a key");
    const std::string_view text = string();
    expect(':');
    in_array_ = false;
    return text;
  }

  // The text of a string, or of a number or word as it is written. An object or array is skipped, and has no text.
  std::string_view scalar() {
    const char first = peek();
    if (first == '"') return string();
    if (first != '{' && first != '[') return bare_word(!in_array_);
    skip();
    return {};
  }

  // Calls `visit(key)` for each member, which must read its value. Any other kind of value is skipped.
  template <class Visit>
  void members(const Visit& visit) {
    if (!take('{')) return skip();
    if (take('}')) return;
    do visit(key());
    while (more('}'));
  }

  template <class Visit>
  void elements(const Visit& visit) {
    if (!take('[')) return skip();
    if (take(']')) return;
    do {
      in_array_ = true;
      visit();
    } while (more(']'));
  }

  void skip();

  // Goes back to where with_refill() began, to read the same text in another way.
  void rewind() { at_ = start_; }

  // Consumes text that need not be JSON. `length_of` receives the rest of the window from the next token on, and
  // returns the text's length, or nothing if its end is not in the window.
  std::string_view take_text(std::optional<std::size_t> (*length_of)(std::string_view));

  // The inside of a string, with its escapes resolved.
  std::string_view unescaped(std::string_view text);

  // The next three call with_refill() themselves.
  void skip_any_size();
  // Skips any text up to the first of these quoted keys. Returns false if the file's closing brace comes first.
  bool skip_to_key(std::span<const std::string_view> keys);
  void expect_end();

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  struct NeedMoreInput {};

  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

  [[noreturn]] void need_more_input() const;
  void refill();
  std::string_view raw_string(bool& escaped);
  std::string_view string();
  std::string_view bare_word(bool with_commas);
  std::size_t skip_token(std::size_t depth);

  Bytes bytes_;
  std::vector<char> window_;
  const char* start_ = nullptr;  // Where the current with_refill() began.
  const char* at_ = nullptr;
  const char* end_ = nullptr;  // A quote lies here, which stops every scan.
  std::uint64_t passed_ = 0;   // Bytes of the file before the window.
  bool exhausted_ = false;
  bool in_array_ = false;  // Outside an array, a comma between digits is part of a number, as some locales write it.
  std::deque<std::string> unescaped_;
};

}  // namespace memtoll::read
