#include "analyzer/output/text/stats.hpp"

#include <fmt/core.h>

#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/base/terminal.hpp"
#include "analyzer/cli/inputs.hpp"
#include "analyzer/cli/output.hpp"

namespace memtoll::cli::stats_command {
namespace {

constexpr std::string_view kUsualTables =
    "nvtx_sum,cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum";

struct Options {
  InputOptions inputs;
  std::vector<std::string> reports;
  std::string format = "text";
  std::optional<std::int64_t> rows;
  bool list = false;
  std::string output;
};

void list_tables(Output& output) {
  for (const tables::Spec& spec : tables::all_specs()) {
    output.write(wrapped(fmt::format("{:<24}", spec.name), spec.summary, terminal_width(output.descriptor())));
  }
}

void print_tables(const Options& options, Output& output) {
  if (options.rows.value_or(0) < 0) throw UserError("--rows cannot be negative. Give 0 for all rows.");
  std::vector<std::string> requests = split(options.reports, ',');
  if (requests.empty()) requests = split({std::string(kUsualTables)}, ',');
  tables::StatsBuilder builder;
  for (const std::string& request : requests) {
    const std::size_t colon = std::min(request.find(':'), request.size());
    builder.request(request.substr(0, colon), split({request.substr(colon)}, ':'), options.rows);
  }
  bool has_light = false;
  std::vector<std::string> notes = for_each_trace(options.inputs, [&](Trace&& trace) {
    has_light = has_light || trace.light;
    builder.add(trace);
  });
  if (has_light) {
    notes.emplace_back(
        "These tables cover only the windows of a light recording. Its view call_count has the copies and waits of the "
        "whole run.");
  }
  render_stats(
      builder.finish(std::move(notes), options.inputs.filters()),
      from_word<StatsFormat>(options.format).value_or(StatsFormat::text),
      [&](std::string_view text) { output.write(text); },
      [](std::string_view line) { fmt::print(stderr, "memtoll: {}\n", line); }, terminal_width(output.descriptor()));
}

int run(const Options& options) {
  Output output(options.output, options.inputs.paths);
  options.list ? list_tables(output) : print_tables(options, output);
  output.close();
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  constexpr auto kFormats = words_of(StatsFormat{});
  std::vector<Argument> arguments{
      {"-r,--report", &options->reports, "The tables to print. The default is the five usual summaries", "NAME[,NAME]"},
      {"--list", &options->list, "List the tables"},
      format_argument(&options->format, {kFormats.begin(), kFormats.end()}),
      {"--rows", &options->rows, "The most rows of each table, or 0 for all", "N"},
      output_argument(&options->output)};
  add_input_arguments(arguments, options->inputs);
  return {.name = "stats",
          .summary = "Print tables of a capture, under the names that Nsight Systems gives them",
          .arguments = arguments,
          .run = [options] { return run(*options); }};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::stats_command
