// The commands that describe the program itself.
#include "analyzer/cli/usage/usage.hpp"

#include <unistd.h>

#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/usage/mistakes.hpp"

namespace memtoll::cli::usage_command {
namespace {

int print_text(std::string_view text) {
  Output output("");
  output.write(text);
  output.close();
  return 0;
}

Command make_completion() {
  const auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Print the script that lets a shell complete memtoll's arguments",
          .arguments = {{.names = "SHELL",
                         .target = shell.get(),
                         .help = "To use it at once: source <(memtoll completion bash)",
                         .choices = usage::shells(),
                         .required = true}},
          .run = [shell] { return print_text(usage::completion_script(*shell)); }};
}

std::string help_on(const std::string& name) {
  if (name.empty()) return usage::program_help(STDOUT_FILENO);
  for (const Command& command : usage::all_commands()) {
    if (command.name == name) return usage::command_help(command, STDOUT_FILENO);
  }
  throw UserError(usage::unknown_help_topic(name));
}

Command make_help() {
  const auto name = std::make_shared<std::string>();
  return {.name = "help",
          .summary = "List the commands, or describe one",
          .arguments = {{.names = "COMMAND", .target = name.get(), .help = "Such as report"}},
          .run = [name] { return print_text(help_on(*name)); }};
}

Command make_manual() {
  return {.name = "manual", .summary = "Print the manual page, for `man -l -`", .run = [] {
            return print_text(usage::manual());
          }};
}

const Registered completion{make_completion};
const Registered help{make_help};
const Registered manual{make_manual};

}  // namespace
}  // namespace memtoll::cli::usage_command
