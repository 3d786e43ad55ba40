#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/progress.hpp"
#include "analyzer/output/text/report.hpp"
#include "analyzer/pipeline/merge/report_builder.hpp"
#include "analyzer/record/run/complete.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/record/run/placeholder_capture.hpp"
#include "analyzer/record/run/recording_options.hpp"
#include "analyzer/record/run/remote.hpp"
#include "analyzer/record/run/supervisor.hpp"

namespace memtoll::cli::run_command {
namespace {

namespace fs = std::filesystem;
using namespace record;

// With more captures than this, no report is printed. One task would have to read them all, while the scheduler keeps
// every node of the job allocated.
constexpr std::size_t kMostCapturesOfAJob = 128;

struct Options {
  std::string output;
  RecordingOptions recording;
  std::vector<std::string> command;
};

Ns now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

// The folder's path, ready to paste into a shell.
std::string quoted_path(const RunFolder& folder) {
  std::error_code error;
  const std::string near = fs::proximate(folder.path(), error);
  return shell_quoted(error || near.starts_with("..") || near.starts_with('-') ? folder.path().string() : near,
                      "/._-+,:@");
}

std::string report_hint(const RunFolder& folder) { return "memtoll report " + quoted_path(folder); }

// One bad file does not hide the others.
void print_report(const RunFolder& folder) {
  ReportBuilder builder;
  bool any = false;
  const auto files = folder.captures();
  Progress progress(files.size());
  for (const fs::path& file : files) {
    try {
      progress.read(file, [&](Trace&& trace) { builder.add(trace); });
      any = true;
    } catch (const UserError& error) {
      say(error.what());
      builder.note_unreadable(error.what());
    }
  }
  progress.hide();
  if (!any) return;
  const Report report = builder.finish();
  const SourceLines source(Sources::below_working_folder(), report, false);
  std::fputs(("\n" + render_text(report, style_for(STDERR_FILENO), source) + "\n").c_str(), stderr);
}

void wrap_up(const RunFolder& folder, const ProcessWatcher& watcher, std::size_t still_running,
             const CommandExit& outcome) {
  if (std::error_code error; !fs::is_directory(folder.path(), error)) {
    return say(fmt::format("no report: the output folder {} vanished during the run.", folder.path().string()));
  }
  replace_failure_markers(folder, outcome);
  for (const std::string& problem : complete_captures(folder, outcome)) say(problem);
  for (const UnrecordedProcess& unrecorded : watcher.certainly_unrecorded(folder.captures()))
    write_placeholder_capture(folder, unrecorded, outcome);
  if (!folder.leave()) {
    if (folder.task()->rank == 0) say("the last task to end prints the report. So does: " + report_hint(folder));
    return;
  }
  remove_unread_answers(folder.path());
  // A process that is still running, or a late task, may yet start CUDA. An empty folder then proves nothing.
  if (still_running == 0 && !folder.awaits_tasks() && folder.captures().empty()) {
    write_placeholder_capture(folder, watcher.explain_no_capture(), outcome);
  }
  if (folder.captures().empty()) {
    say("nothing is recorded yet: no process of the command has started CUDA.");
  } else if (const std::size_t count = folder.captures().size(); folder.task() && count > kMostCapturesOfAJob) {
    return say(
        fmt::format("{} are too many for one task to report on. Under the same launcher, run "
                    "`memtoll summarize {}`. Then: {}",
                    counted(count, "capture"), quoted_path(folder), report_hint(folder)));
  } else {
    print_report(folder);
  }
  if (still_running == 0) return say("to see this again: " + report_hint(folder));
  say(fmt::format("the command left {} running, and recording goes on there. Afterwards: {}",
                  counted(still_running, "process", "processes"), report_hint(folder)));
}

pid_t start_or_exit(Supervisor& supervisor, const std::vector<std::string>& command, const RunFolder* folder) {
  try {
    return supervisor.start(command);
  } catch (const CannotStart& error) {
    say(error.what());
    if (folder != nullptr) folder->discard();
    supervisor.end_like(W_EXITCODE(error.status, 0));
  }
}

// A job that waited hours in a queue should not fail for its profiler's sake.
[[noreturn]] void run_unrecorded(const std::vector<std::string>& command, const std::string& why) {
  Supervisor supervisor;
  say("not recording: " + why + " The command runs all the same.");
  const int status = supervisor.wait(start_or_exit(supervisor, command, nullptr));
  say("no report: " + why);
  supervisor.end_like(status);
}

[[noreturn]] void run_recorded(const std::vector<std::string>& command, const fs::path& agent,
                               const RunFolder& folder) {
  Supervisor supervisor;
  if (const auto other = other_injection()) say("CUDA loads only one tool, so the agent takes the place of " + *other);
  inject(agent, folder.path());
  name_task(folder.task());
  if (awaits_start() && (!folder.task() || folder.task()->rank == 0)) {
    say("recording is paused. To start it: memtoll start " + quoted_path(folder));
  }
  ProcessWatcher watcher(agent, folder.path(), command);
  CommandExit outcome{.start = now()};
  outcome.status = supervisor.wait(start_or_exit(supervisor, command, &folder), [&] { return watcher.poll(); });
  outcome.end = now();
  try {
    const std::size_t still_running = watcher.count_survivors();
    const int reported = supervisor.wait(supervisor.start([&] {
      try {
        wrap_up(folder, watcher, still_running, outcome);
      } catch (const std::exception& error) {
        say(fmt::format("no report on {}: {}", folder.path().string(), error.what()));
      }
    }));
    if (WIFSIGNALED(reported)) say("the report was cut short. To try again: " + report_hint(folder));
  } catch (const std::exception& error) {
    say(fmt::format("no report ({}). To try again: {}", error.what(), report_hint(folder)));
  }
  supervisor.end_like(outcome.status);
}

int run(const Options& options) {
  export_options(options.recording);
  const fs::path agent = find_agent();
  std::optional<RunFolder> folder;
  try {
    folder.emplace(options.output.empty() ? default_output() : fs::path(options.output), current_task());
  } catch (const UserError& error) {
    run_unrecorded(options.command, error.what());
  }
  run_recorded(options.command, agent, *folder);
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "run",
      .summary = "Record a command and its child processes, then print the report to stderr",
      .arguments =
          {{.names = "-o,--output",
            .target = &options->output,
            .help = "Each run gets a folder in DIR. The default is MEMTOLL_OUTPUT, else memtoll-out",
            .value_name = "DIR"},
           {.names = "--paused",
            .target = &options->recording.paused,
            .help = "Record nothing until `memtoll start`, or memtoll_start() in the program"},
           {.names = "--delay",
            .target = &options->recording.delay,
            .help = "Start recording this long after the process began, such as 30s or 5m",
            .value_name = "TIME"},
           {.names = "--duration",
            .target = &options->recording.duration,
            .help = "Pause this long after each start that ends a pause. The program runs on",
            .value_name = "TIME"},
           {.names = "--trigger-range",
            .target = &options->recording.trigger_range,
            .help = "Record only while an NVTX range of this name is open",
            .value_name = "NAME"},
           {.names = "--trigger-profiler-api",
            .target = &options->recording.trigger_profiler_api,
            .help = "Record only between cudaProfilerStart and cudaProfilerStop"},
           {.names = "--max-size",
            .target = &options->recording.max_size,
            .help = "Keep each process's capture within this size, such as 500M, by removing its oldest events",
            .value_name = "SIZE"},
           {.names = "--light",
            .target = &options->recording.light,
            .help = "Count every copy and wait, but record GPU work only in short windows: cheap enough to leave on"},
           {.names = "--light-window",
            .target = &options->recording.light_window,
            .help = "With --light, how long each window lasts. By default it holds a few steps",
            .value_name = "TIME"},
           {.names = "--light-period",
            .target = &options->recording.light_period,
            .help = "With --light, how often a window opens. By default they take a twentieth of the run",
            .value_name = "TIME"},
           {.names = "--whole-graphs",
            .target = &options->recording.whole_graphs,
            .help = "Record each launch of a CUDA graph as one piece: cheaper, but blind to the copies in it"},
           {.names = "--no-host-sampling",
            .target = &options->recording.no_host_sampling,
            .help = "Do not sample what the program's threads do between CUDA calls"},
           {.names = "COMMAND",
            .target = &options->command,
            .help = "The program and its arguments, after --",
            .required = true}},
      .run = [options] { return run(*options); },
      .takes_command_line = true};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::run_command
