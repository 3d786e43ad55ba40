#include "control/settings.hpp"

#include <cstdlib>

#include "memtoll/settings.hpp"

namespace memtoll::agent {
namespace {

std::string text_of(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

Settings read_settings() {
  Settings found{.trigger_range = text_of(setting::trigger_range)};
  const auto read = [&](const char* variable, auto parse, std::string_view form) {
    const std::string text = text_of(variable);
    const auto value = parse(text);
    if (!value && !text.empty()) found.errors.push_back(variable + (" needs " + std::string(form)) + ".");
    return value;
  };
  found.paused = read(setting::paused, setting::parse_flag, setting::kFlagForm) == true;
  found.trigger_profiler_api = read(setting::trigger_profiler_api, setting::parse_flag, setting::kFlagForm) == true;
  found.delay = read(setting::delay, setting::parse_time, setting::kTimeForm);
  found.duration = read(setting::duration, setting::parse_time, setting::kTimeForm);
  found.max_size = read(setting::max_size, setting::parse_size, setting::kSizeForm);
  if (found.duration == 0) found.duration.reset();
  found.no_host_sampling = read(setting::no_host_sampling, setting::parse_flag, setting::kFlagForm) == true;
  found.whole_graphs = read(setting::whole_graphs, setting::parse_flag, setting::kFlagForm) == true;
  found.light = read(setting::light, setting::parse_flag, setting::kFlagForm) == true;
  found.light_window = read(setting::light_window, setting::parse_time, setting::kTimeForm);
  found.light_period = read(setting::light_period, setting::parse_time, setting::kTimeForm);
  if (found.light_window == 0) found.light_window.reset();
  if (found.light_period == 0) found.light_period.reset();
  if (found.whole_graphs && found.light) {
    found.whole_graphs = false;
    found.errors.push_back(setting::whole_graphs + std::string(" cannot go with ") + setting::light + ".");
  }
  if (found.whole_graphs && found.starts_paused()) {
    found.errors.push_back(setting::whole_graphs + std::string(" needs a recording that does not start paused."));
  }
  return found;
}

}  // namespace

std::string Settings::pause_explanation() const {
  std::string what;
  const auto add = [&](const std::string& part) { what += (what.empty() ? "" : ", or ") + part; };
  if (delay > 0) add("the end of the delay");
  if (!trigger_range.empty()) add("an NVTX range named \"" + trigger_range + "\"");
  if (trigger_profiler_api) add("cudaProfilerStart");
  if (!what.empty()) return "The agent waited for " + what + ".";
  return "Nothing started it. cudaProfilerStart does so only with --trigger-profiler-api.";
}

const Settings& settings() {
  static const Settings& read_once = *new Settings(read_settings());
  return read_once;
}

}  // namespace memtoll::agent
