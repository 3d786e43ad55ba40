#include "reports/common/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll {

Framework framework_of(const RuleInput& input, const SiteCalls& site_calls) {
  return input.timeline.location(*site_calls.lead).framework;
}

sites::CallPurpose purpose_of(const RuleInput& input, const Group& group) {
  return sites::purpose_of(input.trace.stack(group.stack));
}

sites::Directives directives_of(const RuleInput& input, const Group& group) {
  // Their runtimes use the driver's API, so a call of CUDA's runtime is the program's own.
  if (input.timeline.location(group).framework != Framework::driver) return sites::Directives::none;
  return sites::directives_of(input.trace, input.trace.stack(group.stack));
}

LinkKind link_of(const RuleInput& input, const SiteCalls& site_calls) {
  return link_kind(facts_of_gpu(input.trace, site_calls.lead->device));
}

std::string describe_copies(const SiteCalls& site_calls) {
  const Group& lead = *site_calls.lead;
  const std::string host =
      fmt::format("{} memory", lead.host_memory == MemoryKind::unknown ? "host" : word(lead.host_memory));
  const std::string route = lead.direction == Direction::htod   ? fmt::format("from {} to GPU {}", host, lead.device)
                            : lead.direction == Direction::dtoh ? fmt::format("from GPU {} to {}", lead.device, host)
                                                                : fmt::format("within GPU {}", lead.device);
  if (site_calls.sums.count == 1) return fmt::format("1 copy of {} {}", format_bytes(site_calls.sums.bytes), route);
  const bool alike = site_calls.sums.largest * site_calls.sums.count == site_calls.sums.bytes;
  return fmt::format("{} of {}{} ({} in all) {}", counted(site_calls.sums.count, "copy", "copies"),
                     format_bytes(site_calls.sums.mean_bytes()), alike ? "" : " on average",
                     format_bytes(site_calls.sums.bytes), route);
}

std::string describe_pinned_rate(const Rate& rate) {
  return fmt::format("Pinned copies reach {} {}.", format_rate(rate.expected), rate.source);
}

std::string format_busy_share(BusyShare busy) {
  const std::string least = format_percent(busy.least);
  const std::string most = format_percent(busy.most);
  return least == most ? least : fmt::format("{} to {}", least, most);
}

std::string describe_gpu_work(const Timeline& timeline, Interval span) {
  double kernels = 0;
  double copies = 0;
  double bytes = 0;
  for (const Group& group : timeline.groups) {
    const Sums& sums = group.sums;
    const double inside = share(overlap(sums.span, span), length(sums.span));
    kernels += inside * sums.computing;
    if (!group.crosses_link()) continue;
    copies += inside * sums.gpu;
    bytes += inside * sums.bytes;
  }
  const BusyShare busy = timeline.busy_share(span);
  const bool mostly_copies = copies > kernels && busy.least > 0.5 && busy.most - busy.least < 0.1;
  return fmt::format(
      "The GPU was busy about {} of that stretch{}.", format_busy_share(busy),
      mostly_copies ? fmt::format(", mostly copying {}: that volume sets the pace", format_bytes(to_ns(bytes))) : "");
}

}  // namespace memtoll
