#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/base/terminal.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/output.hpp"
#include "reports/common/examples.hpp"
#include "reports/common/explanation.hpp"
#include "reports/rule.hpp"

namespace memtoll::cli::explain_command {
namespace {

std::string list_of_rules(std::size_t width) {
  std::string text;
  for (const Rule& rule : all_rules()) text += wrapped(fmt::format("{:<22}", rule.id), rule.summary, width);
  return text;
}

std::vector<std::string> libraries() {
  std::vector<std::string> names;
  for (const Example& example : all_examples()) {
    if (example.library == "bindings") continue;  // The Python libraries fall back on these.
    if (example.library == kSwitches) continue;
    if (std::ranges::count(names, example.library) == 0) names.push_back(example.library);
  }
  return names;
}

int run(const std::string& id, const std::string& library) {
  Output output("");
  const std::size_t width = terminal_width(output.descriptor());
  const std::string text = id.empty() ? list_of_rules(width) : rewrapped(explanation_for(id, library), width);
  if (text.empty() && std::ranges::count(all_rules(), id, &Rule::id) > 0)
    throw UserError(fmt::format("the rule {0} has no explanation. It belongs in reports/rules/{0}.md.", id));
  if (text.empty()) throw UserError(fmt::format("there is no rule \"{}\". `memtoll explain` lists the rules.", id));
  output.write(text);
  output.close();
  return 0;
}

Command make() {
  const auto id = std::make_shared<std::string>();
  const auto library = std::make_shared<std::string>();
  return {.name = "explain",
          .summary = "Teach one rule, or list them all",
          .arguments = {{.names = "RULE", .target = id.get(), .help = "Such as pageable-copy"},
                        {.names = "--library",
                         .target = library.get(),
                         .help = "Show the examples for this library, where it has them",
                         .value_name = "NAME",
                         .choices = libraries()}},
          .run = [id, library] { return run(*id, *library); }};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::explain_command
