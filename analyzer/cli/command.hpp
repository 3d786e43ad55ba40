// A command describes its arguments as data, so that only main.cpp needs the parser.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace memtoll::cli {

struct Argument {
  std::string names;  // "-o,--output" for an option, or "PATH" for a positional argument.
  std::variant<bool*, std::string*, std::optional<std::int64_t>*, std::vector<std::string>*> target;
  std::string help;
  std::string value_name;
  std::vector<std::string> choices;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Argument> arguments;  // Their targets live inside `run`.
  std::function<int()> run;         // Returns the exit status, or throws UserError.
  bool takes_command_line = false;  // All words from the first positional argument on belong to that argument.
};

// Lets a command's file add it to the program: `const Registered registered{make_command};`.
struct Registered {
  explicit Registered(Command (*make)()) { all().push_back(make); }
  static std::vector<Command (*)()>& all() {
    static std::vector<Command (*)()> makers;
    return makers;
  }
};

// Prints one line to standard error, after the program's name.
void say(const std::string& message);

// Puts a word in single quotes, unless it holds only letters, digits and `safe_punctuation`.
std::string shell_quoted(const std::string& word, std::string_view safe_punctuation);

}  // namespace memtoll::cli
