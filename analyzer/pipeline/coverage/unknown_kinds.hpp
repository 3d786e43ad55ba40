// The "Not seen" entry for copies whose memory may or may not have been pageable.
#pragma once
#include <cstdint>
#include <optional>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::coverage {

NotSeen unknown_memory_kinds(std::uint64_t copies);

// This form also says how long those copies blocked the host. It returns nothing if there are none.
std::optional<NotSeen> unknown_memory_kinds(const Trace& trace, const Timeline& timeline, const Totals& totals);

}  // namespace memtoll::coverage
