#include "analyzer/cli/usage/usage.hpp"
#include "embedded/manual_frame.hpp"
#include "reports/rule.hpp"

namespace memtoll::usage {
namespace {

// Keeps text from being read as roff, and keeps what users paste in ASCII.
std::string escaped(std::string_view text) {
  std::string out = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    const std::string_view escape = c == '\\'   ? "\\e"
                                    : c == '-'  ? "\\-"
                                    : c == '\'' ? "\\(aq"
                                    : c == '`'  ? "\\(ga"
                                    : c == '~'  ? "\\(ti"
                                    : c == '^'  ? "\\(ha"
                                                : std::string_view(&c, 1);
    out += escape;
  }
  return out;
}

// Breaks a sentence into lines that are short enough for mandoc's style check.
std::string sentence(std::string_view text) {
  constexpr std::size_t kLongest = 78;
  std::string out;
  while (!text.empty()) {
    std::size_t end = text.size();
    while (escaped(text.substr(0, end)).size() > kLongest && text.rfind(' ', end - 1) != std::string_view::npos) {
      end = text.rfind(' ', end - 1);
    }
    out += escaped(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    out += text.empty() && !out.ends_with('.') ? ".\n" : "\n";
  }
  return out;
}

std::string bold(std::string_view text) { return "\\fB" + escaped(text) + "\\fR"; }
std::string italic(std::string_view text) { return "\\fI" + escaped(text) + "\\fR"; }

std::string roff_term_of(const cli::Argument& argument) {
  if (!is_option(argument)) return italic(value_of(argument));
  std::string term;
  for (const std::string& name : spellings(argument)) term += (term.empty() ? "" : ", ") + bold(name);
  return takes_value(argument) ? term + " " + italic(value_of(argument)) : term;
}

std::string commands() {
  std::string text;
  for (const cli::Command& command : all_commands()) {
    const std::string arguments = synopsis(command);
    text += ".SS \"memtoll " + escaped(command.name + (arguments.empty() ? "" : " ") + arguments) + "\"\n";
    text += sentence(command.summary);
    for (const cli::Argument& argument : command.arguments) {
      text += ".TP\n" + roff_term_of(argument) + "\n" + sentence(argument.help);
    }
  }
  return text;
}

std::string rules() {
  std::string text;
  for (const Rule& rule : all_rules()) text += ".TP\n" + bold(rule.id) + "\n" + sentence(rule.summary);
  return text;
}

void fill(std::string& page, std::string_view slot, const std::string& text) {
  page.replace(page.find(slot), slot.size(), text);
}

}  // namespace

std::string manual() {
  std::string page(embedded::manual_frame[0].second);
  fill(page, "@COMMANDS@\n", commands());
  fill(page, "@RULES@\n", rules());
  return page;
}

}  // namespace memtoll::usage
