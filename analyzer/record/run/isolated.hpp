// Runs work that calls NVIDIA's libraries in a child process, because a faulty driver can crash or hang its caller.
#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "analyzer/trace/trace.hpp"

namespace memtoll::record {

// Sends a fact to the parent at once. `device` is a GPU, or kCpu for the host.
using SendFact = std::function<void(std::int32_t device, std::string_view key, const std::string& value)>;

struct ChildResult {
  std::map<std::int32_t, Facts> facts;  // Facts that were sent before a failure are kept.
  std::string failure;                  // What the work threw, or how it died. Empty if it finished.
  std::string printed;                  // The start of what it wrote to stdout and stderr.
};

// The child is killed if it sends no fact for `timeout`. Otherwise it ends by exit(), so its atexit handlers run.
ChildResult run_isolated(const std::function<void(const SendFact&)>& work, std::chrono::seconds timeout);

}  // namespace memtoll::record
