// What can be lost while recording or reading. Captures store these names; analyzer/coverage/ words them for the user.
#pragma once
#include <string_view>

namespace memtoll::loss {

// While recording.
inline constexpr std::string_view cupti_dropped = "cupti_dropped";        // Records that CUPTI itself dropped.
inline constexpr std::string_view gpu_records = "gpu_records";            // Discarded at the agent's memory bound.
inline constexpr std::string_view calls = "calls";                        // Likewise, of API calls.
inline constexpr std::string_view nvtx_ranges = "nvtx_ranges";            // Likewise, of NVTX ranges and marks.
inline constexpr std::string_view host_faults = "host_faults";            // Likewise, of the fault counts of copies.
inline constexpr std::string_view stacks = "stacks";                      // Calls recorded without their stack.
inline constexpr std::string_view write_failed = "write_failed";          // Rows that could not be written.
inline constexpr std::string_view kept_open = "kept_open";                // The writer is waiting for a reader.
inline constexpr std::string_view held_back = "held_back";                // Still inside CUPTI when recording ended.
inline constexpr std::string_view cupti_fatal = "cupti_fatal";            // CUPTI shut itself down.
inline constexpr std::string_view cupti_taken_over = "cupti_taken_over";  // Another client took the records.
inline constexpr std::string_view cupti_contested = "cupti_contested";    // The agent resumed while another recorded.
inline constexpr std::string_view no_subscription = "no_subscription";    // Calls recorded without callbacks.
inline constexpr std::string_view whole_graphs = "whole_graphs";          // Launches recorded without their nodes.
inline constexpr std::string_view evicted = "evicted";                    // Old rows removed to bound the file's size.

// While reading.
inline constexpr std::string_view bad_rows = "bad_rows";            // Skipped: they make no sense.
inline constexpr std::string_view copy_sizes = "copy_sizes";        // Copies whose size the file does not give.
inline constexpr std::string_view bad_gpu_times = "bad_gpu_times";  // Counted in totals, but in no saving.

}  // namespace memtoll::loss
