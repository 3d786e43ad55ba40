#include "reports/parts/uvm_wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "analyzer/sites/names.hpp"
#include "analyzer/support/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/parts/advice.hpp"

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

std::string describe_origin(const Subject& subject, const Buffer& buffer) {
  const auto site = subject.um.allocation_sites.find(buffer.call);
  return site == subject.um.allocation_sites.end() ? fmt::format("at {:#x}", buffer.base)
                                                   : "from " + describe(site->second);
}

std::string describe_work(const Subject& subject, const Group& group) {
  if (!group.has_op) return subject.trace.name(group.api);
  if (group.kernel == 0) return fmt::format("a {}", word(group.kind));
  return "kernel " + sites::short_name(subject.trace.name(group.kernel));
}

void add_details(const Subject& subject, const Extents& extents, Finding& finding) {
  const auto set = [&](const char* key, std::uint64_t value) {
    finding.details[key] = static_cast<std::int64_t>(std::min<std::uint64_t>(value, INT64_MAX));
  };
  const Extent& worst = extents.worst.front();
  const Bounds bounds(worst);
  finding.details["address"] = fmt::format("{:#x}", bounds.address);
  set("range_bytes", bounds.bytes);
  set("ranges", extents.count);
  set("migrations", extents.total.migrations);
  if (subject.trace.source(Source::um_gpu_faults).recorded()) set("gpu_faults", extents.total.gpu_faults);
  if (subject.trace.source(Source::um_cpu_faults).recorded()) set("cpu_faults", extents.total.cpu_faults);
  if (worst.buffer.bytes == 0) return;
  finding.details["allocation_address"] = fmt::format("{:#x}", worst.buffer.base);
  set("allocation_bytes", worst.buffer.bytes);
  set("offset", bounds.offset);
}

}  // namespace

Location location_of(const Subject& subject, const Actor& actor) {
  if (actor.code) return *actor.code;
  if (actor.group == kNoGroup) {
    return {.site = {.function = describe_processors(processor(actor.device)),
                     .note = "No recorded kernel or call goes with these faults."}};
  }
  return subject.timeline.location(subject.timeline.groups[actor.group]);
}

// A faulting instruction has no stack above it, so the CUDA call before it says more.
Framework framework_of(const Subject& subject, const Actor& actor) {
  if (actor.group == kNoGroup) return location_of(subject, actor).framework;
  return subject.timeline.location(subject.timeline.groups[actor.group]).framework;
}

std::string describe_actor(const Subject& subject, const Actor& actor) {
  if (actor.code) return "the host code at " + describe(actor.code->site);
  if (actor.group == kNoGroup) return describe_processors(processor(actor.device));
  const Group& group = subject.timeline.groups[actor.group];
  if (actor.device != kCpu) return fmt::format("{} on GPU {}", describe_work(subject, group), actor.device);
  return "the host code after " + describe_anchor(subject, actor);
}

std::string label_of(const Subject& subject, const Actor& actor) {
  const NameId kernel =
      actor.device == kCpu || actor.group == kNoGroup ? 0 : subject.timeline.groups[actor.group].kernel;
  return kernel != 0 ? sites::short_name(subject.trace.name(kernel)) : describe(location_of(subject, actor).site);
}

std::string describe_anchor(const Subject& subject, const Actor& actor) {
  const Group& group = subject.timeline.groups[actor.group];
  const Site& site = subject.timeline.location(group).site;
  return describe_work(subject, group) + (site.line != 0 ? " at " + describe(site) : "");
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

std::string describe_extent(const Subject& subject, const Extent& extent) {
  const std::string size = format_bytes(Bounds(extent).bytes);
  if (extent.buffer.bytes == 0) return fmt::format("the {} at {}", size, describe_start(extent));
  std::string allocation =
      fmt::format("the {} allocation {}", format_bytes(extent.buffer.bytes), describe_origin(subject, extent.buffer));
  if (Bounds(extent).bytes == extent.buffer.bytes) return allocation;
  return fmt::format("the {} at {} of {}", size, describe_start(extent), allocation);
}

std::vector<std::string> extent_cells(const Subject& subject, const Extent& extent) {
  return {describe_start(extent), format_bytes(Bounds(extent).bytes),
          extent.buffer.bytes == 0 ? "unknown" : describe_origin(subject, extent.buffer)};
}

std::uint64_t gpu_memory(const Subject& subject, std::int32_t device) {
  const auto facts = subject.trace.devices.find(device);
  if (facts == subject.trace.devices.end()) return 0;
  return std::max<std::int64_t>(0, facts->second.number(fact::memory_bytes).value_or(0));
}

bool exceeds_gpu(const Subject& subject, std::int32_t device) {
  const Activity& um = subject.um;
  const std::uint64_t memory = gpu_memory(subject, device);
  return memory > 0 && (um.peak_managed_bytes > 0 ? um.peak_managed_bytes : um.touched_bytes) > memory;
}

std::string describe_capacity(const Subject& subject, std::int32_t device) {
  const Activity& um = subject.um;
  const std::string managed =
      um.peak_managed_bytes > 0 ? "Managed allocations reach " + format_bytes(um.peak_managed_bytes)
                                : "The program uses at least " + format_bytes(um.touched_bytes) + " of unified memory";
  const std::uint64_t memory = gpu_memory(subject, device);
  if (memory == 0) return fmt::format("{}. The capture does not say how much GPU {} has.", managed, device);
  return fmt::format("{}, and GPU {} has {}.", managed, device, format_bytes(memory));
}

std::string how_to_prefetch(const Subject& subject, const Actor& actor) {
  constexpr Advice kToGpu{.example = "prefetch_to_gpu"};
  constexpr Advice kToCpu{.example = "prefetch_to_cpu"};
  return further_advice(subject, framework_of(subject, actor), actor.device == kCpu ? kToCpu : kToGpu);
}

std::string how_to_keep_on_host(const Subject& subject, const Actor& actor) {
  constexpr Advice kKeepOnHost{.example = "keep_on_host"};
  return further_advice(subject, framework_of(subject, actor), kKeepOnHost);
}

Proposal proposal_about(const Subject& subject, const std::vector<ActorId>& actors, const Extents& extents, Ns stall) {
  const Actor& lead = subject.um.actors[actors.front()];
  const Tally& total = extents.total;
  Proposal proposal{.finding = {.count = total.migrations > 0 ? total.migrations : total.gpu_faults + total.cpu_faults,
                                .bytes = total.bytes,
                                .blocked = stall,
                                .span = total.span,
                                .site = location_of(subject, lead).site},
                    .at_stake = stall,
                    .always_name = stall >= kMillisecond};
  Finding& finding = proposal.finding;
  add_details(subject, extents, finding);
  finding.details["device"] = std::int64_t{lead.device};
  if (lead.group != kNoGroup) {
    const Group& group = subject.timeline.groups[lead.group];
    finding.range = subject.trace.name(group.range);
    if (lead.device != kCpu && group.kernel != 0) finding.details["kernel"] = subject.trace.name(group.kernel);
  }
  std::set<std::string> named{site_key(finding.site)};
  for (const ActorId id : actors) {
    if (finding.other_sites.size() == kMostOtherSites) break;
    Site site = location_of(subject, subject.um.actors[id]).site;
    if (named.insert(site_key(site)).second) finding.other_sites.push_back(std::move(site));
  }
  return proposal;
}

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace memtoll::um
