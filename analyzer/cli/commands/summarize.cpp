#include <fmt/core.h>

#include <fstream>
#include <map>
#include <memory>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/progress.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"
#include "analyzer/pipeline/inputs/unreadable.hpp"
#include "analyzer/pipeline/summary/overlap.hpp"
#include "analyzer/trace/read/detect.hpp"
#include "analyzer/trace/read/read.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::cli::summarize_command {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> paths;
  std::string output;
  std::string share;
  bool replace = false;
};

struct TaskShare {
  std::int64_t task = 0;
  std::int64_t tasks = 1;
};

// A task that does not know the number of tasks summarizes every capture, which is slow but leaves nothing out.
TaskShare share_of(const std::string& text) {
  if (text.empty()) {
    const std::optional<std::int64_t> rank = machine::rank(), ranks = machine::ranks();
    return rank && ranks ? TaskShare{*rank, *ranks} : TaskShare{};
  }
  const TaskShare share{machine::leading_number(text).value_or(-1),
                        machine::leading_number(text.substr(text.find('/') + 1)).value_or(0)};
  if (share.task >= 0 && share.task < share.tasks && text == fmt::format("{}/{}", share.task, share.tasks))
    return share;
  throw UserError(fmt::format("--share needs a task and a number of tasks, from 0/4 to 3/4 for four, not '{}'.", text));
}

// Captures with the same name, from several nodes or runs, can be summarized into one folder, so a hash tells them
// apart. A capture keeps its summary's name after it has grown or moved.
std::string unique_summary_name(const Summary& summary, const fs::path& capture, bool name_is_shared) {
  constexpr std::size_t kLongestName = 200;
  const ProcessSummary process = summary.processes.front().processes.front();
  const std::string file = name_is_shared ? capture.string() : summary.capture;
  const std::size_t mark =
      identity_of(process, process.facts.number(fact::time_origin_ns) ? file : file + summary.fingerprint);
  return fmt::format("{}.{:012x}{}", summary.capture.substr(0, kLongestName), mark >> 16U, kSummaryExtension);
}

// Identifies this set of captures, with the same result in every task. The agent's file names are unique. Other files
// are told apart by their modification time.
std::string batch_of(const std::vector<fs::path>& captures) {
  std::string all;
  for (const fs::path& capture : captures) {
    std::error_code ignored;
    all += capture.filename().string() + '/';
    if (!read::is_named_as_own(capture))
      all += std::to_string(fs::last_write_time(capture, ignored).time_since_epoch().count());
  }
  return fmt::format("{:016x}", std::hash<std::string>{}(all));
}

// Leaves or removes a marker file, so that a report on the folder of summaries knows that a capture is missing.
void mark_failure(const fs::path& capture, const fs::path& folder, bool failed) {
  std::error_code ignored;
  if (folder.empty() || fs::equivalent(folder, fs::absolute(capture).parent_path(), ignored)) return;
  const fs::path mark = folder / (capture.filename().string() + std::string(kFailedExtension));
  failed ? void(std::ofstream(mark)) : void(fs::remove(mark, ignored));
}

// Returns the summary's path.
fs::path summarize(const fs::path& capture, const fs::path& folder, bool name_is_shared, const std::string& batch,
                   Progress& progress) {
  Summary summary{.capture = capture.filename(), .batch = batch};
  try {
    summary.fingerprint = fingerprint_of(capture);
    progress.read(capture, [&](Trace&& trace) { summary.processes.push_back(analyze(trace)); });
    if (summary.processes.empty()) throw UserError(fmt::format("{} holds no process.", capture.string()));
  } catch (const UserError&) {
    mark_failure(capture, folder, true);
    throw;
  }
  std::error_code error;
  const bool beside = folder.empty() || fs::equivalent(folder, fs::absolute(capture).parent_path(), error);
  fs::path file = beside ? fs::path(capture.string() + std::string(kSummaryExtension))
                         : folder / unique_summary_name(summary, capture, name_is_shared);
  store_summary(std::move(summary), file);
  mark_failure(capture, folder, false);
  return file;
}

// Summaries that were in the output folder before would be read together with the new ones.
void handle_earlier_summaries(const Options& options, const std::set<fs::path>& written) {
  std::vector<fs::path> earlier;
  for (const fs::directory_entry& entry : fs::directory_iterator(options.output)) {
    const fs::path name = entry.path().filename();
    const bool is_own = name.native().ends_with(kSummaryExtension) || name.extension() == kFailedExtension;
    if (is_own && !written.contains(name)) earlier.push_back(entry.path());
  }
  if (earlier.empty()) return;
  const std::string count = counted(earlier.size(), "earlier summary", "earlier summaries");
  if (!options.replace) {
    return say(
        fmt::format("warning: {} also holds {}. To renew a baseline, give --replace, or an old finding may "
                    "still count as known.",
                    options.output, count));
  }
  for (const fs::path& file : earlier) {
    if (std::error_code error; !fs::remove(file, error) && error)
      throw UserError(fmt::format("the earlier summary {} cannot be removed: {}.", file.string(), error.message()));
  }
  say(fmt::format("removed {}.", count));
}

int run(const Options& options) {
  const TaskShare share = share_of(options.share);
  if (options.replace && (options.output.empty() || share.tasks > 1))
    throw UserError("--replace needs -o, and a single task that summarizes the whole run.");
  const Inputs inputs = find_inputs(options.paths, Purpose::summarize);
  if (std::error_code error;
      !options.output.empty() && !fs::create_directories(options.output, error) && !fs::is_directory(options.output)) {
    throw UserError(fmt::format("the folder {} cannot be made: {}.", options.output, error.message()));
  }
  if (share.task == 0) {
    for (const std::string& note : inputs.notes) say(note);
    for (const auto& [file, sentence] : inputs.unreadable) {
      say(sentence);
      mark_failure(file, options.output, true);
    }
  }

  std::map<fs::path, std::size_t> names;
  for (const fs::path& file : inputs.files) ++names[file.filename()];
  const std::string batch = batch_of(inputs.files);
  std::set<fs::path> written;
  std::size_t done = 0, failed = share.task == 0 ? inputs.unreadable.size() : 0;
  Progress progress((inputs.files.size() + share.tasks - 1 - share.task) / share.tasks);
  for (auto at = static_cast<std::size_t>(share.task); at < inputs.files.size(); at += share.tasks) {
    const fs::path& capture = inputs.files[at];
    // It was listed by its name alone, and may be a database of the program's own.
    if (read::is_named_as_own(capture) && !read::is_capture(capture) && read::find_unreadable({capture}, {}).empty() &&
        std::ranges::count(options.paths, capture.string()) == 0)
      continue;
    try {
      written.insert(summarize(capture, options.output, names[capture.filename()] > 1, batch, progress).filename());
      ++done;
    } catch (const UserError& error) {
      progress.hide();
      say(error.what());  // One bad file does not hold up the others.
      ++failed;
    }
  }
  progress.hide();

  const std::string where = options.output.empty() ? "beside each" : "into " + options.output;
  if (share.tasks == 1) {
    say(fmt::format("summarized {}, {}.", counted(done, "capture"), where));
  } else if (share.task == 0) {
    say(fmt::format("task 0 of {} summarized {} of {}, {}. The other tasks take the rest.", share.tasks, done,
                    counted(inputs.files.size(), "capture"), where));
  }
  if (failed > 0) throw UserError(fmt::format("{} no new summary.", counted(failed, "capture has", "captures have")));
  if (options.replace || (!options.output.empty() && options.share.empty() && share.tasks == 1))
    handle_earlier_summaries(options, written);
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "summarize",
      .summary = "Reduce captures to small summaries that `report` merges. Under mpirun or srun, tasks share the work",
      .arguments =
          {{.names = "PATH", .target = &options->paths, .help = "Captures, or folders of them", .required = true},
           {.names = "-o,--output",
            .target = &options->output,
            .help = "Write the summaries into this folder. By default each lies beside its capture",
            .value_name = "DIR"},
           {.names = "--replace",
            .target = &options->replace,
            .help = "Then remove the other summaries in the folder of -o, as when renewing a baseline"},
           {.names = "--share",
            .target = &options->share,
            .help = "Do the share of task I of N, whatever the launcher says. 0/1 does everything",
            .value_name = "I/N"}},
      .run = [options] { return run(*options); }};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::summarize_command
