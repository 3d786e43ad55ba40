#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/output/trial.hpp"
#include "analyzer/pipeline/trial/judge.hpp"
#include "analyzer/record/trial/recording.hpp"

namespace memtoll::cli::try_command {
namespace {

using record::FinishedRun;
using trial::Ending;

// An even number cancels a steady drift, and with up to two settings, six puts each in each place equally often.
constexpr std::int64_t kDefaultRuns = 6;
constexpr std::int64_t kMostRuns = 10'000;
constexpr int kCouldNotFinish = 2;

struct Options {
  std::vector<std::string> assignments;
  bool together = false;
  std::optional<std::int64_t> runs;
  std::string format = "text";
  std::string output;
  std::vector<std::string> command;
};

// A word with a line break or a terminal's control code in it is written as $'...', which stays on one line.
std::string pasteable(const std::string& word, std::string_view safe_punctuation) {
  if (printable(word) == word) return shell_quoted(word, safe_punctuation);
  std::string escaped;
  for (const unsigned char byte : word) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\'' && byte != '\\';
    escaped += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return "$'" + escaped + "'";
}

std::string line_to_paste(const trial::Variables& variables, const std::vector<std::string>& command) {
  constexpr std::string_view kSafe = "/._-+,:@=", kSafeInProgram = "/._-+,:@";
  std::string line;
  for (const auto& [name, value] : variables) line += fmt::format("{}={} ", name, pasteable(value, kSafe));
  line += pasteable(command.front(), kSafeInProgram);
  for (auto word = command.begin() + 1; word != command.end(); ++word) line += ' ' + pasteable(*word, kSafe);
  return line;
}

std::string roughly(Ns time) {
  const Ns seconds = std::max<Ns>(1, (time + kSecond / 2) / kSecond);
  return seconds < 120 ? fmt::format("{} s", seconds) : fmt::format("{} min", (seconds + 30) / 60);
}

std::string how_it_ended(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

// Whether its helpers outlived it by 5% of its time, and by more than a process needs just to end.
bool lingers_long(const FinishedRun& run) {
  return run.lingered >= std::max(100 * kMillisecond, run.measurement.whole / 20);
}

// Runs the command as often as the trial needs, and says on standard error what it is doing.
class Conductor {
 public:
  Conductor(record::Runner& runner, trial::Trial& trial) : runner_(runner), trial_(trial) {}

  void warm_up() {
    say("run 1, to warm up");
    const FinishedRun run = runner_.run_timed({});
    if (accept(run, "without a setting")) trial_.first_run = run.measurement;
  }

  void record_and_pick(const trial::Surroundings& surroundings, bool together) {
    say("run 1, recorded");
    const record::Recording recording = record::record_once(runner_);
    if (!accept(recording.run, "while it was recorded")) return;
    trial_.first_run = recording.run.measurement;
    trial_.not_seen = recording.not_seen;
    if (!recording.seen) trial_.ending = Ending::not_recorded;
    trial::pick_settings(recording.clues, surroundings, together, trial_);
    if (trial_.candidates.empty()) return;
    std::string names;
    for (const trial::Candidate& candidate : trial_.candidates) names += (names.empty() ? "" : ", ") + candidate.name;
    say(fmt::format("the findings suggest {}. That makes {} runs in all.", names, total()));
  }

  void run_rounds() {
    if (trial_.ending != Ending::finished || trial_.candidates.empty()) return;
    for (std::size_t round = 0; round < trial_.planned_rounds; ++round) {
      for (const std::size_t place : trial::order_of_round(round, trial_.candidates.size())) {
        trial::Candidate* candidate = place == 0 ? nullptr : &trial_.candidates[place - 1];
        const std::string with = candidate != nullptr ? "with " + candidate->name : "without a setting";
        if (is_interrupted()) return;
        say(fmt::format("run {} of {}, {} (about {} left)", done_ + 1, total(), with, roughly(time_left())));
        const FinishedRun run = runner_.run_timed(candidate != nullptr ? candidate->variables : trial::Variables());
        if (!accept(run, with)) return;
        (candidate != nullptr ? candidate->runs : trial_.baseline).all.push_back(run.measurement);
      }
    }
  }

  std::size_t total() const { return 1 + trial_.planned_rounds * (trial_.candidates.size() + 1); }

 private:
  Ns time_left() const { return spent_ / static_cast<Ns>(done_) * static_cast<Ns>(total() - done_); }

  bool is_interrupted() {
    if (runner_.supervisor().interruption() != 0) trial_.ending = Ending::interrupted;
    return trial_.ending == Ending::interrupted;
  }

  // False if the trial must end here.
  bool accept(const FinishedRun& run, const std::string& circumstance) {
    ++done_;
    spent_ += run.measurement.whole;
    if (is_interrupted()) return false;
    if (run.survivors > 0 && !std::exchange(noted_survivors_, true)) {
      trial_.notes.push_back(
          fmt::format("Run {} left {} running. Their work is not timed, and it can slow the runs after it.", done_,
                      counted(run.survivors, "process", "processes")));
    } else if (run.survivors == 0 && lingers_long(run) && !std::exchange(noted_helpers_, true)) {
      trial_.notes.push_back(
          fmt::format("In run {}, {}, a process outlived the command by {}. That time is in no figure, so work that a "
                      "setting moves there looks like a gain.",
                      done_, circumstance, format_duration(run.lingered)));
    }
    if (run.status == 0) return true;
    trial_.ending = Ending::run_failed;
    const std::vector<std::string> lines = runner_.last_output();
    say(fmt::format("run {} failed {}: the command {}. {}", done_, circumstance, how_it_ended(run.status),
                    lines.empty() ? "It printed nothing." : "Its output:"));
    for (const std::string& line : lines) std::fputs(("  " + printable(line) + '\n').c_str(), stderr);
    return false;
  }

  record::Runner& runner_;
  trial::Trial& trial_;
  std::size_t done_ = 0;
  Ns spent_ = 0;
  bool noted_survivors_ = false;
  bool noted_helpers_ = false;
};

// Many minutes of runs should not be lost to a mistyped path.
void check_folder_of(const std::string& file) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  if (file == "-") return;
  if (std::error_code ignored; std::filesystem::is_directory(file, ignored))
    throw UserError(fmt::format("cannot write {}: it is a folder, and -o needs a file.", file));
  if (access(file.c_str(), W_OK) == 0 || access((folder / ".").c_str(), W_OK) == 0) return;
  throw UserError(fmt::format("cannot write {}: {}", file, std::strerror(errno)));
}

int run(const Options& options) {
  const std::int64_t runs = options.runs.value_or(kDefaultRuns);
  if (runs < static_cast<std::int64_t>(trial::kFewestRounds) || runs > kMostRuns)
    throw UserError(fmt::format("--runs needs a number from {} to {}, not {}.", trial::kFewestRounds, kMostRuns, runs));
  if (!options.output.empty()) check_folder_of(options.output);
  Output output(options.output);
  const trial::Surroundings surroundings = record::own_surroundings();
  trial::Trial trial{.command = options.command, .planned_rounds = static_cast<std::size_t>(runs)};
  trial::take_own_settings(options.assignments, surroundings.environment, options.together, trial);

  record::Supervisor supervisor;
  record::Runner runner(supervisor, options.command);
  Conductor conductor(runner, trial);
  const bool records = options.assignments.empty();
  say(fmt::format("the command will run {} then {} times without a setting and {} times with {}.",
                  records ? "once to be recorded," : fmt::format("{} times: once to warm up,", conductor.total()), runs,
                  runs, records ? "each that fits" : "each"));
  say("it must be safe to repeat. Its output is shown only if it fails. Ctrl-C prints the result so far.");
  if (runner.withholds_input()) say("a pipe cannot feed several runs, so the command gets no input. A file can.");
  records ? conductor.record_and_pick(surroundings, options.together) : conductor.warm_up();
  conductor.run_rounds();

  for (trial::Candidate& candidate : trial.candidates)
    candidate.line = line_to_paste(candidate.variables, trial.command);
  trial::judge(trial);
  std::fputs("\n", stderr);
  output.write(options.format == "json" ? render_json(trial) : render_text(trial, style_for(output.descriptor())));
  output.close();
  if (trial.ending == Ending::interrupted) supervisor.end_like(W_EXITCODE(0, supervisor.interruption()));
  return trial.ending == Ending::finished ? 0 : kCouldNotFinish;
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {.name = "try",
          .summary = "Measure whether a setting of the environment makes a command faster, with no edit",
          .arguments = {{.names = "--env",
                         .target = &options->assignments,
                         .help = "Try this setting, not those that fit the findings. It needs no GPU. Repeat it to "
                                 "compare several",
                         .value_name = "NAME=VALUE"},
                        {.names = "--together",
                         .target = &options->together,
                         .help = "Try all the settings at once, not one by one"},
                        {.names = "--runs",
                         .target = &options->runs,
                         .help = fmt::format("Run the command this often with each setting, and without any. The "
                                             "default is {}",
                                             kDefaultRuns),
                         .value_name = "N"},
                        format_argument(&options->format, {"text", "json"}),
                        output_argument(&options->output),
                        {.names = "COMMAND",
                         .target = &options->command,
                         .help = "The program and its arguments, after --. It must be safe to repeat",
                         .required = true}},
          .run = [options] { return run(*options); },
          .takes_command_line = true};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::try_command
