// The kinds of data that can be lost while recording or reading. Captures store these names, and the analyzer turns
// them into messages for the user.
#pragma once
#include <string_view>

namespace memtoll::loss {

// While recording.
inline constexpr std::string_view cupti_dropped = "cupti_dropped";        // Records that CUPTI itself dropped.
inline constexpr std::string_view gpu_records = "gpu_records";            // Dropped at the agent's memory limit.
inline constexpr std::string_view calls = "calls";                        // API calls dropped from a full queue.
inline constexpr std::string_view nvtx_ranges = "nvtx_ranges";            // NVTX events dropped from a full queue.
inline constexpr std::string_view host_faults = "host_faults";            // Fault counts dropped from a full queue.
inline constexpr std::string_view host_threads = "host_threads";          // Stretches dropped from a full queue.
inline constexpr std::string_view stacks = "stacks";                      // Calls recorded without their stack.
inline constexpr std::string_view write_failed = "write_failed";          // Rows that could not be written.
inline constexpr std::string_view kept_open = "kept_open";                // The writer is waiting for a reader.
inline constexpr std::string_view held_back = "held_back";                // Still inside CUPTI when recording ended.
inline constexpr std::string_view cupti_fatal = "cupti_fatal";            // CUPTI shut itself down.
inline constexpr std::string_view cupti_taken_over = "cupti_taken_over";  // Another client took the records.
inline constexpr std::string_view cupti_contested = "cupti_contested";    // The agent resumed while another recorded.
inline constexpr std::string_view no_subscription = "no_subscription";    // Calls recorded without callbacks.
inline constexpr std::string_view whole_graphs = "whole_graphs";          // Graphs recorded without their nodes.
inline constexpr std::string_view evicted = "evicted";                    // Old rows removed to bound the file's size.

// While reading.
inline constexpr std::string_view bad_rows = "bad_rows";            // Rows skipped because their values are invalid.
inline constexpr std::string_view copy_sizes = "copy_sizes";        // Copies whose size the file does not give.
inline constexpr std::string_view bad_gpu_times = "bad_gpu_times";  // Counted in totals, but in no saving.

}  // namespace memtoll::loss
