#include "analyzer/record/trial/recording.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "analyzer/base/error.hpp"
#include "analyzer/pipeline/merge/report_builder.hpp"
#include "analyzer/record/run/complete.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/record/run/placeholder_capture.hpp"
#include "analyzer/trace/read/read.hpp"

namespace memtoll::record {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(temporary_name()) {
    if (mkdtemp(path_.data()) != nullptr) return;
    throw UserError(fmt::format("cannot record into {}: {}. Set TMPDIR to a folder with room.",
                                path().parent_path().string(), std::strerror(errno)));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_;
};

Report report_on(const RunFolder& folder, const ProcessWatcher& watcher, const CommandExit& outcome) {
  replace_failure_markers(folder, outcome);
  complete_captures(folder, outcome);
  for (const UnrecordedProcess& unrecorded : watcher.certainly_unrecorded(folder.captures()))
    write_placeholder_capture(folder, unrecorded, outcome);
  if (folder.captures().empty()) write_placeholder_capture(folder, watcher.explain_no_capture(), outcome);
  ReportBuilder builder;
  for (const std::filesystem::path& file : folder.captures()) {
    try {
      read_capture(file, [&](Trace&& trace) { builder.add(trace); });
    } catch (const UserError& error) {
      builder.note_unreadable(error.what());
    }
  }
  return builder.finish();
}

nlohmann::json digest_of(const Report& report) {
  nlohmann::json clues = nlohmann::json::array(), not_seen = nlohmann::json::array();
  for (const trial::Clue& clue : trial::clues_in(report))
    clues.push_back({{"finding", clue.finding}, {"settings", clue.settings}});
  const NotSeen* hiding = first_hiding_gap(report);
  const auto works = [](const ProcessSummary& process) { return length(process.active) > 0; };
  const bool seen = std::ranges::any_of(report.processes, works);
  for (const NotSeen& gap : report.not_seen) {
    const bool hides_faults = gap.state == Visibility::could_not_see && gap.touches(Source::host_faults);
    if (&gap == hiding || hides_faults || (!seen && !gap.reason.empty() && not_seen.empty()))
      not_seen.push_back(printable(fmt::format("Missing: {}. {} {}", gap.what, gap.reason, gap.next_step)));
  }
  return {{"seen", seen}, {"clues", clues}, {"not_seen", not_seen}};
}

}  // namespace

Recording record_once(Runner& runner) {
  const auto wall_clock = [] {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  };
  const std::filesystem::path agent = find_agent();
  const TemporaryFolder temporary;
  const RunFolder folder(temporary.path(), std::nullopt);
  ProcessWatcher watcher(agent, folder.path(), runner.command());
  CommandExit outcome{.start = wall_clock()};
  const auto prepare = [&] {
    inject(agent, folder.path());
    name_task(std::nullopt);
  };
  Recording recording{.run = runner.run(prepare, [&] { return watcher.poll(); })};
  outcome.end = wall_clock();
  Supervisor& supervisor = runner.supervisor();
  if (recording.run.status != 0 || supervisor.interruption() != 0) return recording;

  // A child analyzes, so that Ctrl-C can end it. This process then also stays small, which matters because Linux counts
  // its size towards the peak memory of each command that it starts.
  const std::filesystem::path answer = temporary.path() / "digest.json";
  supervisor.wait(supervisor.start([&] {
    std::ofstream file(answer);
    try {
      file << digest_of(report_on(folder, watcher, outcome));
    } catch (const std::exception& error) {
      file << nlohmann::json{{"error", printable(error.what())}};
    }
  }));
  const auto digest = nlohmann::json::parse(std::ifstream(answer), nullptr, /*allow_exceptions=*/false);
  if (digest.is_discarded() || digest.contains("error")) {
    recording.not_seen.push_back("The recording could not be analyzed: " +
                                 (digest.is_discarded() ? "the analysis was cut short." : digest.value("error", "")));
    return recording;
  }
  digest.at("seen").get_to(recording.seen);
  digest.at("not_seen").get_to(recording.not_seen);
  for (const nlohmann::json& clue : digest.at("clues")) {
    recording.clues.push_back(
        {clue.at("finding").get<std::string>(), clue.at("settings").get<std::vector<std::string>>()});
  }
  return recording;
}

}  // namespace memtoll::record
