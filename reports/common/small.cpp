#include "reports/common/small.hpp"

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// At this share of copies that follow another, a run has four copies on average.
constexpr double kInBursts = 0.75;
// Copies that spend this share of their time in line are not slow themselves.
constexpr double kQueuing = 0.5;

std::optional<SmallCopy> kind_of(const Timeline& timeline, const SiteCalls& site_calls) {
  std::uint64_t followers = 0;
  for (const GroupId id : site_calls.groups)
    followers += timeline.groups[id].in_burst ? timeline.groups[id].sums.count : 0;
  if (share(site_calls.sums.queued, site_calls.sums.own) >= kQueuing) return SmallCopy::queuing;
  const bool awaited = site_calls.sums.blocking_calls + site_calls.wait_sums.count > 0;
  const bool readback = site_calls.lead->direction == Direction::dtoh && awaited;
  if (readback && site_calls.repeats && site_calls.sums.largest <= kScalar) return SmallCopy::readback;
  if (share(followers, site_calls.sums.count) >= kInBursts) return SmallCopy::burst;
  if (readback) return SmallCopy::readback;
  if (site_calls.lead->direction == Direction::htod && awaited) return SmallCopy::upload;
  return std::nullopt;
}

}  // namespace

std::vector<SiteCalls> small_copies_of_kind(const Timeline& timeline, SmallCopy kind) {
  std::vector<SiteCalls> all_calls = calls_by_site(timeline, [&](const Group& group) {
    const bool within_gpu = group.direction == Direction::dtod && (!group.in_graph || group.captured);
    return group.small && (group.sums.calls > 0 || group.captured) && (within_gpu || is_own_link_copy(timeline, group));
  });
  std::erase_if(all_calls, [&](const SiteCalls& site_calls) { return kind_of(timeline, site_calls) != kind; });
  return all_calls;
}

Estimate<Ns> dispatch_time(Framework framework) {
  const bool interpreted = framework != Framework::runtime && framework != Framework::driver;
  return interpreted ? Estimate<Ns>{3 * kMicrosecond, 10 * kMicrosecond, 25 * kMicrosecond}
                     : Estimate<Ns>{0, 500, kMicrosecond};
}

}  // namespace memtoll
