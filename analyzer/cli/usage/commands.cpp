#include <algorithm>

#include "analyzer/cli/usage/usage.hpp"

namespace memtoll::usage {

std::vector<cli::Command> all_commands() {
  std::vector<cli::Command> commands;
  for (const auto make : cli::Registered::all()) commands.push_back(make());
  std::ranges::sort(commands, {}, &cli::Command::name);
  return commands;
}

bool is_option(const cli::Argument& argument) { return argument.names.starts_with('-'); }
bool takes_value(const cli::Argument& argument) { return !std::holds_alternative<bool*>(argument.target); }
bool takes_many(const cli::Argument& argument) {
  return std::holds_alternative<std::vector<std::string>*>(argument.target);
}

std::vector<std::string> spellings(const cli::Argument& argument) {
  std::vector<std::string> names(1);
  for (const char c : argument.names) c == ',' ? void(names.emplace_back()) : names.back().push_back(c);
  return names;
}

std::string value_of(const cli::Argument& argument) {
  if (!takes_value(argument)) return {};
  std::string choices;
  for (const std::string& choice : argument.choices) choices += (choices.empty() ? "" : "|") + choice;
  if (!choices.empty()) return choices;
  if (!is_option(argument)) return argument.names;
  return argument.value_name.empty() ? "VALUE" : argument.value_name;
}

std::string synopsis(const cli::Command& command) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : " ") + part; };
  if (std::ranges::any_of(command.arguments, is_option)) add("[OPTIONS]");
  for (const cli::Argument& argument : command.arguments) {
    if (is_option(argument) && argument.required) add(spellings(argument).front() + " " + value_of(argument));
  }
  if (command.takes_command_line) add("--");
  for (const cli::Argument& argument : command.arguments) {
    if (is_option(argument)) continue;
    const std::string value = value_of(argument) + (takes_many(argument) ? "..." : "");
    add(argument.required || takes_many(argument) ? value : "[" + value + "]");
  }
  return text;
}

}  // namespace memtoll::usage
