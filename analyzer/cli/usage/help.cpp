#include <algorithm>
#include <utility>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/cli/usage/usage.hpp"

namespace memtoll::usage {
namespace {

using Entries = std::vector<std::pair<std::string, std::string>>;

// A line can break only at a space, which a list of choices lacks.
std::string with_breaks(std::string_view term) {
  std::string text;
  for (const char letter : term) text += letter == '|' ? std::string(" | ") : std::string(1, letter);
  return text;
}

// A term that would leave its text too little room gets a line of its own.
void list(TextLayout& layout, const TextStyle& style, std::string_view title, const Entries& entries) {
  constexpr std::size_t kIndent = 2, kGap = 2;
  if (entries.empty()) return;
  std::size_t column = 3 * kIndent;
  for (const auto& [term, text] : entries) {
    const std::size_t needed = kIndent + term.size() + kGap;
    if (needed <= style.width / 3) column = std::max(column, needed);
  }
  layout.blank_line();
  layout.heading("", title);
  for (const auto& [term, text] : entries) {
    std::string lead = std::string(kIndent, ' ') + term;
    if (lead.size() + kGap > column || text.empty()) {
      layout.paragraph(std::string(kIndent, ' '), lead.size() > style.width ? with_breaks(term) : term);
      lead.clear();
    }
    lead.resize(column, ' ');
    layout.paragraph(lead, text);
  }
}

std::string term_of(const cli::Argument& argument) {
  if (!is_option(argument)) return value_of(argument);
  std::string term;
  for (const std::string& name : spellings(argument)) term += (term.empty() ? "" : ", ") + name;
  return takes_value(argument) ? term + " " + value_of(argument) : term;
}

}  // namespace

std::string program_help(int descriptor) {
  const TextStyle style = style_for(descriptor);
  TextLayout layout(style);
  layout.paragraph("", kPurpose);
  layout.blank_line();
  layout.paragraph("Usage: ", "memtoll COMMAND [OPTIONS] [ARGUMENTS]");
  Entries commands;
  for (const cli::Command& command : all_commands()) commands.emplace_back(command.name, command.summary);
  list(layout, style, "Commands:", commands);
  list(layout, style,
       "Options:", {{"-h, --help", "Print this help, or a command's"}, {"--version", "Print the version"}});
  return layout.take();
}

std::string command_help(const cli::Command& command, int descriptor) {
  const TextStyle style = style_for(descriptor);
  TextLayout layout(style);
  layout.paragraph("", command.summary + ".");
  layout.blank_line();
  layout.paragraph("Usage: ", "memtoll " + command.name + " " + synopsis(command));
  Entries positionals, options;
  for (const cli::Argument& argument : command.arguments) {
    (is_option(argument) ? options : positionals).emplace_back(term_of(argument), argument.help);
  }
  options.emplace_back("-h, --help", "Print this help");
  list(layout, style, "Arguments:", positionals);
  list(layout, style, "Options:", options);
  return layout.take();
}

}  // namespace memtoll::usage
