#include <algorithm>
#include <utility>

#include "analyzer/cli/usage/usage.hpp"
#include "analyzer/pipeline/stats/stats.hpp"
#include "embedded/completion_scripts.hpp"
#include "reports/rule.hpp"
#include "reports/settings/settings.hpp"

namespace memtoll::usage {
namespace {

using cli::Argument;
using cli::Command;
using Candidates = std::vector<std::pair<std::string, std::string>>;

std::string answer(std::string_view kind, std::string_view kept = {}) {
  return std::string(kind) + "\n" + std::string(kept) + "\n";
}

// Offers the candidates that start with `word`, apart from its first `kept` characters.
std::string offer(const Candidates& candidates, std::string_view word, std::size_t kept = 0) {
  std::string text = answer("words", word.substr(0, kept));
  for (const auto& [candidate, description] : candidates) {
    if (candidate.starts_with(word.substr(kept))) text.append(candidate).append("\t").append(description).append("\n");
  }
  return text;
}

// The value's name, such as DIR or RULE, decides what is offered.
std::string complete_value(const Command& command, const Argument& argument, std::string_view word, std::size_t kept) {
  const std::string name = is_option(argument) ? argument.value_name : argument.names;
  Candidates candidates;
  for (const std::string& choice : argument.choices) candidates.emplace_back(choice, "");
  if (name.starts_with("RULE")) {
    for (const Rule& rule : all_rules()) candidates.emplace_back(rule.id, rule.summary);
  }
  if (name == "NAME=VALUE") {
    for (const Setting& setting : all_settings())
      candidates.emplace_back(std::string(setting.variable) + '=' + std::string(setting.value), setting.name);
  }
  if (command.name == "stats" && argument.names.ends_with("--report")) {
    for (const tables::Spec& spec : tables::all_specs()) candidates.emplace_back(spec.name, spec.summary);
  }
  if (command.name == "help") {
    for (const Command& other : all_commands()) candidates.emplace_back(other.name, other.summary);
  }
  if (candidates.empty()) {
    if (name == "DIR") return answer("folders", word.substr(0, kept));
    if (name == "FILE" || name == "PATH" || !is_option(argument)) return answer("files", word.substr(0, kept));
  }
  const bool is_list = name.find(',') != std::string::npos;
  return offer(candidates, word, is_list ? std::max(kept, word.rfind(',') + 1) : kept);
}

const Argument* find_option(const Command& command, std::string_view name) {
  for (const Argument& argument : command.arguments) {
    if (is_option(argument) && std::ranges::count(spellings(argument), name) > 0) return &argument;
  }
  return nullptr;
}

const Argument* find_positional(const Command& command, std::size_t index) {
  for (const Argument& argument : command.arguments) {
    if (!is_option(argument) && (takes_many(argument) || index-- == 0)) return &argument;
  }
  return nullptr;
}

std::string complete_option(const Command& command, std::string_view word) {
  if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
    const Argument* option = find_option(command, word.substr(0, equals));
    return option != nullptr ? complete_value(command, *option, word, equals + 1) : offer({}, word);
  }
  Candidates candidates{{"--help", "Print help"}};
  for (const Argument& argument : command.arguments) {
    if (!is_option(argument)) continue;
    for (const std::string& name : spellings(argument)) candidates.emplace_back(name, argument.help);
  }
  return offer(candidates, word);
}

std::string complete_arguments(const Command& command, std::span<const std::string> words) {
  const Argument* awaited = nullptr;  // The option whose value comes next.
  std::size_t positionals = 0;
  bool options_ended = false;
  for (std::size_t at = 1;; ++at) {
    const std::string& word = words[at];
    const bool last = at + 1 == words.size();
    if (awaited != nullptr) {
      if (last) return complete_value(command, *awaited, word, 0);
      awaited = nullptr;
    } else if (word.starts_with('-') && !options_ended) {
      if (last) return complete_option(command, word);
      options_ended = word == "--";
      const Argument* option = find_option(command, word);
      if (option != nullptr && takes_value(*option)) awaited = option;
    } else if (command.takes_command_line) {
      return answer("command " + std::to_string(at + 1));
    } else if (last) {
      const Argument* positional = find_positional(command, positionals);
      return positional != nullptr ? complete_value(command, *positional, word, 0) : complete_option(command, word);
    } else {
      ++positionals;
    }
  }
}

}  // namespace

std::vector<std::string> shells() {
  std::vector<std::string> names;
  for (const auto& [name, script] : embedded::completion_scripts) names.emplace_back(name);
  return names;
}

std::string_view completion_script(std::string_view shell) {
  for (const auto& [name, script] : embedded::completion_scripts) {
    if (name == shell) return script;
  }
  return {};
}

std::string complete(std::span<const std::string> words) {
  const std::vector<Command> commands = all_commands();
  if (words.size() > 1) {
    const auto command = std::ranges::find(commands, words.front(), &Command::name);
    return command == commands.end() ? answer("words") : complete_arguments(*command, words);
  }
  const std::string word = words.empty() ? "" : words.front();
  if (word.starts_with('-')) return offer({{"--help", "Print help"}, {"--version", "Print the version"}}, word);
  Candidates candidates;
  for (const Command& command : commands) candidates.emplace_back(command.name, command.summary);
  return offer(candidates, word);
}

}  // namespace memtoll::usage
