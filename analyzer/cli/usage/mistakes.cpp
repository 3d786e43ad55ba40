#include "analyzer/cli/usage/mistakes.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "analyzer/cli/usage/usage.hpp"

namespace memtoll::usage {
namespace {

// Counts letters that are added, dropped, changed, or swapped with their neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t changed = from[i - 1] == to[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + changed});
      const bool swapped = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (swapped) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[from.size()][to.size()];
}

// In lower case, and without the dashes at its start.
std::string bare(std::string name) {
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

// A sentence that offers the names that `typed` is closest to, or is the start of. Empty if there is none.
std::string did_you_mean(const std::string& typed, const std::vector<std::string>& names, std::string_view prefix) {
  constexpr std::size_t kLettersPerMistake = 3, kLongest = 64;
  const std::string word = bare(typed.substr(0, kLongest));
  std::size_t least = word.size() / kLettersPerMistake;
  std::string closest;
  for (const std::string& name : names) {
    std::size_t distance = edit_distance(word, bare(name));
    if (bare(name).starts_with(word)) distance = std::min<std::size_t>(distance, 1);
    if (distance > least) continue;
    if (distance < least) closest.clear();
    least = distance;
    closest += fmt::format("{}`{}{}`", closest.empty() ? "" : " or ", prefix, name);
  }
  return closest.empty() ? "" : fmt::format(" Did you mean {}?", closest);
}

// Ready to paste into a shell.
std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + cli::shell_quoted(word, "/._-+,:@=%");
  return line;
}

bool is_executable(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

bool is_on_the_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_executable(std::filesystem::path(folder) / name)) return true;
  }
  return false;
}

// What to type if the words name a program, a script or a capture.
std::string missing_command(std::span<const std::string> words) {
  const std::string& first = words.front();
  std::string start;
  if (first.ends_with(".py") && !is_executable(first)) {
    start = "python ";
  } else if (first.find('/') == std::string::npos && is_executable(first) && !is_on_the_path(first)) {
    start = "./";
  } else if (std::error_code ignored;
             std::filesystem::exists(first, ignored) && !is_executable(first) && !is_on_the_path(first)) {
    return fmt::format(" To report on a capture, use `memtoll report {}`.", shell_line(words));
  }
  return fmt::format(" To record a program, use `memtoll run -- {}{}`.", start, shell_line(words));
}

std::vector<std::string> command_names() {
  std::vector<std::string> names{"--version"};
  for (const cli::Command& command : all_commands()) names.push_back(command.name);
  return names;
}

}  // namespace

std::string unknown_command(std::span<const std::string> words) {
  const std::string& first = words.front();
  constexpr std::pair<std::string_view, const char*> kSynonyms[] = {
      {"compare", "diff"}, {"analyze", "report"}, {"analyse", "report"}, {"profile", "run"}, {"record", "run"}};
  const auto* synonym = std::ranges::find(kSynonyms, first, [](const auto& pair) { return pair.first; });
  std::string advice =
      did_you_mean(synonym == std::end(kSynonyms) ? first : synonym->second, command_names(), "memtoll ");
  // A program can have nearly a command's name, as srun and stat do.
  if (advice.empty() || is_on_the_path(first)) advice += missing_command(words);
  return fmt::format("there is no command '{}'.{} `memtoll help` lists the commands.", first, advice);
}

std::string unknown_help_topic(const std::string& name) {
  return fmt::format("there is no command '{}'.{} `memtoll help` lists the commands, and `memtoll explain` the rules.",
                     name, did_you_mean(name, command_names(), "memtoll help "));
}

std::string unexpected_arguments(const cli::Command* command, std::span<const std::string> words) {
  const auto option =
      std::ranges::find_if(words, [](const std::string& word) { return !bare(word).empty() && word[0] == '-'; });
  const std::string help = command == nullptr ? "memtoll help" : "memtoll help " + command->name;
  if (option == words.end()) return fmt::format("too many arguments: {}. See `{}`.", shell_line(words), help);
  const std::string typed = option->substr(0, option->find('='));
  if (command == nullptr) {
    return fmt::format("{} is no option of memtoll itself, and a command's options follow the command.{} See `{}`.",
                       typed, did_you_mean(typed, command_names(), "memtoll "), help);
  }
  std::vector<std::string> names{"--help"};
  for (const cli::Argument& argument : command->arguments) {
    if (is_option(argument)) names.push_back(spellings(argument).back());
  }
  return fmt::format("{} has no option {}.{} See `{}`.", command->name, typed, did_you_mean(typed, names, ""), help);
}

}  // namespace memtoll::usage
