#include "analyzer/model/timeline/occupancy.hpp"

#include <algorithm>
#include <array>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/time_parts.hpp"

namespace memtoll {

void Occupancy::add(const TimelineNode& node, const Group& group) {
  uses_.push({node.op_start, node.op_end, node.group, node.gpu, group.crosses_link()});
}

void Occupancy::add_untimed(Interval span) {
  uses_.push({span.start, span.end, kNoGroup, 0, false});
  any_untimed_ = true;
}

// The wait takes effect when the GPU is done, so that it sorts after the work that it waited for.
void Occupancy::add_wait(const TimelineNode& node) {
  const Ns done = std::min(node.end, node.has_op() ? node.op_end : node.start + node.waited);
  if (done > node.start) uses_.push({done, done + (node.end - node.start), kNoGroup, 0, false, true});
}

void Occupancy::finish(Timeline& timeline) {
  struct Gpu {
    Ns kernels_until = -kMaxTime;
    std::array<Use, 2> copies{};  // The latest copy in each direction. Each copy engine runs one at a time.
  };
  std::array<Gpu, kMaxGpus> gpus;
  const auto credit = [&](const Use& copy, Interval other, Ns Sums::*beside) {
    const Ns shared = overlap({copy.start, copy.end}, other);
    if (shared > 0) accumulate(timeline.groups[copy.group].sums.*beside, shared);
  };

  const Loop* loop = timeline.loop();
  TimePartsCounter parts(loop != nullptr ? loop->span() : timeline.active, timeline.windows,
                         loop != nullptr ? loop->median_step : 0);
  uses_.seal();
  uses_.for_each([&](const Use& use) {
    if (use.is_wait) return parts.add_wait(use.start, use.end - use.start);
    if (any_untimed_) timeline.gpu_maybe_busy.add({use.start, use.end});
    if (use.group == kNoGroup) return parts.add_work(TimePart::untimed, {use.start, use.end});
    if (const Group& group = timeline.groups[use.group]; !group.background)
      parts.add_work(group.is_copy() ? TimePart::copies : TimePart::kernels, {use.start, use.end});
    timeline.gpu_busy.add({use.start, use.end});
    Gpu& gpu = gpus[use.gpu];
    if (use.crosses_link) {
      const std::size_t way = timeline.groups[use.group].direction == Direction::htod ? 0 : 1;
      const Use& opposite = gpu.copies[1 - way];
      gpu.copies[way] = use;
      credit(use, {use.start, gpu.kernels_until}, &Sums::beside_kernels);
      credit(use, {opposite.start, opposite.end}, &Sums::beside_other_way);
      credit(opposite, {use.start, use.end}, &Sums::beside_other_way);
    } else if (use.end > gpu.kernels_until) {
      const Interval added{std::max(use.start, gpu.kernels_until), use.end};
      credit(use, added, &Sums::computing);
      for (const Use& copy : gpu.copies) credit(copy, added, &Sums::beside_kernels);
      gpu.kernels_until = use.end;
    }
  });
  timeline.time_parts = parts.finish();
}

}  // namespace memtoll
