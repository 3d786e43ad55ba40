#include "analyzer/cli/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/progress.hpp"
#include "analyzer/model/steps/phases.hpp"
#include "analyzer/trace/filter.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/settings.hpp"

namespace memtoll::cli {
namespace {

std::optional<Ns> parse_time(std::string_view flag, std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::optional<Ns> time = setting::parse_time_with_unit(text);
  if (time && *time >= -kMaxTime && *time <= kMaxTime) return time;
  throw UserError(fmt::format("{} needs a time with a unit, such as 40us, 200ms, 1.5s or 2min, not '{}'.", flag, text));
}

std::vector<std::int64_t> parse_ids(std::string_view flag, const std::vector<std::string>& values) {
  std::vector<std::int64_t> ids;
  for (const std::string& text : split(values, ',')) {
    std::uint32_t id = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw UserError(fmt::format("{} needs whole numbers, such as 0 or 0,1, not '{}'.", flag, text));
    }
    ids.push_back(id);
  }
  return ids;
}

Filter parse_filter(const InputOptions& options) {
  Filter filter{parse_time("--from", options.from), parse_time("--to", options.to), parse_ids("--pid", options.pids),
                parse_ids("--device", options.devices), options.ranges};
  if (filter.from && filter.to && *filter.from >= *filter.to) throw UserError("--from must be earlier than --to.");
  if (!options.phase.empty() && !(filter.phase = from_word<Phase>(options.phase)))
    throw UserError(fmt::format("--phase needs start-up, loop or teardown, not '{}'.", options.phase));
  return filter;
}

std::string as_typed(const InputOptions& options) {
  std::string text;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) text += fmt::format("{}{} {}", text.empty() ? "" : " ", flag, value);
  };
  add("--from", options.from);
  add("--to", options.to);
  for (const std::string& pid : options.pids) add("--pid", pid);
  for (const std::string& device : options.devices) add("--device", device);
  for (const std::string& range : options.ranges) add("--nvtx", range);
  add("--phase", options.phase);
  return text;
}

std::string list_of(const std::set<std::int64_t>& pids) {
  constexpr std::size_t kShown = 16;
  std::string text;
  std::size_t count = 0;
  for (const std::int64_t pid : pids) {
    if (count++ == kShown) return text + " and more";
    text += fmt::format("{}{}", text.empty() ? "" : ", ", pid);
  }
  return text.empty() ? "none" : text;
}

}  // namespace

void add_input_arguments(std::vector<Argument>& arguments, InputOptions& options) {
  arguments.insert(arguments.begin(), {"PATH", &options.paths, "Captures, or folders of them", ""});
  arguments.insert(
      arguments.end(),
      {{"--from", &options.from, "Only what starts at or after this time, such as 1.5s or 200ms", "TIME"},
       {"--to", &options.to, "Only what starts before this time", "TIME"},
       {"--pid", &options.pids, "Only these processes", "PID[,PID]"},
       {"--device", &options.devices, "Only the work of these GPUs", "N[,N]"},
       {"--nvtx", &options.ranges, "Only what starts inside NVTX ranges of this name; * stands for any text", "NAME"},
       {"--phase", &options.phase, "Only this part of the run: start-up, loop or teardown", "PHASE"}});
}

std::vector<std::string> for_each_trace(const InputOptions& options, const TraceSink& sink) {
  if (options.paths.empty()) throw UserError("PATH is required: give a capture, or a folder of them. See --help.");
  Filter filter = parse_filter(options);
  filter.keep_background = options.keep_background;
  Inputs inputs = find_inputs(options.paths);
  for (const auto& [file, sentence] : inputs.unreadable) inputs.notes.push_back("Left out: " + sentence);
  std::vector<Filtered> emptied;  // Kept only until something matches.
  std::set<std::int64_t> pids;
  bool wanted_process = false;
  bool matched = false;
  const TraceSink filtering = [&](Trace&& trace) {
    const std::optional<std::int64_t> pid = trace.facts.number(fact::pid);
    if (pid) pids.insert(*pid);
    const bool wanted = filter.pids.empty() || std::ranges::count(filter.pids, pid) > 0;
    if (filter.phase && wanted && trace.light) {
      throw UserError(
          fmt::format("{} is a light recording, which does not know exactly where its loop begins and ends. Use --from "
                      "and --to in place of --phase.",
                      trace.path));
    }
    if (filter.phase && wanted) trace.phases = find_phases(trace);
    Filtered filtered = apply(filter, std::move(trace));
    matched |= filtered.why_empty.empty();
    if (filtered.why_empty.empty()) return sink(std::move(filtered.trace));
    if (matched || (wanted && !wanted_process)) emptied.clear();
    wanted_process |= wanted;
    if (!matched && wanted == wanted_process) emptied.push_back(std::move(filtered));
  };
  Progress progress(inputs.files.size());
  for (const std::filesystem::path& file : inputs.files) progress.read(file, options.filters() ? filtering : sink);
  if (matched) {
    inputs.notes.push_back(fmt::format("This covers only what matches {}.", as_typed(options)));
  } else if (!emptied.empty()) {
    inputs.notes.push_back(fmt::format("Nothing matches {}. {}{}", as_typed(options), emptied.front().why_empty,
                                       wanted_process ? "" : fmt::format(" The ids are: {}.", list_of(pids))));
    for (Filtered& filtered : emptied) sink(std::move(filtered.trace));
  }
  return std::move(inputs.notes);
}

std::vector<std::string> split(const std::vector<std::string>& values, char separator) {
  std::vector<std::string> parts;
  for (const std::string& value : values) {
    for (std::size_t at = 0, end = 0; at < value.size(); at = end + 1) {
      end = std::min(value.find(separator, at), value.size());
      if (end > at) parts.push_back(value.substr(at, end - at));
    }
  }
  return parts;
}

}  // namespace memtoll::cli
