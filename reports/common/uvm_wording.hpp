// Phrases that the unified-memory rules share.
#pragma once
#include <string>
#include <vector>

#include "analyzer/model/unified_memory/activity.hpp"
#include "reports/rule.hpp"

namespace memtoll::um {

// For a kernel, its launch. For the host, the faulting code if it is known, or else the CUDA call before it.
Location location_of(const RuleInput& input, const Accessor& accessor);
Framework framework_of(const RuleInput& input, const Accessor& accessor);

// "kernel add on GPU 0", "the host code after cudaDeviceSynchronize at app.cu:40"
std::string describe_accessor(const RuleInput& input, const Accessor& accessor);

// For a table: "add", "app.cu:40".
std::string label_of(const RuleInput& input, const Accessor& accessor);

// "cudaDeviceSynchronize at app.cu:40". The accessor must have a group.
std::string describe_group_of(const RuleInput& input, const Accessor& accessor);

// "the CPU", "GPU 1", "the CPU, GPU 0 and GPU 1"
std::string describe_processors(Processors processors);

// "0x7f3a00200000", or "offset 0x200000" in a known allocation.
std::string describe_start(const Extent& extent);

// "64.0 MiB at offset 0x200000 of the 8.00 GiB allocation from pool.py:12"
std::string describe_extent(const RuleInput& input, const Extent& extent);

// The cells under kExtentColumns.
inline const std::vector<std::string> kExtentColumns{"start", "size", "allocation"};
std::vector<std::string> extent_cells(const RuleInput& input, const Extent& extent);

// "Managed allocations reach 96.0 GiB, and GPU 0 has 80.0 GiB."
std::string describe_capacity(const RuleInput& input, std::int32_t device);
std::uint64_t gpu_memory(const RuleInput& input, std::int32_t device);  // 0 if unknown.
bool exceeds_gpu(const RuleInput& input, std::int32_t device);

// Sentences to append to a fix, in the terms of the accessor's library. The prefetch goes to the accessor's processor.
std::string how_to_prefetch(const RuleInput& input, const Accessor& accessor);
std::string how_to_keep_on_host(const RuleInput& input, const Accessor& accessor);

// A proposal with the figures and the worst extent of `extents`. The first accessor gives the finding's site, and the
// rest give its other sites.
Proposal proposal_about(const RuleInput& input, const std::vector<AccessorId>& accessors, const Extents& extents,
                        Ns stall);

std::string capitalized(std::string text);

}  // namespace memtoll::um
