#include "analyzer/output/redact/shapes.hpp"

#include <algorithm>
#include <cctype>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/source_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/output/redact/word_list.hpp"

namespace memtoll::redact {
namespace {

constexpr std::string_view kSlashes = "/\\";
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::size_t kLongestQuote = 4096;

std::size_t end_of_word(std::string_view text, std::size_t at) {
  return std::min(text.find_first_of(kBreaks, at), text.size());
}

// "GB/s" and a range called "train/step" are not paths.
bool is_path(std::string_view word) {
  const std::size_t slash = word.find_first_of(kSlashes);
  if (slash == std::string_view::npos || std::ranges::none_of(word, is_word_letter)) return false;
  if (slash == 0 || word[0] == '~' || word[0] == '.' || word[0] == '$' || word[slash - 1] == ':') return true;
  const std::string_view name = base_name(word);
  const std::size_t dot = name.rfind('.');
  return word.find_last_of(kSlashes) != slash || (dot < name.size() - 1 && !name.empty() && !is_digit(name[dot + 1]));
}

// The kernel's own files, which advice names.
bool is_public_path(std::string_view word) {
  return starts_with_any(word, {"/sys/", "/proc/sys/", "/proc/driver/", "/dev/nvidia"}) || word == "/dev/shm";
}

bool is_mail_address(std::string_view word) {
  const std::size_t at = word.find('@');
  return at > 0 && at < word.size() - 1 && is_word_letter(word[at - 1]) && is_word_letter(word[at + 1]);
}

bool has_ip_address(std::string_view word) {
  int numbers = 0;
  for (std::size_t at = 0; at < word.size() && numbers < 4; ++at) {
    if (!is_digit(word[at]) || (at > 0 && is_digit(word[at - 1]))) continue;
    numbers = at > 1 && word[at - 1] == '.' && is_digit(word[at - 2]) ? numbers + 1 : 1;
  }
  return numbers == 4;
}

// A path with spaces goes on to its closing quote, or while its words have slashes inside.
std::size_t end_of_path(std::string_view text, std::size_t start) {
  if (start > 0 && contains("\"'`", text.substr(start - 1, 1))) {
    const std::size_t quote = text.substr(start, kLongestQuote).find(text[start - 1]);
    if (quote != std::string_view::npos) return start + quote;
  }
  std::size_t end = end_of_word(text, start);
  while (end < text.size() && text[end] == ' ' && is_word_letter(text[end - 1])) {
    const std::string_view next = text.substr(end + 1, end_of_word(text, end + 1) - end - 1);
    const std::size_t slash = next.find_first_of(kSlashes);
    if (slash == 0 || slash == std::string_view::npos) break;
    end += 1 + next.size();
  }
  return end;
}

// Whether the word at `start` begins a URL. It has a scheme, or ends in the first key of a query or a fragment.
bool starts_url(std::string_view text, std::size_t start) {
  const std::size_t end = end_of_word(text, start);
  const std::string_view word = text.substr(start, end - start), next = text.substr(end, 1);
  for (const std::string_view mark :
       {"://", ":\\/\\/", "%3A%2F%2F", "%3a%2f%2f"}) {  // Also as JSON and forms escape it.
    if (contains(word, mark)) return true;
  }
  if (starts_with_any(word, {"mailto:", "magnet:", "urn:", "tel:", "sms:"})) return word.back() != ':';
  if (word.starts_with("data:") && (next == ";" || next == ",")) return word == "data:" || contains(word, "/");
  const std::size_t mark = word.find_first_of("?#");
  if (mark == std::string_view::npos || mark + 1 == word.size()) return false;
  const bool has_place = word.substr(0, mark).find_first_of("/.") != std::string_view::npos;
  return word[mark] == '?' ? has_place || next == "=" : has_place && next == "=";
}

// A URL can hold any punctuation, so only a blank ends it. Even that does not if the URL is in quotes, or if the next
// word goes on with its path or query. Punctuation at the very end belongs to the sentence around it.
std::size_t end_of_url(std::string_view text, std::size_t start) {
  const auto next_blank = [&](std::size_t at) { return std::min(text.find_first_of(kBlanks, at), text.size()); };
  std::size_t end = next_blank(end_of_path(text, start));
  while (end < text.size() && text[end] == ' ' && !contains(kBreaks, text.substr(end - 1, 1))) {
    const std::string_view next = text.substr(end + 1, next_blank(end + 1) - end - 1);
    const std::size_t mark = next.find_first_of("/?&#");
    if (mark == 0 || mark == std::string_view::npos || mark + 1 == next.size()) break;
    end += 1 + next.size();
  }
  return start + text.substr(start, end - start).find_last_not_of(".,:;!?)]}>\"'`") + 1;
}

std::string_view without_stop(std::string_view word) { return word.substr(0, word.find_last_not_of(".:!?") + 1); }

}  // namespace

bool is_code_file(std::string_view path) {
  std::string_view name = base_name(path);
  name = name.substr(0, name.find_first_of(":+"));  // A line or an offset may follow.
  return is_source_name(name) || name.ends_with(".so") || contains(name, ".so.") || name.ends_with(".dll");
}

bool has_url(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); at = end_of_word(text, at) + 1) {
    if (starts_url(text, at)) return true;
  }
  return false;
}

std::string hide_shapes(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::string_view word = without_stop(text.substr(at, end_of_word(text, at) - at));
    if (word.empty()) {
      word = text.substr(at, std::max<std::size_t>(1, end_of_word(text, at) - at));
      result += word;
    } else if (starts_url(text, at)) {
      word = text.substr(at, end_of_url(text, at) - at);
      result += kPath;
    } else if (is_path(word) && !is_public_path(word)) {
      word = without_stop(text.substr(at, end_of_path(text, at) - at));
      // A path that goes on over a blank can run into a URL, whose query would then be left.
      if (has_url(text.substr(at, word.size() + 1))) word = text.substr(at, end_of_url(text, at) - at);
      result += is_code_file(word) && !has_url(word) ? base_name(word) : kPath;
    } else if (is_mail_address(word) || has_ip_address(word)) {
      result += "<address>";
    } else {
      result += word;
    }
    at += std::max<std::size_t>(1, word.size());
  }
  return result;
}

}  // namespace memtoll::redact
