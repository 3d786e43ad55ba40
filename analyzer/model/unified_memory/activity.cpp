#include "analyzer/model/unified_memory/activity.hpp"

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/unified_memory/blame.hpp"
#include "analyzer/model/unified_memory/buffers.hpp"
#include "analyzer/model/unified_memory/survey.hpp"

namespace memtoll::um {
namespace {

constexpr std::uint64_t kMinMigrationForRate = 512 << 10;  // Smaller ones show latency more than bandwidth.

}  // namespace

Activity analyze_activity(const Trace& trace, const Timeline& timeline) {
  Activity activity;
  if (trace.um.empty()) return activity;

  PageEvents page_events;
  Buffers buffers(trace);
  Blame blame(trace, timeline, activity);
  double large_bytes = 0;
  Ns large_time = 0;
  trace.um.for_each([&](const UmEvent& event) {
    std::optional<PageEvent> page_event = decode(event);
    if (!page_event) return;
    buffers.place(*page_event);
    blame.assign(event, *page_event);
    page_events.push(*page_event);
    if (page_event->moves() && event.kind != UmKind::dtod && page_event->bytes >= kMinMigrationForRate) {
      large_bytes += page_event->bytes;
      accumulate(large_time, length(page_event->time));
    }
  });
  page_events.seal();
  blame.finish();
  activity.migration_rate = bytes_a_second(large_bytes, large_time);

  survey(page_events, activity);
  buffers.finish(activity);
  locate_buffers(trace, activity);
  return activity;
}

}  // namespace memtoll::um
