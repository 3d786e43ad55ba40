#include "reports/common/examples.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>

#include "embedded/advice_examples.hpp"

namespace memtoll {
namespace {

constexpr std::string_view kPythonLibraries[] = {"pytorch", "cupy", "jax", "numba"};

// Each take_ function removes what it reads from the front of `text`.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

// The text of the next line, if that is a comment at the margin.
std::optional<std::string_view> next_comment(std::string_view text) {
  if (!text.starts_with("# ") && !text.starts_with("// ")) return std::nullopt;
  const std::string_view line = take_line(text);
  return line.substr(line.find(' ') + 1);
}

// Comments of the form "Key: value". An indented one continues the value before it.
std::map<std::string_view, std::string> take_fields(std::string_view& text) {
  std::map<std::string_view, std::string> fields;
  std::string_view key;
  while (const auto comment = next_comment(text)) {
    take_line(text);
    if (comment->starts_with("  ")) {
      fields[key] += comment->substr(1);
    } else if (const std::size_t colon = comment->find(": "); colon != std::string_view::npos) {
      key = comment->substr(0, colon);
      fields[key] = comment->substr(colon + 2);
    }
  }
  return fields;
}

// The lines that are indented by more than `outer`. The line that ends them is dropped.
std::vector<std::string> take_block(std::string_view& text, std::size_t outer) {
  const std::size_t margin = text.find_first_not_of(' ');
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line.find_first_not_of(' ') <= outer) break;
    lines.emplace_back(line.substr(std::min(margin, line.size())));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

// The two branches of the first `if` that mentions "slow".
void take_versions(std::string_view& text, Example& example) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    if (!line.substr(indent).starts_with("if ") || line.find("slow") == std::string_view::npos) continue;
    example.slow = take_block(text, indent);
    example.fixed = take_block(text, indent);
    return;
  }
}

std::vector<std::string> words_in(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

// "Frame" and "Line" hold a file and its functions, and "Range" a range and a kernel.
Stall stall_in(std::map<std::string_view, std::string>& fields) {
  Stall stall{.innermost = fields.contains("Line"),
              .copies = words_in(fields["Copies"]),
              .removes = words_in(fields["Removes"]),
              .operation = fields["Operation"]};
  stall.functions = words_in(fields[stall.innermost ? "Line" : "Frame"]);
  if (!stall.functions.empty()) {
    stall.file = stall.functions.front();
    stall.functions.erase(stall.functions.begin());
  }
  std::istringstream(fields["Range"]) >> stall.range >> stall.kernel;
  return stall;
}

std::vector<Example> read_examples() {
  std::vector<Example> examples;
  for (const auto& [path, contents] : embedded::advice_examples) {
    for (std::size_t at = contents.find(" Example: "); at != std::string_view::npos;
         at = contents.find(" Example: ", at + 1)) {
      std::string_view text = contents.substr(contents.rfind('\n', at) + 1);
      auto fields = take_fields(text);
      examples.push_back({.library = std::string(path.substr(0, path.find('/'))),
                          .name = fields["Example"],
                          .fix = fields["Fix"],
                          .trap = fields["Trap"],
                          .needs = fields["Needs"],
                          .checked = fields["Checked"],
                          .stall = stall_in(fields)});
      take_versions(text, examples.back());
    }
  }
  return examples;
}

const Example* find_own(std::string_view library, std::string_view name) {
  for (const Example& example : all_examples()) {
    if (example.library == library && example.name == name) return &example;
  }
  return nullptr;
}

}  // namespace

std::span<const Example> all_examples() {
  static const std::vector<Example> all = read_examples();
  return all;
}

const Example* find_example(std::string_view library, std::string_view name) {
  const Example* own = find_own(library, name);
  return own == nullptr && std::ranges::count(kPythonLibraries, library) > 0 ? find_own("bindings", name) : own;
}

}  // namespace memtoll
