// Work that calls NVIDIA's libraries runs in a child process, because a sick driver can crash or hang its caller.
#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "analyzer/trace/trace.hpp"

namespace memtoll::record {

// Sends a fact about a GPU, or with kCpu about the host, to the parent at once.
using SendFact = std::function<void(std::int32_t device, std::string_view key, const std::string& value)>;

struct Answers {
  std::map<std::int32_t, Facts> facts;  // What was told before any failure is kept.
  std::string failure;                  // What the work threw, or how it died. Empty if it finished.
  std::string printed;                  // The start of what it wrote to stdout and stderr.
};

// The child is killed when it has told nothing for `patience`. It ends by exit(), so its atexit handlers run.
Answers run_isolated(const std::function<void(const SendFact&)>& work, std::chrono::seconds patience);

}  // namespace memtoll::record
