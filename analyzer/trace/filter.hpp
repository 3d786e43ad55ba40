// Filters a trace down to what the user asked for. Later stages see an ordinary trace.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// An event must pass every part that is set. Within a list, one match is enough.
struct Filter {
  std::optional<Ns> from;
  std::optional<Ns> to;
  std::vector<std::int64_t> pids;
  std::vector<std::int64_t> devices;
  std::vector<std::string> ranges;  // Names of NVTX ranges, in which '*' stands for any text.
  std::optional<Phase> phase;       // The trace must have its `phases`.
  // Rejected calls and GPU work that lie between accepted ones are kept, and marked as background.
  bool keep_background = false;
};

// The reason that each source of a process gives, if nothing of that process passes.
inline constexpr std::string_view kFilteredOut = "filtered_out";

struct Filtered {
  // A sealed trace whose `windows` are the spans that passed. If nothing passed, it has the whole process's facts and
  // no events, and each of its sources says that it was filtered out.
  Trace trace;
  std::string why_empty;  // For the user. Empty if anything passed.
};

// A call is filtered by its start time. Its GPU work stays with it, however late that work ran.
Filtered apply(const Filter& filter, Trace trace);

}  // namespace memtoll
