// What `memtoll try` ran and measured.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/pipeline/diff/change.hpp"
#include "analyzer/pipeline/trial/variables.hpp"

namespace memtoll::trial {

// One unrecorded run of the command.
struct Measurement {
  Ns whole = 0;
  std::optional<Ns> start_up;     // Until one of its processes opened the GPU, if that was seen.
  std::uint64_t peak_memory = 0;  // Resident in the host's memory, over all its processes.
  std::uint64_t page_faults = 0;
};

// The runs with one setting, or those without any.
struct Runs {
  std::vector<Measurement> all;
  // The medians of `all`.
  std::uint64_t peak_memory = 0;
  std::uint64_t page_faults = 0;
};

enum class Verdict : std::uint8_t { gain, loss, no_gain, could_not_tell };
constexpr auto words_of(Verdict /*tag*/) { return std::array{"gain", "loss", "no_gain", "could_not_tell"}; }

enum class Span : std::uint8_t { whole, from_gpu_open };
constexpr auto words_of(Span /*tag*/) { return std::array{"whole", "from_gpu_open"}; }

struct Candidate {
  std::string name;
  Variables variables;  // Those that it changes, with their whole values.
  std::string effect;   // These three are empty for the user's own setting.
  std::string trap;
  std::vector<std::string> evidence;  // The findings that it fits, such as "pin-churn at train.py:88".
  std::string line;                   // The command with this setting, for a shell.

  Runs runs;
  Verdict verdict = Verdict::could_not_tell;
  Span judged_by = Span::whole;
  bool start_up_offsets = false;      // The start-up changed the other way, by much of what the rest did.
  std::optional<diff::Change> whole;  // Empty with fewer than two rounds.
  std::optional<diff::Change> from_gpu_open;

  const diff::Change& judged() const { return judged_by == Span::whole ? whole.value() : from_gpu_open.value(); }
};

// A setting that fits a finding, and was not tried.
struct Skipped {
  std::string name;
  std::string reason;
};

enum class Ending : std::uint8_t { finished, interrupted, run_failed, not_recorded };
constexpr auto words_of(Ending /*tag*/) { return std::array{"finished", "interrupted", "run_failed", "not_recorded"}; }

struct Trial {
  std::vector<std::string> command;
  Ending ending = Ending::finished;
  std::size_t planned_rounds = 0;
  std::size_t rounds = 0;  // Those that were completed. A round runs the command as it is, and with each setting.
  std::optional<Measurement> first_run;  // The recorded run or the warm-up. It is not compared.
  Runs baseline;
  std::vector<Candidate> candidates;
  std::optional<std::size_t> best;  // The candidate that gains most, if any gains.
  std::vector<Skipped> skipped;
  std::vector<std::string> other_findings;  // Those that no setting fits.
  std::vector<std::string> not_seen;        // Gaps in the recording that could hide a finding.
  std::vector<std::string> notes;
};

}  // namespace memtoll::trial
