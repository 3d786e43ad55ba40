#include <unistd.h>

#include <cstdio>
#include <sstream>

#include "fake.hpp"

namespace fake {

void fail(const std::string& why) {
  std::fprintf(stderr, "fake CUDA: %s\n", why.c_str());
  _exit(99);
}

Command::Command(const std::string& line) {
  const std::size_t colon = line.find(" : ");
  if (colon != std::string::npos) body = line.substr(colon + 3);
  std::istringstream words(line.substr(0, colon));
  words >> verb;
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    (equals == std::string::npos ? subject : options[word.substr(0, equals)]) = word.substr(equals + 1);
  }
}

std::string Command::text(const std::string& key, const std::string& otherwise) const {
  const auto found = options.find(key);
  return found != options.end() ? found->second : otherwise;
}

std::uint64_t Command::number(const std::string& key, std::uint64_t otherwise) const {
  return options.contains(key) ? std::stoull(text(key), nullptr, 0) : otherwise;
}

// Runs commands separated by " ; ". A command with a body (after " : ") takes the rest of the line.
void run(const std::string& commands) {
  const std::size_t next = commands.find(" ; ");
  const bool more = next < commands.find(" : ");
  const Command command(more ? commands.substr(0, next) : commands);
  if (const auto gpu_verb = gpu_verbs().find(command.verb); gpu_verb != gpu_verbs().end()) {
    start_driver();
    gpu_verb->second(command);
  } else if (const auto verb = process_verbs().find(command.verb); verb != process_verbs().end()) {
    verb->second(command);
  } else if (const auto control = control_verbs().find(command.verb); control != control_verbs().end()) {
    control->second(command);
  } else if (const auto host = host_verbs().find(command.verb); host != host_verbs().end()) {
    host->second(command);
  } else if (!command.verb.empty()) {
    fail("no command " + command.verb);
  }
  if (more) run(commands.substr(next + 3));
}

}  // namespace fake

void fake_cuda_run(const char* commands) { fake::run(commands); }
