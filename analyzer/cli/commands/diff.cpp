#include "analyzer/output/diff.hpp"

#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/runs.hpp"
#include "analyzer/trace/read/json/values.hpp"

namespace memtoll::cli::diff_command {
namespace {

struct Options {
  std::string before;
  std::string after;
  InputOptions filters;
  std::string steps;
  std::string format = "text";
  std::string output;
};

std::optional<double> work_ratio(const std::string& steps) {
  if (steps.empty()) return std::nullopt;
  const std::vector<std::string> parts = split({steps}, ',');
  const auto count = [&](std::size_t at) {
    const std::int64_t thousandths = parts.size() == 2 ? read::scaled_integer(parts[at], 3).value_or(0) : 0;
    if (thousandths > 0) return static_cast<double>(thousandths);
    throw UserError("--steps needs the steps of BEFORE and of AFTER, such as 200,50, not '" + steps + "'.");
  };
  return count(1) / count(0);
}

int run(const Options& options) {
  const std::optional<double> ratio = work_ratio(options.steps);
  Output output(options.output, {options.before, options.after});
  const diff::Run before = read_with_repeats(options.filters, options.before, options.after);
  const diff::Run after = read_with_repeats(options.filters, options.after, options.before);
  const diff::Diff result = diff::compare_runs(before, after, ratio);
  output.write(options.format == "json" ? render_json(result) : render_text(result, style_for(output.descriptor())));
  output.close();
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  Command command{.name = "diff",
                  .summary = "Say what a change fixed and saved, or how two machines differ",
                  .arguments = {{.names = "BEFORE",
                                 .target = &options->before,
                                 .help = "A capture, a summary, or a folder of them or of repeated runs",
                                 .required = true},
                                {.names = "AFTER",
                                 .target = &options->after,
                                 .help = "The same, of the later run",
                                 .required = true},
                                {.names = "--steps",
                                 .target = &options->steps,
                                 .help = "How much work each run did, if they differ",
                                 .value_name = "N,M"},
                                format_argument(&options->format, {"text", "json"}),
                                output_argument(&options->output)},
                  .run = [options] { return run(*options); }};
  std::vector<Argument> inputs;
  add_input_arguments(inputs, options->filters);
  for (Argument& argument : inputs) {  // --pid is left out, because two runs share no process ids.
    if (argument.names.starts_with('-') && argument.names != "--pid") command.arguments.push_back(std::move(argument));
  }
  return command;
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::diff_command
