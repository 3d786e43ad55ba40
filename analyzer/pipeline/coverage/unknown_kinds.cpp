#include "analyzer/pipeline/coverage/unknown_kinds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/analyze/costs.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {

NotSeen unknown_memory_kinds(std::uint64_t copies) {
  return {.what = "the kind of memory in " + counted(copies, "copy", "copies"),
          .code = std::string(gap_code::unknown_memory_kind),
          .reason = "The recorder did not say whether it was pageable.",
          .next_step = "Record the program with `memtoll run` and a current CUPTI."};
}

std::optional<NotSeen> unknown_memory_kinds(const Trace& trace, const Timeline& timeline, const Totals& totals) {
  const std::uint64_t copies = copies_of_unknown_kind(totals);
  if (copies == 0) return std::nullopt;
  NotSeen entry = unknown_memory_kinds(copies);
  if (trace.light) entry.next_step = "Record the program without --light, and with a current CUPTI.";
  if (trace.facts.text(fact::platform) == "rocm") {
    entry.reason = "This trace is from ROCm, which does not say whether host memory is pageable or pinned.";
    entry.next_step = "Look in the code whether those buffers are pinned.";
  }

  std::map<std::pair<NameId, std::uint32_t>, Ns> blocked;  // By function and location.
  Ns in_all = 0;
  for (const Group& group : timeline.groups) {
    if (!group.is_copy() || !group.crosses_link() || group.host_memory != MemoryKind::unknown) continue;
    accumulate(blocked[{group.api, group.location}], blocked_in(timeline, group));
    accumulate(in_all, blocked_in(timeline, group));
  }
  if (in_all < kMillisecond) return entry;
  const auto& [where, longest] = *std::ranges::max_element(blocked, {}, [](const auto& pair) { return pair.second; });
  const Site& site = timeline.locations[where.second].site;
  entry.reason += fmt::format(" These copies blocked the host for {}{} in {}{}.", format_duration(in_all),
                              longest < in_all ? fmt::format(", {} of it", format_duration(longest)) : "",
                              trace.name(where.first), site.file.empty() ? "" : " at " + describe(site));
  return entry;
}

}  // namespace memtoll::coverage
