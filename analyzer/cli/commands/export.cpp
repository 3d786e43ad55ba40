#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/base/gzip.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/base/text_layout.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/progress.hpp"
#include "analyzer/cli/reporting.hpp"
#include "analyzer/output/export/trace_events.hpp"
#include "analyzer/output/text/phrases.hpp"

namespace memtoll::cli::export_command {
namespace {

using namespace exporting;

struct Options {
  InputOptions inputs;
  std::string output;
};

std::vector<std::string> notes_on(const Report& report, const Slices& slices) {
  std::vector<std::string> notes = report.notes;
  for (const NotSeen& entry : report.not_seen) {
    if (entry.state != Visibility::could_not_see) continue;
    notes.push_back("Not seen: " + not_seen_sentence(entry) +
                    (entry.lost ? fmt::format(" Count: {}.", format_count(*entry.lost)) : ""));
  }
  for (std::string& note : caveats(slices)) notes.push_back(std::move(note));
  return notes;
}

void write_export(const Options& options, const Slices& slices, const std::vector<std::string>& notes, Output& output) {
  std::atomic<std::uint64_t> written = 0;
  Progress progress;
  // Show no progress when writing to a pipe, since its reader may be printing on the same terminal.
  if (output.descriptor() < 0) progress.show("writing", &written, slices.all.size());
  const Write plain = [&](std::string_view text) { output.write(text); };
  if (!options.output.ends_with(".gz")) return write_trace_events(slices, notes, plain, written);
  Gzip gzip(plain);
  write_trace_events(
      slices, notes, [&](std::string_view text) { gzip.write(text); }, written);
  gzip.finish();
}

void print_export_notes(const Options& options, const Slices& slices, const std::vector<std::string>& notes) {
  constexpr std::size_t kComfortable = 3'000'000;
  TextLayout layout(style_for(STDERR_FILENO));
  layout.paragraph("memtoll: ", fmt::format("exported {} and {} of {}. Open {} at https://ui.perfetto.dev.",
                                            counted(slices.all.size(), "event"), counted(slices.flows, "flow"),
                                            counted(slices.processes.size(), "process", "processes"),
                                            options.output.empty() || options.output == "-" ? "it" : options.output));
  for (const std::string& note : notes) layout.paragraph("- ", note);
  if (slices.all.size() > kComfortable) {
    layout.paragraph("- ", "A browser may not hold this many. --from, --to, --pid and --nvtx export a part.");
  }
  std::fputs(layout.take().c_str(), stderr);
}

int run(const Options& options) {
  if (options.output.empty() && !options.inputs.paths.empty() && isatty(STDOUT_FILENO) != 0) {
    throw UserError("a trace is not for a terminal. Give -o a file, such as trace.json.gz.");
  }
  Output output(options.output, options.inputs.paths);
  find_inputs(options.inputs.paths);  // Throws for a summary, which has no events to export.
  Slices slices;
  const Report report = read_report(
      options.inputs, [&](const Analysis& own) { slices.add(own.trace, program_name(own.report.processes.front())); });
  slices.all.seal();
  const std::vector<std::string> notes = notes_on(report, slices);

  write_export(options, slices, notes, output);
  output.close();
  print_export_notes(options, slices, notes);
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  Command command{.name = "export",
                  .summary = "Write a timeline for Perfetto, with flows from each call to its GPU work",
                  .arguments = {output_argument(&options->output)},
                  .run = [options] { return run(*options); }};
  command.arguments.front().help += ". A name that ends in .gz is packed";
  add_input_arguments(command.arguments, options->inputs);
  return command;
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::export_command
