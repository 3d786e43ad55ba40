// A dictionary of texts and their replacements. The case of ASCII letters does not matter.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace memtoll {

class WordList {
 public:
  // The first replacement for a text stays.
  void add(std::string_view text, std::string_view replacement);
  bool contains(std::string_view text) const;

  // Takes the longest match at each place. A short text must stand as a word, since "vm" is also in "uvm".
  std::string replace_in(std::string_view text) const;

 private:
  using Node = std::uint32_t;  // Of a trie, whose root is 0.
  Node child(Node node, char letter) const;

  std::unordered_map<std::uint64_t, Node> edges_;
  std::unordered_map<Node, std::string> replacements_;
};

// Bytes beyond ASCII count, so that a word of any script stays whole.
bool is_word_letter(char letter);

}  // namespace memtoll
