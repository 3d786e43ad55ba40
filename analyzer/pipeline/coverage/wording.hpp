// Turns the codes that a capture stores for missing data into sentences for the user.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::coverage {

// For a name from reasons.hpp, or one from a later agent. It leaves `what` and `sources` empty.
NotSeen describe_reason(const SourceStatus& status, const Facts& facts);

// For a name from losses.hpp, or one from a later agent.
NotSeen describe_loss(std::string_view name, const Loss& loss);

// "kernels, call stacks and NVTX ranges"
std::string name_sources(const std::vector<Source>& sources);

bool is_unified(Source source);
bool ends_sentence(std::string_view text);

// `text`, followed by what a recorder said, if it said anything.
std::string with_detail(std::string_view text, std::string_view detail);

}  // namespace memtoll::coverage
