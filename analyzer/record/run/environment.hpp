// How the agent gets into a program: through variables that the CUDA driver and NVTX read.
#pragma once
#include <filesystem>
#include <optional>
#include <string>

#include "analyzer/record/run/job.hpp"

namespace memtoll::record {

inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kOutputVariable = "MEMTOLL_OUTPUT";

// Empty if it is not set.
std::string variable(const char* name);

// Sets a variable in this process, so that its children and their containers inherit it.
void set_everywhere(const std::string& name, const std::string& value);

// The agent that was installed with this program. Throws UserError, which lists where it looked.
std::filesystem::path find_agent();

// MEMTOLL_OUTPUT, else memtoll-out.
std::filesystem::path default_output();

// Sets the variables in this process, for its children. Both paths are absolute.
void inject(const std::filesystem::path& agent, const std::filesystem::path& run_folder);

// Tells the agents which task of a job they belong to. Outside a job, it clears what an outer launcher has set.
void name_task(const std::optional<Task>& task);

// The library of another tool that the driver would load in the agent's place.
std::optional<std::string> other_injection();

}  // namespace memtoll::record
