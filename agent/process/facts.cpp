#include "process/facts.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "memtoll/facts.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/machine.hpp"
#include "process/clock.hpp"

namespace memtoll::agent {
namespace {

constexpr std::size_t kMaxCommandBytes = 4096;

std::string command_line() {
  std::string command = machine::read_text("/proc/self/cmdline", kMaxCommandBytes);
  while (command.ends_with('\0')) command.pop_back();
  std::ranges::replace(command, '\0', ' ');
  return command;
}

}  // namespace

// The 22nd field of /proc/self/stat is the start time, in clock ticks since boot. The second field is the program's
// name and may contain spaces, so counting starts after it.
std::optional<Ns> process_age() {
  const std::string stat = machine::read_text("/proc/self/stat");
  std::size_t place = stat.rfind(')');
  for (int field = 2; field < 22 && place != std::string::npos; ++field) place = stat.find(' ', place + 1);
  if (place == std::string::npos) return std::nullopt;
  const auto ticks = machine::leading_number(std::string_view(stat).substr(place + 1));
  if (!ticks || *ticks == 0) return std::nullopt;
  const Ns age = read_clock(CLOCK_BOOTTIME) - *ticks * (kSecond / sysconf(_SC_CLK_TCK));
  return age >= 0 ? std::optional(age) : std::nullopt;
}

void note_process_facts(Metadata& metadata, Ns origin) {
  metadata.fact(fact::agent_version, MEMTOLL_VERSION);
  metadata.fact(fact::pid, getpid());
  metadata.fact(fact::parent_pid, getppid());
  if (const auto age = process_age()) metadata.fact(fact::process_start_ns, std::min<Ns>(now() - *age - origin, 0));
  if (const auto rank = machine::rank()) metadata.fact(fact::rank, *rank);
  if (const char* text = std::getenv(launcher::kTaskVariable)) {
    if (const auto task = machine::leading_number(text)) metadata.fact(launcher::kTaskFact, *task);
  }
  if (std::string command = command_line(); !command.empty()) metadata.fact(fact::command, std::move(command));
  std::array<char, PATH_MAX> path{};
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) > 0) metadata.fact(fact::executable, path.data());
  for (machine::Fact& found : machine::host_facts()) metadata.fact(found.key, std::move(found.value));
}

void note_progress(Metadata& metadata, Ns origin) {
  metadata.fact(fact::last_seen_ns, now() - origin);
  rusage usage{};
  if (getrusage(RUSAGE_SELF, &usage) != 0 || usage.ru_minflt == 0) return;  // Some sandboxes do not count faults.
  metadata.fact(fact::minor_faults, usage.ru_minflt);
  metadata.fact(fact::major_faults, usage.ru_majflt);
}

}  // namespace memtoll::agent
