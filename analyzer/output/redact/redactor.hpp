// Hides host names, users, paths and arguments, for --redact. It first learns these words from reports and traces, and
// then replaces them in any text.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"
#include "analyzer/output/redact/word_list.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

class Redactor {
 public:
  Redactor();

  void learn(const Report& report);
  void learn(const Trace& trace);  // For text that comes from the events, and not through their report.
  void learn_path(std::string_view path);

  std::string text(std::string_view text) const;
  // Unlike text(), this also hides a name that is a common word or a number.
  std::string host(const std::string& name) const;

  // Learns from the report, and then redacts each of its texts. Numbers are kept.
  void redact(Report& report);

 private:
  struct Fields;

  void learn(const Facts& facts);
  void learn(const Site& site);
  void learn(const Stack& stack);
  void learn_folders(std::string_view path);
  void learn_this_machine();  // Its host name, and who runs memtoll.
  void learn_host(std::string_view host);
  void learn_argument(std::string_view argument);
  void learn_word(std::string_view word, std::string_view replacement);

  std::string code_file(std::string_view path) const;
  void hide(std::string& text) const;
  void hide(Facts& facts) const;

  WordList common_;    // Words of memtoll's own sentences. They are never hidden, even if one is also an argument.
  WordList commands_;  // Commands and paths are replaced first, since they can hold spaces.
  WordList paths_;
  WordList names_;   // Of hosts and users.
  WordList values_;  // Of arguments, and the names of files.
  WordList hosts_;   // All host names, including those that are common words.
  std::size_t host_count_ = 0;
};

}  // namespace memtoll
