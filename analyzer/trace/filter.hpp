// Cuts a trace down to what the user asked for. What comes after sees an ordinary trace.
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
  bool keep_background = false;     // Calls and GPU work that fail, but lie among those that pass, are only marked.
};

struct Filtered {
  // Sealed. Its `windows` are the spans that passed. If nothing did, it has the whole process's facts and no events,
  // and each of its sources says that it was filtered out.
  Trace trace;
  std::string why_empty;  // For the user. Empty if anything passed.
};

// A call passes by its start, and takes its GPU work along, however late that ran.
Filtered apply(const Filter& filter, Trace trace);

}  // namespace memtoll
