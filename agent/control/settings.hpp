// The settings from environment variables that say when to record and how much to keep.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll::agent {

struct Settings {
  bool paused = false;
  bool trigger_profiler_api = false;
  bool whole_graphs = false;
  bool no_host_sampling = false;
  bool light = false;
  std::optional<Ns> light_window;
  std::optional<Ns> light_period;
  std::string trigger_range;
  std::optional<Ns> delay;
  std::optional<Ns> duration;
  std::optional<std::int64_t> max_size;
  std::vector<std::string> errors;  // One sentence for each variable that was ignored.

  bool starts_paused() const { return paused || trigger_profiler_api || !trigger_range.empty() || delay > 0; }
  // Says what the agent was waiting for. The report shows this if recording never started.
  std::string pause_explanation() const;
};

// Returns the settings as they were when the agent library was loaded.
const Settings& settings();

}  // namespace memtoll::agent
