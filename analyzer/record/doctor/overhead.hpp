// Measures what recording adds to a CUDA call on this machine.
#pragma once
#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>

#include "analyzer/trace/trace.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {

inline constexpr std::array kOverheads{fact::launch_overhead_ns, fact::async_copy_overhead_ns,
                                       fact::blocking_copy_overhead_ns, fact::wait_overhead_ns,
                                       fact::gpu_copy_overhead_ns};

// Times the same calls in processes with and without the agent, and returns the facts of kOverheads. The captures go
// into `scratch`. Throws std::runtime_error if a process fails.
Facts measure_overhead(std::int32_t ordinal, const std::filesystem::path& agent, const std::filesystem::path& scratch,
                       std::chrono::seconds timeout);

}  // namespace memtoll::doctor
