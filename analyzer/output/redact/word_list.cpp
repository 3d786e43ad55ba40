#include "analyzer/output/redact/word_list.hpp"

#include <cctype>

namespace memtoll {
namespace {

constexpr std::size_t kUnmistakable = 8;  // A text of this length also matches inside a longer word.

std::uint64_t edge(std::uint64_t node, char letter) {
  return node << 8U | static_cast<unsigned char>(std::tolower(static_cast<unsigned char>(letter)));
}

bool splits_a_word(std::string_view text, std::size_t at) {
  return at > 0 && at < text.size() && is_word_letter(text[at - 1]) && is_word_letter(text[at]);
}

}  // namespace

bool is_word_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte >= 0x80 || std::isalnum(byte) != 0;
}

WordList::Node WordList::child(Node node, char letter) const {
  const auto found = edges_.find(edge(node, letter));
  return found == edges_.end() ? 0 : found->second;
}

void WordList::add(std::string_view text, std::string_view replacement) {
  Node node = 0;
  for (const char letter : text) node = edges_.try_emplace(edge(node, letter), edges_.size() + 1).first->second;
  if (node != 0) replacements_.try_emplace(node, replacement);
}

bool WordList::contains(std::string_view text) const {
  Node node = 0;
  for (const char letter : text) {
    node = child(node, letter);
    if (node == 0) return false;
  }
  return replacements_.contains(node);
}

std::string WordList::replace_in(std::string_view text) const {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::string_view piece = text.substr(at, 1);
    std::size_t next = at + 1;
    Node node = 0;
    for (std::size_t end = at; end < text.size() && (node = child(node, text[end++])) != 0;) {
      const auto found = replacements_.find(node);
      if (found == replacements_.end()) continue;
      if (end - at < kUnmistakable && (splits_a_word(text, at) || splits_a_word(text, end))) continue;
      piece = found->second;
      next = end;
    }
    result += piece;
    at = next;
  }
  return result;
}

}  // namespace memtoll
