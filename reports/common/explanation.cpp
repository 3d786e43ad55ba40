#include "reports/common/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "embedded/explanations.hpp"
#include "reports/common/examples.hpp"

namespace memtoll {
namespace {

// A link is a whole line: "Example: [NAME](../../examples/advice/LIBRARY/FILE)".
constexpr std::string_view kLink = "Example: [";
constexpr std::string_view kFolder = "examples/advice/";

std::string_view between(std::string_view text, std::string_view before, char after) {
  text.remove_prefix(text.find(before) + before.size());
  return text.substr(0, text.find(after));
}

std::string indented(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line.empty() ? "\n" : "    " + line + "\n";
  return text;
}

std::string shown(const Example& example) {
  std::string text =
      fmt::format("Slow ({}):\n\n{}\nFixed:\n\n{}", example.library, indented(example.slow), indented(example.fixed));
  if (!example.needs.empty()) text += fmt::format("\nThis has not run on hardware: it needs {}.\n", example.needs);
  return text;
}

std::string with_examples(std::string_view page, std::string_view library) {
  if (page.find(kLink) == std::string_view::npos) return std::string(page);
  std::string text;
  for (std::size_t at = page.find(kLink); at != std::string_view::npos; at = page.find(kLink)) {
    text += page.substr(0, at);
    page.remove_prefix(at);
    const std::string_view name = between(page, kLink, ']');
    const Example* example = find_example(library, name);
    if (example == nullptr) example = find_example(between(page, kFolder, '/'), name);
    if (example != nullptr) text += shown(*example);
    page.remove_prefix(std::min(page.find('\n'), page.size() - 1) + 1);
  }
  return text + std::string(page) +
         "\nIn the examples, \"use\" stands for your kernels that read an array, and \"compute\" for those that write\n"
         "one. \"fill\" and \"read\" stand for your host code. The option --library picks another library's "
         "examples.\n";
}

}  // namespace

std::string explanation_for(std::string_view rule, std::string_view library) {
  for (const auto& [name, page] : embedded::explanations) {
    if (name == rule) return with_examples(page, library);
  }
  return {};
}

}  // namespace memtoll
