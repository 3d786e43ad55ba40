#include "reports/common/uvm_wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/advice.hpp"

namespace memtoll::um {
namespace {

constexpr std::size_t kMostOtherSites = 8;

// The part of an extent that lies inside its allocation, which need not end on a page.
struct Bounds {
  explicit Bounds(const Extent& extent) : address(std::max(extent.begin, extent.buffer.base)) {
    bytes = extent.end - std::min(extent.end, address);
    offset = address - extent.buffer.base;
    if (offset < extent.buffer.bytes) bytes = std::min(bytes, extent.buffer.bytes - offset);
  }

  std::uint64_t address;
  std::uint64_t offset;
  std::uint64_t bytes;
};

std::string describe_origin(const RuleInput& input, const Buffer& buffer) {
  const auto site = input.um.allocation_sites.find(buffer.call);
  return site == input.um.allocation_sites.end() ? fmt::format("at {:#x}", buffer.base)
                                                 : "from " + describe(site->second);
}

std::string describe_work(const RuleInput& input, const Group& group) {
  if (!group.has_op) return input.trace.name(group.api);
  if (group.kernel == 0) return fmt::format("a {}", word(group.kind));
  return "kernel " + short_name(input.trace.name(group.kernel));
}

void add_details(const RuleInput& input, const Extents& extents, Finding& finding) {
  const auto set = [&](const char* key, std::uint64_t value) {
    finding.details[key] = static_cast<std::int64_t>(std::min<std::uint64_t>(value, INT64_MAX));
  };
  const Extent& worst = extents.worst.front();
  const Bounds bounds(worst);
  finding.details["address"] = fmt::format("{:#x}", bounds.address);
  set("range_bytes", bounds.bytes);
  set("ranges", extents.count);
  set("migrations", extents.total.migrations);
  if (input.trace.source(Source::um_gpu_faults).recorded()) set("gpu_faults", extents.total.gpu_faults);
  if (input.trace.source(Source::um_cpu_faults).recorded()) set("cpu_faults", extents.total.cpu_faults);
  if (worst.buffer.bytes == 0) return;
  finding.details["allocation_address"] = fmt::format("{:#x}", worst.buffer.base);
  set("allocation_bytes", worst.buffer.bytes);
  set("offset", bounds.offset);
}

}  // namespace

Location location_of(const RuleInput& input, const Accessor& accessor) {
  if (accessor.code) return *accessor.code;
  if (accessor.group == kNoGroup) {
    return {.site = {.function = describe_processors(processor(accessor.device)),
                     .note = "No recorded kernel or call goes with these faults."}};
  }
  return input.timeline.location(input.timeline.groups[accessor.group]);
}

// A faulting instruction has no call stack, so the framework is taken from the CUDA call before it.
Framework framework_of(const RuleInput& input, const Accessor& accessor) {
  if (accessor.group == kNoGroup) return location_of(input, accessor).framework;
  return input.timeline.location(input.timeline.groups[accessor.group]).framework;
}

std::string describe_accessor(const RuleInput& input, const Accessor& accessor) {
  if (accessor.code) return "the host code at " + describe(accessor.code->site);
  if (accessor.group == kNoGroup) return describe_processors(processor(accessor.device));
  const Group& group = input.timeline.groups[accessor.group];
  if (accessor.device != kCpu) return fmt::format("{} on GPU {}", describe_work(input, group), accessor.device);
  return "the host code after " + describe_group_of(input, accessor);
}

std::string label_of(const RuleInput& input, const Accessor& accessor) {
  const NameId kernel =
      accessor.device == kCpu || accessor.group == kNoGroup ? 0 : input.timeline.groups[accessor.group].kernel;
  return kernel != 0 ? short_name(input.trace.name(kernel)) : describe(location_of(input, accessor).site);
}

std::string describe_group_of(const RuleInput& input, const Accessor& accessor) {
  const Group& group = input.timeline.groups[accessor.group];
  const Site& site = input.timeline.location(group).site;
  return describe_work(input, group) + (site.line != 0 ? " at " + describe(site) : "");
}

std::string describe_processors(Processors processors) {
  std::string text;
  for (Processors rest = std::rotl(processors, 1); rest != 0; rest &= rest - 1) {  // The CPU comes first.
    if (!text.empty()) text += std::has_single_bit(rest) ? " and " : ", ";
    const int gpu = std::countr_zero(rest) - 1;
    text += gpu < 0 ? "the CPU" : fmt::format("GPU {}", gpu);
  }
  return text;
}

std::string describe_start(const Extent& extent) {
  return fmt::format("{}{:#x}", extent.buffer.bytes == 0 ? "" : "offset ", Bounds(extent).offset);
}

std::string describe_extent(const RuleInput& input, const Extent& extent) {
  const std::string size = format_bytes(Bounds(extent).bytes);
  if (extent.buffer.bytes == 0) return fmt::format("the {} at {}", size, describe_start(extent));
  std::string allocation =
      fmt::format("the {} allocation {}", format_bytes(extent.buffer.bytes), describe_origin(input, extent.buffer));
  if (Bounds(extent).bytes == extent.buffer.bytes) return allocation;
  return fmt::format("the {} at {} of {}", size, describe_start(extent), allocation);
}

std::vector<std::string> extent_cells(const RuleInput& input, const Extent& extent) {
  return {describe_start(extent), format_bytes(Bounds(extent).bytes),
          extent.buffer.bytes == 0 ? "unknown" : describe_origin(input, extent.buffer)};
}

std::uint64_t gpu_memory(const RuleInput& input, std::int32_t device) {
  const auto facts = input.trace.devices.find(device);
  if (facts == input.trace.devices.end()) return 0;
  return std::max<std::int64_t>(0, facts->second.number(fact::memory_bytes).value_or(0));
}

bool exceeds_gpu(const RuleInput& input, std::int32_t device) {
  const Activity& um = input.um;
  const std::uint64_t memory = gpu_memory(input, device);
  return memory > 0 && (um.peak_managed_bytes > 0 ? um.peak_managed_bytes : um.touched_bytes) > memory;
}

std::string describe_capacity(const RuleInput& input, std::int32_t device) {
  const Activity& um = input.um;
  const std::string managed =
      um.peak_managed_bytes > 0 ? "Managed allocations reach " + format_bytes(um.peak_managed_bytes)
                                : "The program uses at least " + format_bytes(um.touched_bytes) + " of unified memory";
  const std::uint64_t memory = gpu_memory(input, device);
  if (memory == 0) return fmt::format("{}. The capture does not say how much GPU {} has.", managed, device);
  return fmt::format("{}, and GPU {} has {}.", managed, device, format_bytes(memory));
}

std::string how_to_prefetch(const RuleInput& input, const Accessor& accessor) {
  constexpr Advice kToGpu{.example = "prefetch_to_gpu"};
  constexpr Advice kToCpu{.example = "prefetch_to_cpu"};
  return further_advice(input, framework_of(input, accessor), accessor.device == kCpu ? kToCpu : kToGpu);
}

std::string how_to_keep_on_host(const RuleInput& input, const Accessor& accessor) {
  constexpr Advice kKeepOnHost{.example = "keep_on_host"};
  return further_advice(input, framework_of(input, accessor), kKeepOnHost);
}

Proposal proposal_about(const RuleInput& input, const std::vector<AccessorId>& accessors, const Extents& extents,
                        Ns stall) {
  const Accessor& lead = input.um.accessors[accessors.front()];
  const Tally& total = extents.total;
  Proposal proposal{.finding = {.count = total.migrations > 0 ? total.migrations : total.gpu_faults + total.cpu_faults,
                                .bytes = total.bytes,
                                .blocked = stall,
                                .span = total.span,
                                .site = location_of(input, lead).site},
                    .at_stake = stall,
                    .always_list = stall >= kMillisecond};
  Finding& finding = proposal.finding;
  add_details(input, extents, finding);
  finding.details["device"] = std::int64_t{lead.device};
  const bool repeats = total.passes() >= kLoop || total.most_moves / 2 >= kLoop;
  place_in_run(input.timeline, input.timeline.phases.phase_at(total.span.start), kNoLoop, repeats, finding);
  if (lead.group != kNoGroup) {
    const Group& group = input.timeline.groups[lead.group];
    place_in_run(input.timeline, group.phase, group.loop, repeats && (group.repeats || !group.phase), finding);
    finding.range = input.trace.name(group.range);
    if (lead.device != kCpu && group.kernel != 0) finding.details["kernel"] = input.trace.name(group.kernel);
  }
  std::set<std::string> named{site_key(finding.site)};
  for (const AccessorId id : accessors) {
    if (finding.other_sites.size() == kMostOtherSites) break;
    Site site = location_of(input, input.um.accessors[id]).site;
    if (named.insert(site_key(site)).second) finding.other_sites.push_back(std::move(site));
  }
  return proposal;
}

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace memtoll::um
