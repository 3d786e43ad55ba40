#include "analyzer/record/run/process_table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestList = std::size_t{1} << 22;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    parts.emplace_back(part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return parts;
}

// The file reads "pid (name) state parent ...", and the name may hold anything.
std::optional<Process> read_if_alive(pid_t pid) {
  constexpr std::size_t kState = 0, kParent = 1, kStarted = 19;
  Process process{.pid = pid};
  const std::string status = machine::read_text(process.path("stat"));
  const std::size_t open = status.find('('), close = status.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(std::string_view(status).substr(close + 2), ' ');
  if (fields.size() <= kStarted || fields[kState] == "Z") return std::nullopt;
  process.name = status.substr(open + 1, close - open - 1);
  process.parent = static_cast<pid_t>(machine::leading_number(fields[kParent]).value_or(0));
  process.started = machine::leading_number(fields[kStarted]).value_or(0);
  return process;
}

}  // namespace

std::string Process::path(std::string_view file) const {
  return "/proc/" + std::to_string(pid) + "/" + std::string(file);
}

std::vector<std::string> Process::arguments() const { return split(machine::read_text(path("cmdline")), '\0'); }

std::optional<std::vector<std::string>> Process::environment() const {
  const int descriptor = open(path("environ").c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  close(descriptor);
  return split(machine::read_text(path("environ"), kLongestList), '\0');
}

std::vector<Process> descendants(const std::vector<Process>& excluded) {
  std::error_code error;
  std::multimap<pid_t, Process> by_parent;
  for (fs::directory_iterator entry("/proc", error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::optional<std::int64_t> pid = machine::leading_number(entry->path().filename().string());
    const std::optional<Process> process = pid ? read_if_alive(static_cast<pid_t>(*pid)) : std::nullopt;
    const auto same = [&](const Process& other) { return other.pid == *pid && other.started == process->started; };
    if (process && std::ranges::none_of(excluded, same)) by_parent.emplace(process->parent, *process);
  }
  std::vector<Process> found;
  const auto add_children = [&](pid_t parent) {
    while (auto child = by_parent.extract(parent)) found.push_back(std::move(child.mapped()));
  };
  // /proc may belong to an outer PID namespace, where getpid() means another process.
  add_children(
      static_cast<pid_t>(machine::leading_number(fs::read_symlink("/proc/self", error).string()).value_or(-1)));
  for (std::size_t done = 0; done < found.size();) add_children(found[done++].pid);
  return found;
}

}  // namespace memtoll::record
