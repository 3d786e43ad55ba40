// Writes slices in the JSON trace event format, which Perfetto reads.
#pragma once
#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/output/export/slices.hpp"

namespace memtoll::exporting {

using Write = std::function<void(std::string_view)>;

// What the user should know of how these slices are drawn.
std::vector<std::string> caveats(const Slices& slices);

// `slices.all` must be sealed. `notes` are stored in the file. `written` counts the slices.
void write_trace_events(const Slices& slices, const std::vector<std::string>& notes, const Write& write,
                        std::atomic<std::uint64_t>& written);

}  // namespace memtoll::exporting
