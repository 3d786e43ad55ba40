#include "analyzer/record/run/recording_options.hpp"

#include <fmt/core.h>

#include "analyzer/base/error.hpp"
#include "analyzer/record/run/environment.hpp"
#include "memtoll/settings.hpp"

namespace memtoll::record {
namespace {

template <class Parse>
void export_option(const char* option, const std::string& typed, const char* name, Parse parse, std::string_view form) {
  const std::string value = typed.empty() ? variable(name) : typed;
  if (value.empty()) return;
  if (!parse(value)) throw UserError(fmt::format("{} needs {}, not '{}'.", typed.empty() ? name : option, form, value));
  set_everywhere(name, value);
}

bool has_trigger() {
  return variable(setting::trigger_profiler_api) == "1" || !variable(setting::trigger_range).empty() ||
         setting::parse_time(variable(setting::delay)).value_or(0) != 0;
}

}  // namespace

void export_options(const RecordingOptions& recording) {
  using namespace setting;
  constexpr std::size_t kLongestName = 1024;
  const auto is_name = [](const std::string& name) { return name.size() < kLongestName; };
  export_option("--paused", recording.paused ? "1" : "", paused, parse_flag, kFlagForm);
  export_option("--trigger-profiler-api", recording.trigger_profiler_api ? "1" : "", trigger_profiler_api, parse_flag,
                kFlagForm);
  export_option("--trigger-range", recording.trigger_range, trigger_range, is_name, "a name of less than 1,024 bytes");
  export_option("--delay", recording.delay, delay, parse_time, kTimeForm);
  export_option("--duration", recording.duration, duration, parse_time, kTimeForm);
  export_option("--max-size", recording.max_size, max_size, parse_size, kSizeForm);
  export_option("--whole-graphs", recording.whole_graphs ? "1" : "", whole_graphs, parse_flag, kFlagForm);
  export_option("--no-host-sampling", recording.no_host_sampling ? "1" : "", no_host_sampling, parse_flag, kFlagForm);
  export_option("--light", recording.light ? "1" : "", setting::light, parse_flag, kFlagForm);
  export_option("--light-window", recording.light_window, light_window, parse_time, kTimeForm);
  export_option("--light-period", recording.light_period, light_period, parse_time, kTimeForm);
  if (variable(setting::light) != "1" && !(recording.light_window + recording.light_period).empty())
    throw UserError("--light-window and --light-period shape a light recording, so they need --light.");
  if (variable(whole_graphs) == "1" && variable(setting::light) == "1")
    throw UserError("--whole-graphs cannot be switched off and on, so it cannot go with --light.");
  if (variable(whole_graphs) == "1" && (variable(paused) == "1" || has_trigger())) {
    throw UserError("--whole-graphs must record from the start, so it cannot go with --paused, --delay or a trigger.");
  }
}

bool awaits_start() { return variable(setting::paused) == "1" && !has_trigger(); }

}  // namespace memtoll::record
