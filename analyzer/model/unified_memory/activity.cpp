#include "analyzer/model/unified_memory/activity.hpp"

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/unified_memory/blame.hpp"
#include "analyzer/model/unified_memory/buffers.hpp"
#include "analyzer/model/unified_memory/survey.hpp"

namespace memtoll::um {
namespace {

constexpr std::uint64_t kTellingMigration = 512 << 10;  // Smaller ones show latency more than bandwidth.

}  // namespace

Activity study(const Trace& trace, const Timeline& timeline) {
  Activity activity;
  if (trace.um.empty()) return activity;

  PageEvents touches;
  Buffers buffers(trace);
  Blame blame(trace, timeline, activity);
  double large_bytes = 0;
  Ns large_time = 0;
  trace.um.for_each([&](const UmEvent& event) {
    std::optional<PageEvent> touch = decode(event);
    if (!touch) return;
    buffers.place(*touch);
    blame.assign(event, *touch);
    touches.push(*touch);
    if (touch->moves() && event.kind != UmKind::dtod && touch->bytes >= kTellingMigration) {
      large_bytes += touch->bytes;
      accumulate(large_time, length(touch->time));
    }
  });
  touches.seal();
  blame.finish();
  activity.migration_rate = bytes_a_second(large_bytes, large_time);

  survey(touches, activity);
  buffers.finish(activity);
  locate_buffers(trace, activity);
  return activity;
}

}  // namespace memtoll::um
