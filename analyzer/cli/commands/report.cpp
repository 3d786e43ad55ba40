#include <fmt/core.h>
#include <unistd.h>

#include <memory>
#include <optional>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/inputs.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/reporting.hpp"
#include "analyzer/output/html/document.hpp"
#include "analyzer/output/json/report.hpp"
#include "analyzer/output/redact/redactor.hpp"
#include "analyzer/output/text/markdown.hpp"
#include "analyzer/output/text/report.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::cli::report_command {
namespace {

struct Options {
  InputOptions inputs;
  std::string format = "text";
  std::string output;
  bool redact = false;
  bool no_source = false;
  std::vector<std::string> source_roots;
};

std::optional<Redactor> redactor_for(const Options& options) {
  if (!options.redact) return std::nullopt;
  Redactor redactor;
  for (const std::string& path : options.inputs.paths) redactor.learn_path(path);
  return redactor;
}

Sources sources_for(const Options& options) {
  if (options.redact || options.no_source) return {};
  return options.source_roots.empty() ? Sources::below_working_folder() : Sources::below(options.source_roots);
}

// The straggler is known only after all processes are read. If its chart data was not kept, read its capture again.
void show_straggler(const Report& report, InputOptions inputs, const std::set<std::string>& read,
                    html::ChartSelection& selection) {
  if (!report.straggler || selection.put_first(report.straggler->who)) return;
  const auto is_straggler = [who = report.straggler->who](const Facts& facts) {
    return facts.number(fact::rank) == who.rank && facts.number(fact::pid) == who.pid;
  };
  for (const ProcessSummary& process : report.processes) {
    if (!is_straggler(process.facts) || !read.contains(process.path)) continue;
    inputs.paths = {process.path};
    read_report(inputs, [&](const Analysis& own) {
      if (is_straggler(own.trace.facts)) selection.put_first(html::chart_data_of(own));
    });
    return;
  }
}

std::string html_report(const Options& options) {
  html::require_chart_library();
  Sources sources = sources_for(options);
  std::optional<Redactor> redactor = redactor_for(options);
  html::ChartSelection selection;
  std::set<std::string> read;
  Report report = read_report(options.inputs, [&](const Analysis& own) {
    read.insert(own.trace.path);
    selection.consider(own);
    if (redactor) redactor->learn(own.trace);
  });
  show_straggler(report, options.inputs, read, selection);
  selection.link(report);
  if (redactor) {
    redactor->redact(report);
    for (html::ChartData& charts : selection.chart_data()) charts.host = redactor->host(charts.host);
  }
  std::string page = html::render(report, selection, sources, [&](std::string_view text) {
    return redactor ? redactor->text(text) : std::string(text);
  });
  for (const std::string& file : sources.quoted()) say("the page quotes " + file);
  return page;
}

void write_plain_report(const Options& options, Output& output) {
  std::optional<Redactor> redactor = redactor_for(options);
  Report report = read_report(options.inputs);
  if (redactor) redactor->redact(report);
  if (options.format == "json") return write_json(report, [&](std::string_view piece) { output.write(piece); });
  const SourceLines source(sources_for(options), report, !options.source_roots.empty());
  output.write(options.format == "markdown" ? render_markdown(report, source)
                                            : render_text(report, style_for(output.descriptor()), source));
}

int run(const Options& options) {
  if (!options.source_roots.empty() && (options.format == "json" || options.redact || options.no_source))
    throw UserError("--source-root goes with none of --format json, --redact and --no-source, which quote no source.");
  Output output(options.output, options.inputs.paths);
  if (options.format == "html" && isatty(output.descriptor()) != 0)
    throw UserError("--format html writes a page for a browser. Add -o report.html.");
  if (options.format == "html") {
    output.write(html_report(options));
  } else {
    write_plain_report(options, output);
  }
  output.close();
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  Command command{.name = "report",
                  .summary = "Say what makes a recorded program wait, where, and what a fix would save",
                  .arguments = {format_argument(&options->format, {"text", "json", "markdown", "html"}),
                                output_argument(&options->output),
                                {"--redact", &options->redact, "Hide host names, users, paths and arguments"},
                                {"--source-root", &options->source_roots,
                                 "Quote source lines from below this folder, not the current one", "DIR"},
                                {"--no-source", &options->no_source, "Quote no source lines"}},
                  .run = [options] { return run(*options); }};
  add_input_arguments(command.arguments, options->inputs);
  return command;
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::report_command
