// Help, the manual page and shell completion, all derived from the registered commands.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/cli/command.hpp"

namespace memtoll::usage {

inline constexpr std::string_view kPurpose = "Finds the memory copies and page faults that make a CUDA program wait.";

// In the order of their names.
std::vector<cli::Command> all_commands();

bool is_option(const cli::Argument& argument);
bool takes_value(const cli::Argument& argument);
bool takes_many(const cli::Argument& argument);
std::vector<std::string> spellings(const cli::Argument& argument);  // "-o" and "--output"
std::string value_of(const cli::Argument& argument);                // "FILE", "text|json", or nothing for a flag.
std::string synopsis(const cli::Command& command);                  // "[OPTIONS] PATH..."

// The text of --help, wrapped for the terminal behind `descriptor`.
std::string program_help(int descriptor);
std::string command_help(const cli::Command& command, int descriptor);

// The manual page, in roff.
std::string manual();

// The script that makes a shell ask `memtoll __complete`.
std::vector<std::string> shells();
std::string_view completion_script(std::string_view shell);

// Answers a completion script. `words` follow the program's name, and the last is the one being typed. The lines are:
//   1. "words", "files", "folders", or "command N" where another program's command line starts at the Nth word;
//   2. the start of the last word that stays as it is, such as "--format=";
//   3. for "words", one line for each candidate: what may follow that start, a tab, and a description.
std::string complete(std::span<const std::string> words);

}  // namespace memtoll::usage
