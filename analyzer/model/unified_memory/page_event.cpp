#include "analyzer/model/unified_memory/page_event.hpp"

#include <algorithm>
#include <bit>

namespace memtoll::um {
namespace {

// From cupti_activity.h.
constexpr std::uint32_t kAccessRead = 1;
constexpr std::uint32_t kAccessPrefetch = 4;
constexpr std::uint32_t kCpuTookPart = 1;
constexpr std::uint32_t kMappedForThrashing = 2;
constexpr std::uint32_t kMappedOutOfMemory = 4;
constexpr std::uint32_t kMappedAfterEviction = 5;

constexpr std::uint64_t kHighestAddress = std::uint64_t{1} << 63;  // Leaves room to add a size.

Action action_of(MigrationCause cause) {
  if (cause == MigrationCause::eviction) return Action::eviction;
  return cause == MigrationCause::user || cause == MigrationCause::access_counters ? Action::planned : Action::demand;
}

}  // namespace

MigrationCause cause_of(const UmEvent& migration) {
  return migration.flags < kCountOf<MigrationCause> ? static_cast<MigrationCause>(migration.flags)
                                                    : MigrationCause::unknown;
}

std::optional<PageEvent> decode(const UmEvent& event) {
  PageEvent page_event{.time = {event.start, std::max(event.start, event.end)},
                       .address = std::min(event.address, kHighestAddress),
                       .bytes = std::clamp<std::uint64_t>(event.value, 1, kMaxBytes)};
  const std::int32_t src_gpu = std::max(event.src, 0);
  const bool cpu_flag = (event.flags & kCpuTookPart) != 0;
  switch (event.kind) {
    case UmKind::htod:
    case UmKind::dtoh:
    case UmKind::dtod:
      page_event.action = action_of(cause_of(event));
      page_event.from = event.kind == UmKind::htod ? kCpu : src_gpu;
      page_event.to = event.kind == UmKind::dtoh ? kCpu : std::max(event.dst, 0);
      page_event.processors = processor(page_event.from);
      if (page_event.action == Action::eviction && page_event.from == kCpu)
        page_event.action = Action::planned;  // Only GPUs evict.
      break;
    case UmKind::cpu_fault:
    case UmKind::gpu_fault:
      page_event.bytes = 1;
      page_event.faults = event.kind == UmKind::cpu_fault ? 1 : std::min(event.value, kMaxBytes);
      page_event.to = event.kind == UmKind::cpu_fault ? kCpu : src_gpu;
      page_event.only_reads = event.flags == kAccessRead || event.flags == kAccessPrefetch;
      break;
    case UmKind::thrashing:
      page_event.action = Action::flagged;
      page_event.processors = static_cast<std::uint32_t>(event.src);
      page_event.to = page_event.processors == 0 ? kCpu : std::countr_zero(page_event.processors);
      if (cpu_flag) page_event.processors |= processor(kCpu);
      break;
    case UmKind::throttling:
      page_event.action = Action::throttle;
      page_event.bytes = 1;
      page_event.to = cpu_flag ? kCpu : std::max(event.src, kCpu);
      break;
    case UmKind::remote_map: {
      const bool full = event.flags == kMappedOutOfMemory || event.flags == kMappedAfterEviction;
      if (!full && event.flags != kMappedForThrashing) return std::nullopt;
      page_event.action = full ? Action::no_room : Action::mapped_for_thrashing;
      page_event.to = std::max({event.src, event.dst, 0});
      page_event.processors = processor(event.src) | processor(event.dst);
      break;
    }
    default:
      return std::nullopt;
  }
  page_event.processors |= processor(page_event.to);
  return page_event;
}

}  // namespace memtoll::um
