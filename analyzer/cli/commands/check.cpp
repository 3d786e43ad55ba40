#include "analyzer/pipeline/check/check.hpp"

#include <fmt/core.h>

#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/cli/output.hpp"
#include "analyzer/cli/runs.hpp"
#include "analyzer/output/check.hpp"

namespace memtoll::cli::check_command {
namespace {

using check::Budget;

// A flag's value, which tells "not given" from "empty". An unset shell variable gives an empty value, and that must not
// silently drop a budget.
struct FlagValue {
  std::string text = std::string(1, '\0');

  bool given() const { return text != FlagValue().text; }
  const std::string& path(std::string_view flag) const {
    if (text.empty()) throw UserError(fmt::format("{} needs a path, and was given an empty one.", flag));
    return text;
  }
};

struct Options {
  InputOptions inputs;
  std::map<Budget, FlagValue> limits;
  FlagValue baseline;
  FlagValue config;
  std::vector<std::string> suppressions;
  std::string format = "text";
  std::string output;
  std::string sarif;
  std::string junit;
  std::string source_root = ".";
  bool no_source = false;
};

check::Policy policy_of(const Options& options) {
  check::Policy policy = options.config.given() ? check::read_policy(options.config.path("--config")) : check::Policy{};
  for (const auto& [budget, setting] : options.limits) {
    if (setting.given()) policy.limits[budget] = parse_limit(budget, setting.text, fmt::format("--{}", word(budget)));
  }
  if (options.baseline.given()) policy.baseline = options.baseline.path("--baseline");
  for (const std::string& text : options.suppressions) policy.suppressions.push_back(check::parse_suppression(text));
  if (policy.limits.empty() && policy.baseline.empty()) {
    throw UserError(
        "there is no budget to check. Give one, such as --max-pageable-bytes 0 or --baseline PATH. See --help.");
  }
  return policy;
}

// The results go to the main output and to the files of --sarif and --junit.
class CheckOutputs {
 public:
  CheckOutputs(const Options& options, const check::Policy& policy) : options_(options) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(options.source_root, ignored)) {
      throw UserError(fmt::format("--source-root needs a folder, and '{}' is none.", options.source_root));
    }
    std::vector<std::string> inputs = options.inputs.paths;
    inputs.push_back(policy.baseline);
    std::set<std::filesystem::path> taken;
    const auto add = [&](const std::string& format, const std::string& path) {
      const std::filesystem::path file =
          path == "-" ? "" : std::filesystem::weakly_canonical(std::filesystem::absolute(path));
      if (!taken.insert(file).second) throw UserError("-o, --sarif and --junit each need a file of their own.");
      if (options.config.given() && std::filesystem::equivalent(options.config.text, file, ignored)) {
        throw UserError(path + " is the config file, and is left alone. Write to another file.");
      }
      formats_.push_back(format);
      files_.emplace_back(path, inputs);
    };
    add(options.format, options.output.empty() ? "-" : options.output);
    if (!options.sarif.empty()) add("sarif", options.sarif);
    if (!options.junit.empty()) add("junit", options.junit);
  }

  // If the run could not be read, nothing is printed. Files are still written, so that they do not keep an earlier
  // pass.
  void write(const check::Result& result) {
    for (std::size_t at = 0; at < files_.size(); ++at) {
      if (result.run == nullptr && files_[at].descriptor() >= 0) continue;
      files_[at].write(render(result, formats_[at], files_[at]));
      files_[at].close();
    }
  }

 private:
  std::string render(const check::Result& result, const std::string& format, const Output& output) const {
    if (format == "json") return render_json(result);
    if (format == "junit") return render_junit(result);
    if (format == "text") return render_text(result, style_for(output.descriptor()));
    const std::string& capture = options_.inputs.paths.empty() ? options_.source_root : options_.inputs.paths.front();
    return render_sarif(result, options_.source_root,
                        options_.config.given() ? options_.config.text
                        : capture.empty()       ? "."
                                                : capture,
                        !options_.no_source);
  }

  const Options& options_;
  std::vector<std::string> formats_;
  std::deque<Output> files_;
};

diff::Run read_baseline(InputOptions inputs, const std::string& path) {
  inputs.paths = {path};
  inputs.pids.clear();
  inputs.latest_run_only = true;
  try {
    if (!inputs.filters() || !find_inputs(inputs.paths, Purpose::report).files.empty()) return read_run(inputs);
    diff::Run whole = read_run({.paths = {path}, .latest_run_only = true});
    whole.report.notes.emplace_back("It is a summary, which cannot be filtered, so all its findings count as known.");
    return whole;
  } catch (const UserError& error) {
    throw UserError(fmt::format("the baseline: {}", error.what()));
  }
}

int run(const Options& options) {
  const check::Policy policy = policy_of(options);
  CheckOutputs outputs(options, policy);
  check::BudgetTotals totals(policy);
  std::optional<diff::Run> current, baseline;
  try {
    current = read_run(options.inputs,
                       [&](const std::vector<diff::Calls>& calls, const TimeUse& time) { totals.add(calls, time); });
    if (!policy.baseline.empty()) baseline = read_baseline(options.inputs, policy.baseline);
  } catch (const std::exception& error) {
    outputs.write(check::unchecked(policy, error.what()));
    throw;
  }
  const check::Result result = check::check_run(policy, *current, totals, baseline ? &*baseline : nullptr);
  outputs.write(result);
  return static_cast<int>(result.outcome);
}

Command make() {
  const auto options = std::make_shared<Options>();
  Command command{.name = "check",
                  .summary = "Hold a run to budgets. Exit status 0 passes, 1 fails, 2 could not tell",
                  .run = [options] { return run(*options); }};
  for (const Budget budget : check::kBudgetsWithLimits) {
    constexpr const char* kValues[] = {"TIME", "SIZE", "N"};
    constexpr const char* kExamples[] = {", such as 200ms or 5%", ", such as 0 or 100MiB", ""};
    const auto unit = static_cast<std::size_t>(unit_of(budget));
    command.arguments.push_back(
        {fmt::format("--{}", word(budget)), &options->limits[budget].text,
         std::string(summary_of(budget)) + (budget == Budget::step_time ? ", such as 80ms" : kExamples[unit]),
         kValues[unit]});
  }
  command.arguments.insert(
      command.arguments.end(),
      {{"--baseline", &options->baseline.text, "Allow no finding that this summary, capture or folder lacks", "PATH"},
       {"--suppress", &options->suppressions, "Leave out a rule, a file or a function", "RULE:FILE:FUNCTION=REASON"},
       {"--config", &options->config.text, "Budgets and suppressions as JSON. Flags override it", "FILE"},
       format_argument(&options->format, {"text", "json", "sarif", "junit"}),
       output_argument(&options->output),
       {"--sarif", &options->sarif, "Also write SARIF here", "FILE"},
       {"--junit", &options->junit, "Also write JUnit XML here", "FILE"},
       {"--source-root", &options->source_root, "The checkout that SARIF's paths start from. The default is here",
        "DIR"},
       {"--no-source", &options->no_source, "Quote no source lines in the SARIF"}});
  add_input_arguments(command.arguments, options->inputs);
  return command;
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::check_command
