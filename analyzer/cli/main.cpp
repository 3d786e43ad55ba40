#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "analyzer/cli/command.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/usage/mistakes.hpp"
#include "analyzer/cli/usage/usage.hpp"

namespace memtoll::cli {
namespace {

constexpr int kCannotProceed = 2;

CLI::Option* declare(CLI::App& app, const Argument& argument, bool* target) {
  return app.add_flag(argument.names, *target, argument.help);
}

template <class Value>
CLI::Option* declare(CLI::App& app, const Argument& argument, Value* target) {
  CLI::Option* option = app.add_option(argument.names, *target, argument.help)->type_name(argument.value_name);
  option->transform([](std::string word) { return word.ends_with('\0') ? word.erase(word.size() - 1) : word; });
  if (option->nonpositional()) option->allow_extra_args(false);  // Otherwise a list would swallow the paths after it.
  return option;
}

void declare(CLI::App& program, const Command& command) {
  CLI::App& app = *program.add_subcommand(command.name, command.summary);
  app.formatter_fn([&command](auto&&...) { return usage::command_help(command, STDOUT_FILENO); });
  app.positionals_at_end(command.takes_command_line);
  for (const Argument& argument : command.arguments) {
    CLI::Option* option = std::visit([&](auto* target) { return declare(app, argument, target); }, argument.target);
    option->required(argument.required);
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
  }
}

// The words in reverse, as CLI11 takes them. It would split "[1,2]" into two values, so such a word gets a NUL at its
// end, which declare() takes off again.
std::vector<std::string> words_for_cli11(int argc, char** argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string& word = words.emplace_back(argv[index]);
    if (word.starts_with('[') && word.ends_with(']')) word += '\0';
  }
  return words;
}

int refuse(const std::string& message) {
  say(message);
  return kCannotProceed;
}

const Command* chosen(const CLI::App& program, const std::vector<Command>& commands) {
  const auto found =
      std::ranges::find_if(commands, [&](const Command& one) { return program.got_subcommand(one.name); });
  return found == commands.end() ? nullptr : &*found;
}

// A mistyped option often causes another error too, so the words that were left over are named first.
std::string describe(const CLI::ParseError& error, const CLI::App& program, const Command* command) {
  const bool before_command = program.remaining_size(false) > 0;
  std::vector<std::string> left_over = program.remaining(/*recurse=*/!before_command);
  std::erase(left_over, "--");
  for (std::string& word : left_over) std::erase(word, '\0');
  if (left_over.empty()) return std::string(error.what()) + ". See --help.";
  return usage::unexpected_arguments(before_command ? nullptr : command, left_over);
}

int dispatch(int argc, char** argv) {
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "__complete") {
    std::fputs(usage::complete(std::span(words).subspan(1)).c_str(), stdout);
    return 0;
  }
  const std::vector<Command> commands = usage::all_commands();
  const std::span rest = std::span(words).subspan(!words.empty() && words.front() == "--" ? 1 : 0);
  if (!rest.empty() && !rest.front().starts_with('-') &&
      std::ranges::count(commands, rest.front(), &Command::name) == 0) {
    return refuse(usage::unknown_command(rest));
  }
  CLI::App program(std::string(usage::kPurpose), "memtoll");
  program.formatter_fn([](auto&&...) { return usage::program_help(STDOUT_FILENO); });
  program.set_version_flag("--version", "memtoll " MEMTOLL_VERSION);
  program.require_subcommand(0, 1);
  for (const Command& command : commands) declare(program, command);
  try {
    program.parse(words_for_cli11(argc, argv));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    return refuse(describe(error, program, chosen(program, commands)));
  }
  if (const Command* command = chosen(program, commands)) {
    const CLI::Option* format = program.get_subcommand(command->name)->get_option_no_throw("--format");
    if (format != nullptr && format->empty()) take_format_from_extension(*command);
    return command->run();
  }
  std::fputs(usage::program_help(STDERR_FILENO).c_str(), stderr);
  return kCannotProceed;
}

}  // namespace
}  // namespace memtoll::cli

int main(int argc, char** argv) {
  try {
    return memtoll::cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    return memtoll::cli::refuse(error.what());
  }
}
