#include "analyzer/record/run/process_watcher.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>
#include <thread>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/record/run/environment.hpp"
#include "memtoll/machine.hpp"
#include "memtoll/reasons.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;
using Words = std::vector<std::string>;

constexpr std::size_t kMostObservations = 4096;
constexpr std::size_t kMostMisses = 64;
constexpr int kPollsToBeSure = 3;  // A single poll may fall in the middle of CUDA's start-up.

std::string joined(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    if (!word.empty()) text += (text.empty() ? "" : " ") + word;
  }
  return text;
}

std::string value_in(const Words& environment, const std::string& name) {
  const auto found =
      std::ranges::find_if(environment, [&](const auto& entry) { return entry.starts_with(name + "="); });
  return found == environment.end() ? "" : found->substr(name.size() + 1);
}

bool absent(const std::string& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

// Recognises programs such as docker and sudo, which start their children without the agent. The launcher cannot
// inspect those children, or the program ends too soon to be seen. The reason is empty for any other program.
UnrecordedProcess isolating_program(const Words& words) {
  const std::string_view program = words.empty() ? "" : base_name(words.front());
  const auto among = [](std::string_view word, std::initializer_list<std::string_view> list) {
    return std::ranges::find(list, word) != list.end();
  };
  if (among(program, {"docker", "podman", "nerdctl", "kubectl"})) {
    return {std::string(reason::agent_not_visible),
            fmt::format("{} gives a container neither the agent nor its variables unless told to", program)};
  }
  const bool clears = program == "env" && words.size() > 1 && among(words[1], {"-", "-i", "--ignore-environment"});
  if (clears || among(program, {"sudo", "doas", "ssh", "systemd-run"})) {
    return {std::string(reason::environment_cleared),
            fmt::format("{}{} starts a fresh environment", program, clears ? " -i" : "")};
  }
  return {};
}

bool has_driver() { return !std::ranges::all_of(std::array{"/dev/nvidiactl", "/dev/dxg", "/dev/nvmap"}, absent); }

}  // namespace

ProcessWatcher::ProcessWatcher(fs::path agent, fs::path run_folder, Words command)
    : agent_(std::move(agent)),
      run_folder_(std::move(run_folder)),
      command_(std::move(command)),
      earlier_children_(descendants()) {}

UnrecordedProcess ProcessWatcher::obstacle(const Process& process, bool agent_loaded) const {
  const std::string root = process.path("root");
  const std::optional<Words> environment = process.environment();
  if (!environment || absent(root + "/")) return {};
  const std::string library = value_in(*environment, kInjectionVariable);
  const std::string output = value_in(*environment, kOutputVariable);
  if (agent_loaded) {
    // A process that sets its title overwrites what /proc shows of its environment, so `library` may be empty here.
    if (library.empty() || output.starts_with(run_folder_.string() + "/")) return {};
    std::error_code error;
    const fs::path theirs = output.starts_with('/') ? root + output : process.path("cwd/" + output);
    if (fs::equivalent(theirs, run_folder_, error) || (error && !absent(theirs))) return {};
    if (output == run_folder_) {
      return {std::string(reason::output_not_writable), run_folder_.string() + " is not mounted where it runs"};
    }
    return {std::string(reason::environment_cleared),
            fmt::format("{} was changed, so its capture is in {}", kOutputVariable,
                        output.empty() ? "memtoll-out under its working folder" : output)};
  }
  if (base_name(library) != agent_.filename()) {
    return {std::string(reason::environment_cleared),
            fmt::format("{} was {}", kInjectionVariable, library.empty() ? "not set" : "changed to " + library)};
  }
  if (library.starts_with('/') && absent(root + library)) {
    return {std::string(reason::agent_not_visible), library + " does not exist where it runs"};
  }
  return {};
}

void ProcessWatcher::examine(const Process& process, Observation& observation) const {
  const Words arguments = process.arguments();
  if (arguments.empty()) return;  // It is in the middle of an exec or of its exit.
  // Reading /proc/PID/maps blocks the process's own calls to mmap, so stop reading it once the answer is known.
  const bool same_program = observation.unrecorded.command == joined(arguments);
  const bool known_already = observation.agent_loaded ||
                             (!observation.unrecorded.reason.empty() && observation.polls_at_stage >= kPollsToBeSure);
  if (same_program && observation.stage == Stage::gpu_opened && known_already) return;
  const std::string map = machine::read_text(process.path("maps"), std::size_t{1} << 24);
  const bool driver = contains(map, "/libcuda.so");
  // Many programs load the driver and never start it. One that has a context has the device's files mapped.
  const bool opened = driver && (contains(map, "/dev/nvidia") || contains(map, "/dev/dxg"));
  const Stage stage = opened ? Stage::gpu_opened : driver ? Stage::driver_loaded : Stage::no_cuda;
  const bool agent_loaded = contains(map, "/" + agent_.filename().string());
  UnrecordedProcess unrecorded = obstacle(process, agent_loaded);
  if (stage < observation.stage || process.arguments() != arguments) return;  // It has just ended or called exec.
  const UnrecordedProcess known = isolating_program(arguments);
  if (!known.reason.empty()) unrecorded = known;
  unrecorded.command = joined(arguments);
  unrecorded.pid = process.pid;
  observation = {std::move(unrecorded), stage, agent_loaded, !known.reason.empty(),
                 stage == observation.stage ? observation.polls_at_stage + 1 : 1};
}

milliseconds ProcessWatcher::poll() noexcept try {
  const std::clock_t start = std::clock();
  std::set<std::pair<std::int64_t, pid_t>> alive;
  for (const Process& process : descendants(earlier_children_)) {
    alive.emplace(process.started, process.pid);
    examine(process, observations_[{process.started, process.pid}]);
  }
  const bool crowded = observations_.size() > kMostObservations;
  std::erase_if(observations_, [&](const auto& entry) {
    const auto& [key, observation] = entry;
    const bool relevant = observation.stage == Stage::gpu_opened || !observation.unrecorded.reason.empty();
    return !alive.contains(key) && (crowded || !relevant);
  });
  // Use at most 2% of one core, and poll only every few seconds once the job is under way.
  const milliseconds cost((std::clock() - start) * 50'000 / CLOCKS_PER_SEC);
  const auto age = std::chrono::duration_cast<milliseconds>(std::chrono::steady_clock::now() - began_);
  return std::clamp(std::max(age / 16, cost), milliseconds(20), milliseconds(5000));
} catch (const std::exception&) {
  return milliseconds(5000);
}

// Wait a moment, because helpers such as Python's resource tracker exit just after their parent.
std::size_t ProcessWatcher::count_survivors() const {
  const auto deadline = std::chrono::steady_clock::now() + milliseconds(250);
  for (;; std::this_thread::sleep_for(milliseconds(25))) {
    const std::size_t count = descendants(earlier_children_).size();
    if (count == 0 || std::chrono::steady_clock::now() > deadline) return count;
  }
}

// For a process that used the GPU and left no capture.
UnrecordedProcess ProcessWatcher::with_reason(const Observation& observation) const {
  UnrecordedProcess unrecorded = observation.unrecorded;
  if (!unrecorded.reason.empty()) return unrecorded;
  unrecorded.reason = observation.agent_loaded ? reason::output_not_writable : reason::agent_not_loaded;
  unrecorded.detail = observation.agent_loaded ? "the agent was loaded, but left no file in " + run_folder_.string()
                                               : "the agent is " + agent_.string();
  return unrecorded;
}

std::vector<UnrecordedProcess> ProcessWatcher::certainly_unrecorded(const std::vector<fs::path>& captures) const {
  std::vector<UnrecordedProcess> misses;
  for (const auto& [key, observation] : observations_) {
    if (observation.stage != Stage::gpu_opened || misses.size() == kMostMisses) continue;
    const auto is_its_own = [mark = fmt::format("-{}-", observation.unrecorded.pid)](const fs::path& capture) {
      return contains(capture.filename().native(), mark);
    };
    if (std::ranges::any_of(captures, is_its_own)) continue;
    if (!observation.unrecorded.reason.empty() ||
        (!observation.agent_loaded && observation.polls_at_stage >= kPollsToBeSure)) {
      misses.push_back(with_reason(observation));
    }
  }
  return misses;
}

// Ranks how well this process explains a run without captures. Many programs start helpers with an empty environment,
// so that alone is weak evidence.
int ProcessWatcher::Observation::weight() const {
  if (stage == Stage::gpu_opened) return 4;
  if (unrecorded.reason.empty()) return 0;
  if (stage == Stage::driver_loaded) return 3;
  return isolates_children ? 2 : 1;
}

UnrecordedProcess ProcessWatcher::explain_no_capture() const {
  Observation best{.unrecorded = isolating_program(command_), .isolates_children = true};
  best.unrecorded.command = joined(command_);
  for (const auto& [key, observation] : observations_) {
    if (observation.weight() > best.weight()) best = observation;
  }
  UnrecordedProcess unrecorded = best.unrecorded;
  if (best.weight() <= 1) {
    std::string detail = has_driver() ? "" : "this machine shows no NVIDIA device";
    if (best.weight() == 1) {
      detail += fmt::format("{}`{}` would have gone unrecorded, as {}", detail.empty() ? "" : "; ",
                            unrecorded.command.substr(0, 120), unrecorded.detail);
    }
    return {std::string(reason::cuda_never_started), detail, joined(command_)};
  }
  if (best.stage == Stage::gpu_opened) return with_reason(best);
  unrecorded.detail += "; whether it went on to use the GPU is not known";
  return unrecorded;
}

}  // namespace memtoll::record
