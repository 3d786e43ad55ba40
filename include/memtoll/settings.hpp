// How the command line tells the agent when to record and how much to keep. docs/reference/recording-control.md
// describes it.
#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

#include "memtoll/events.hpp"

namespace memtoll::setting {

// Environment variables. An empty one counts as not set.
inline constexpr const char* paused = "MEMTOLL_PAUSED";
inline constexpr const char* delay = "MEMTOLL_DELAY";
inline constexpr const char* duration = "MEMTOLL_DURATION";
inline constexpr const char* trigger_range = "MEMTOLL_TRIGGER_RANGE";
inline constexpr const char* trigger_profiler_api = "MEMTOLL_TRIGGER_PROFILER_API";
inline constexpr const char* max_size = "MEMTOLL_MAX_SIZE";
inline constexpr const char* whole_graphs = "MEMTOLL_WHOLE_GRAPHS";
inline constexpr const char* no_host_sampling = "MEMTOLL_NO_HOST_SAMPLING";
inline constexpr const char* light = "MEMTOLL_LIGHT";
inline constexpr const char* light_window = "MEMTOLL_LIGHT_WINDOW";
inline constexpr const char* light_period = "MEMTOLL_LIGHT_PERIOD";

// Each parser returns nothing unless the text has the form that the constant below it describes.
std::optional<bool> parse_flag(std::string_view text);
inline constexpr std::string_view kFlagForm = "0 or 1";
std::optional<Ns> parse_time(std::string_view text);
inline constexpr std::string_view kTimeForm = "a time such as 500ms, 30s, 5m or 1.5h";
std::optional<std::int64_t> parse_size(std::string_view text);
inline constexpr std::string_view kSizeForm = "a size of at least 8M, such as 500M or 2G";

// Parses a time in a filter or a budget. The grammar is that of parse_time, except that the time may be negative, and
// only 0 may lack a unit: tables show nanoseconds and reports show seconds, so a bare number could mean either.
// docs/reference/command-line.md describes the grammar.
std::optional<Ns> parse_time_with_unit(std::string_view text);

}  // namespace memtoll::setting

// `memtoll start` and `memtoll stop` talk to running agents through files in the output folder.
namespace memtoll::control_file {

// The request file holds one line: kStart or kStop, a space, and the time of writing in nanoseconds since 1970.
inline constexpr std::string_view kRequest = ".control";
inline constexpr std::string_view kStart = "start";
inline constexpr std::string_view kStop = "stop";

// An agent answers by creating an empty file. Its name joins this prefix, the request's time, kDone or kFailed, and the
// name of the agent's capture.
inline constexpr std::string_view kAnswer = ".answer-";
inline constexpr std::string_view kDone = "-done-";
inline constexpr std::string_view kFailed = "-failed-";

// `memtoll run` creates this entry in an output folder that only one run uses.
inline constexpr std::string_view kRunMark = ".job";

}  // namespace memtoll::control_file
