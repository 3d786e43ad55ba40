// Messages for a command line that memtoll does not understand. Each says what was probably meant.
#pragma once
#include <span>
#include <string>

#include "analyzer/cli/command.hpp"

namespace memtoll::usage {

// `words` follow the program's name, and the first of them is no command.
std::string unknown_command(std::span<const std::string> words);

// For `memtoll help NAME`, where the name is no command.
std::string unknown_help_topic(const std::string& name);

// `words` are those that the parser had no use for, in their order. `command` is null if none was given.
std::string unexpected_arguments(const cli::Command* command, std::span<const std::string> words);

}  // namespace memtoll::usage
