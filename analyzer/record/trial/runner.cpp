#include "analyzer/record/trial/runner.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <sstream>
#include <thread>

#include "analyzer/base/error.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/record/trial/tree_meter.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

// An outer `memtoll run` would otherwise record the timed runs.
void keep_agent_out() {
  if (variable(kInjectionVariable).empty() || other_injection()) return;
  unsetenv(kInjectionVariable);
  unsetenv("NVTX_INJECTION64_PATH");
}

// Helpers such as compile workers end a little after their parent, and would slow the start of the next run.
void await_helpers(const std::vector<Process>& earlier, const Supervisor& supervisor, FinishedRun& run) {
  constexpr int kLooks = 80;
  const auto ended = std::chrono::steady_clock::now();
  for (int look = 1;; ++look, std::this_thread::sleep_for(std::chrono::milliseconds(25))) {
    const Ns waited = std::chrono::nanoseconds(std::chrono::steady_clock::now() - ended).count();
    run.survivors = descendants(earlier).size();
    if (run.survivors > 0) run.lingered = waited;
    if (run.survivors == 0 || look == kLooks || supervisor.interruption() != 0) return;
  }
}

}  // namespace

std::string temporary_name() {
  const std::string folder = variable("TMPDIR");
  return (folder.empty() ? "/tmp" : folder) + "/memtoll-try-XXXXXX";
}

trial::Surroundings own_surroundings() {
  trial::Surroundings surroundings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '='))
      surroundings.environment.emplace(std::string(*entry, equals - *entry), equals + 1);
  }
  constexpr std::string_view kGlibc = "glibc 2.";
  std::array<char, 64> version{};
  confstr(_CS_GNU_LIBC_VERSION, version.data(), version.size());
  if (const std::string_view text(version.data()); text.starts_with(kGlibc))
    surroundings.glibc_minor = static_cast<int>(machine::leading_number(text.substr(kGlibc.size())).value_or(0));
  return surroundings;
}

Runner::Runner(Supervisor& supervisor, std::vector<std::string> command)
    : supervisor_(supervisor), command_(std::move(command)) {
  std::string path = temporary_name();
  output_ = mkostemp(path.data(), O_CLOEXEC | O_APPEND);
  if (output_ < 0) {
    throw UserError(fmt::format("cannot keep the command's output in {}: {}. Set TMPDIR to a folder with room.",
                                std::filesystem::path(path).parent_path().string(), std::strerror(errno)));
  }
  unlink(path.c_str());
  if (struct stat input{}; fstat(STDIN_FILENO, &input) == 0) {
    if (S_ISREG(input.st_mode)) input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
    withholds_input_ = S_ISFIFO(input.st_mode);
  }
}

Runner::~Runner() { close(output_); }

FinishedRun Runner::run(const std::function<void()>& prepare, const std::function<std::chrono::milliseconds()>& idle) {
  if (ftruncate(output_, 0) != 0 || (input_start_ >= 0 && lseek(STDIN_FILENO, input_start_, SEEK_SET) < 0))
    throw UserError(fmt::format("cannot rewind the command's input and output: {}.", std::strerror(errno)));
  const std::vector<Process> earlier = descendants();
  started_ = std::chrono::steady_clock::now();
  const pid_t child = supervisor_.start(command_, [&] {
    if (input_start_ < 0) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output_, stream);
    prepare();
  });
  FinishedRun finished{.status = supervisor_.wait(child, idle)};
  finished.measurement.whole = std::chrono::nanoseconds(std::chrono::steady_clock::now() - started_).count();
  await_helpers(earlier, supervisor_, finished);
  return finished;
}

FinishedRun Runner::run_timed(const trial::Variables& variables) {
  TreeMeter meter;
  const auto prepare = [&] {
    keep_agent_out();
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  };
  FinishedRun finished = run(prepare, [&] { return meter.poll(); });
  trial::Measurement& measurement = finished.measurement;
  if (const auto opened = meter.gpu_opened())
    measurement.start_up = std::chrono::nanoseconds(*opened - started_).count();
  // The kernel knows the exact peak of the largest process. Only samples give that of all processes together.
  const rusage& usage = supervisor_.usage();
  measurement.peak_memory = std::max(meter.peak_memory(), static_cast<std::uint64_t>(usage.ru_maxrss) << 10);
  measurement.page_faults = usage.ru_minflt + usage.ru_majflt;
  return finished;
}

std::vector<std::string> Runner::last_output() const {
  constexpr off_t kTailBytes = 1 << 16;
  constexpr std::ptrdiff_t kMostLines = 100;
  const off_t size = lseek(output_, 0, SEEK_END), start = std::max<off_t>(0, size - kTailBytes);
  std::string text(kTailBytes, '\0');
  text.resize(std::max<ssize_t>(0, pread(output_, text.data(), text.size(), start)));
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    // A progress bar redraws its line after a carriage return. Keep what a terminal would show last.
    while (line.ends_with('\r')) line.pop_back();
    lines.push_back(line.substr(line.rfind('\r') + 1));
  }
  const std::ptrdiff_t extra = std::max<std::ptrdiff_t>(0, std::ssize(lines) - kMostLines);
  lines.erase(lines.begin(), lines.begin() + extra);
  if (extra > 0 || start > 0) lines.insert(lines.begin(), "...");
  return lines;
}

}  // namespace memtoll::record
