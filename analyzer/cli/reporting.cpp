#include "analyzer/cli/reporting.hpp"

#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/merge/report_builder.hpp"
#include "analyzer/pipeline/summary/earlier_runs.hpp"
#include "analyzer/pipeline/summary/overlap.hpp"

namespace memtoll::cli {

Report read_report(InputOptions options, const AnalysisObserver& observer) {
  options.keep_background = true;  // Otherwise a wait for work outside the filter would look needless.
  Inputs inputs = find_inputs(options.paths, options.filters() ? Purpose::events : Purpose::report);
  if (!observer) Overlap::prefer_summaries(inputs);

  ReportBuilder builder;
  Overlap overlap;
  for (std::string& note : inputs.notes) builder.note(std::move(note));
  for (auto& [file, sentence] : inputs.unreadable) builder.note_unreadable(std::move(sentence));
  if (!inputs.files.empty() || inputs.summaries.empty()) {
    options.paths.assign(inputs.files.begin(), inputs.files.end());
    const auto add = [&](Trace&& trace) {
      Report one = analyze(trace, observer);
      if (!inputs.summaries.empty()) overlap.read_from_capture(one.processes.front());
      builder.add(std::move(one));
    };
    for (std::string& note : for_each_trace(options, add)) builder.note(std::move(note));
  }
  const std::optional<EarlierRuns> earlier =
      options.latest_run_only ? std::optional(EarlierRuns(inputs.summaries)) : std::nullopt;
  std::size_t outdated = 0;
  std::set<std::string> batches;
  inputs.summaries.for_each([&](const std::filesystem::path& file) {
    Summary summary = load_summary(file);
    for (Report& one : summary.processes) {
      if (earlier && earlier->is_outdated(summary, one.processes.front())) {
        ++outdated;
      } else if (!overlap.was_read(summary, one)) {
        if (earlier) batches.insert(summary.batch);
        builder.add(std::move(one));
      }
    }
  });
  if (batches.size() > 1) {
    builder.note(
        fmt::format("It holds summaries from {} calls of `memtoll summarize`, and a finding in any of them counts as "
                    "known. To renew it, give --replace.",
                    batches.size()));
  }
  if (outdated > 0) {
    builder.note(
        fmt::format("Left out {} of an earlier run of the same command. `memtoll summarize --replace` removes "
                    "such summaries.",
                    counted(outdated, "process", "processes")));
  }
  return builder.finish();
}

}  // namespace memtoll::cli
