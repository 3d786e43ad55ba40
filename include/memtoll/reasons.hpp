// The reasons why a source of data could not be recorded. Captures store these names, and the analyzer turns them into
// messages for the user.
#pragma once
#include <string_view>

namespace memtoll::reason {

// Nothing was recorded.
inline constexpr std::string_view cuda_never_started = "cuda_never_started";
inline constexpr std::string_view agent_not_visible = "agent_not_visible";
inline constexpr std::string_view agent_not_loaded = "agent_not_loaded";
inline constexpr std::string_view environment_cleared = "environment_cleared";
inline constexpr std::string_view output_not_writable = "output_not_writable";
inline constexpr std::string_view cupti_missing = "cupti_missing";
inline constexpr std::string_view cupti_too_old = "cupti_too_old";
inline constexpr std::string_view cupti_driver_mismatch = "cupti_driver_mismatch";
inline constexpr std::string_view cupti_in_use = "cupti_in_use";
inline constexpr std::string_view cupti_failed = "cupti_failed";
inline constexpr std::string_view needs_privilege = "needs_privilege";
inline constexpr std::string_view paused = "paused";  // Recording was paused for the whole run.

// CUPTI refused unified-memory counters.
inline constexpr std::string_view um_platform = "um_platform";
inline constexpr std::string_view um_device = "um_device";
inline constexpr std::string_view um_no_peer_access = "um_no_peer_access";
inline constexpr std::string_view um_mps = "um_mps";
inline constexpr std::string_view virtual_gpu = "virtual_gpu";
inline constexpr std::string_view confidential_computing = "confidential_computing";

inline constexpr std::string_view faults_not_counted = "faults_not_counted";  // By this kernel or sandbox.
inline constexpr std::string_view sampling_refused = "sampling_refused";      // By this kernel or sandbox.
inline constexpr std::string_view nvtx_not_injected = "nvtx_not_injected";
inline constexpr std::string_view no_subscription = "no_subscription";  // CUPTI gives records, but no callbacks.
inline constexpr std::string_view turned_off = "turned_off";            // By a setting.

// Another tool's capture.
inline constexpr std::string_view not_in_format = "not_in_format";
inline constexpr std::string_view not_collected = "not_collected";

}  // namespace memtoll::reason
