#include "analyzer/model/host/gaps.hpp"

#include <algorithm>

namespace memtoll {
namespace {

// The agent samples only longer gaps, and a shorter one is no wait that could set a loop's pace.
constexpr Ns kShortestSampledGap = kMillisecond;
constexpr Ns kLatestFirstSample = 3 * kMillisecond;
constexpr std::size_t kMostGapsBeforeAnUpload = 64;

void keep_longer(PlaceTime& longest, const PlaceTime& other) {
  if (other.time > longest.time) longest = other;
}

}  // namespace

HostGaps::HostGaps(const Trace& trace, Timeline& timeline, const Threads& threads)
    : timeline_(timeline), threads_(threads), paces_(timeline), lines_(trace, timeline) {
  if (!trace.host.empty()) samples_.emplace(trace, timeline.host);
}

void HostGaps::explain(TimelineNode& node, const Call& call) {
  if (node.has_call) {
    const Group& group = timeline_.groups[node.group];
    uploads_[node.thread] = uploads_[node.thread] || group.direction == Direction::htod;
    samples_ ? explain_seen(node, call, *samples_) : explain_unseen(node);
    if (samples_ && node.has_op() && !group.is_copy() && timeline_.location(group).site.line != 0)
      launching_user_ = call.thread;
    last_return_ = std::max(last_return_, node.end);
  }
  gpu_until_ = std::max(gpu_until_, node.after_untimed ? node.end : node.op_end);
  if (since_kernel_.empty()) return;
  const Group& group = timeline_.groups[node.group];
  const bool is_batch = group.direction == Direction::htod && !group.small;
  for (const PlaceTime& each : since_kernel_)
    accumulate(timeline_.host.places[each.place].before_upload, is_batch && in_main_loop(group) ? each.time : 0);
  if (is_batch || (group.has_op && group.kind == OpKind::kernel) || since_kernel_.size() > kMostGapsBeforeAnUpload)
    since_kernel_.clear();
}

void HostGaps::explain_unseen(TimelineNode& node) {
  if (node.gap < kShortestSampledGap || !is_recorded(node)) return;
  const bool launches = threads_.launches(node.thread);
  if (launches ? !node.waited_for_threads && gpu_until_ < node.start : node.waited_for_threads)
    paces_.note(node, 0, node.gap, node.gap, !launches);
}

HostGaps::Split HostGaps::split(const PlaceTimes& times) const {
  Split parts;
  for (const PlaceTime& each : times) {
    const HostActivity activity = timeline_.host.places[each.place].activity;
    const bool works = is_work(activity) || activity == HostActivity::child;
    accumulate(works ? parts.work : activity == HostActivity::threads ? parts.threads : parts.outside, each.time);
    keep_longer(works ? parts.main_work : activity == HostActivity::threads ? parts.main_lock : parts.main_wait, each);
    if (activity == HostActivity::queue) accumulate(parts.queue, each.time);
    if (activity == HostActivity::sleep || activity == HostActivity::socket) {
      accumulate(parts.passive, each.time);
      keep_longer(parts.main_passive, each);
    }
  }
  return parts;
}

void HostGaps::explain_seen(TimelineNode& node, const Call& call, SampledTime& samples) {
  samples.advance(node.start);
  const PlaceTimes times = samples.take_gap(call.thread, node.end);
  if (samples.recent().empty() && times.empty()) return explain_unseen(node);
  lines_.vote(node, call, samples);
  const PlaceTimes users = add_sums(node, call, times, samples);
  if (times.empty() && users.empty()) return explain_unseen(node);
  set_pace(node, call, split(times), split(users), samples);
}

// For a thread's first call, that is the thread which started it.
std::optional<std::uint32_t> HostGaps::users_thread(const SampledTime& samples) const {
  return launching_user_ && !threads_.is_first_call() ? launching_user_ : samples.busiest_python_thread();
}

// Returns what the user's thread did before the call, if that thread makes no CUDA calls itself.
PlaceTimes HostGaps::add_sums(const TimelineNode& node, const Call& call, const PlaceTimes& times,
                              const SampledTime& samples) {
  const Split own = split(times);
  const bool launches = threads_.launches(node.thread);
  const std::optional<std::uint32_t> user = users_thread(samples);
  // A thread that was woken for this call is not why the GPU idled before it. The user's thread is.
  const bool was_woken = !launches || own.work + own.outside <= own.threads;
  const std::uint32_t answering = was_woken ? user.value_or(call.thread) : call.thread;
  const PlaceTimes quiet = samples.within(answering, {last_return_, node.start});
  since_kernel_.insert(since_kernel_.end(), quiet.begin(), quiet.end());
  // A thread that calls CUDA has its own gaps. The time of one that never does must count for the calls that it causes.
  PlaceTimes users = samples.calls_cuda(answering) ? PlaceTimes() : quiet;
  add_time(node, times, !launches && user != call.thread);
  add_time(node, users, false);
  if (launches || user) {
    for (const PlaceTime& each : samples.within(answering, {std::max(last_return_, gpu_until_), node.start}))
      accumulate(timeline_.host.sums[{node.group, each.place}].idle, each.time);
  }
  return users;
}

void HostGaps::set_pace(TimelineNode& node, const Call& call, const Split& own, const Split& users,
                        const SampledTime& samples) {
  const bool launches = threads_.launches(node.thread);
  const bool waits_for_queue = own.queue > 0;
  if (waits_for_queue && in_main_loop(timeline_.groups[node.group])) has_queue_ = true;
  if (waits_for_queue && launches) note_feeding(node, call.thread, samples);
  if (own.threads > 0 || waits_for_queue) {
    node.waited_for_threads = threads_.others_called();
  } else if (4 * (own.work + own.outside) > 3 * node.gap) {
    node.waited_for_threads = false;
  }
  const bool is_loops = launches || users_thread(samples) == call.thread || threads_.is_first_call();
  is_loops ? pace_loop_thread(node, own, users) : pace_other_thread(node, own);
}

void HostGaps::pace_loop_thread(TimelineNode& node, const Split& own, const Split& users) {
  node.work = RoughTime(std::min(own.work, node.gap));
  if (own.outside > 0) {
    paces_.note(node, own.main_wait.place, std::min(own.main_wait.time, node.gap), node.gap, false);
  } else if (users.outside > 0) {
    paces_.note(node, users.main_wait.place, users.main_wait.time, node.start - last_return_, false);
  } else if (own.threads > 0 && !node.waited_for_threads) {
    // A lock that no CUDA thread released can be a queue of requests.
    paces_.note(node, own.main_lock.place, std::min(own.threads, node.gap), node.gap, false);
  }
}

// A sleep or a read stands for work if the loop depends on this thread's uploads. If not, it is a timer, such as a
// monitor's, and the thread goes on for as long as the others do.
void HostGaps::pace_other_thread(TimelineNode& node, const Split& own) {
  const bool feeds = has_queue_ && uploads_[node.thread];
  if (own.passive > 0 && !feeds) node.waited_for_threads = threads_.others_called();
  const Ns work = own.work + (feeds ? own.passive : 0);
  const PlaceTime& main = feeds && own.passive > own.work ? own.main_passive : own.main_work;
  if (work > 0) paces_.note(node, main.place, std::min(without_missed_wait(node, own, work), node.gap), node.gap, true);
}

// The first sample of a gap stands for all the time before it, so a short wait at its start is often missed. A thread
// that was seen to wait before is taken to have worked as long as it did then, and waited for the rest.
Ns HostGaps::without_missed_wait(TimelineNode& node, const Split& own, Ns work) {
  auto& [gaps, total] = work_after_waits_[node.group];
  if (own.queue > 0 || own.threads > 0) {
    ++gaps;
    accumulate(total, work);
    return work;
  }
  const Ns usual = gaps == 0 ? work : total / gaps;
  if (work <= usual || work > usual + kLatestFirstSample) return work;
  node.waited_for_threads = threads_.others_called();
  return usual;
}

void HostGaps::add_time(const TimelineNode& node, const PlaceTimes& times, bool beside) {
  if (times.empty() || !is_recorded(node)) return;
  for (const PlaceTime& each : times) {
    HostSums& sums = timeline_.host.sums[{node.group, each.place}];
    sums += {.time = each.time, .longest = each.time, .gaps = 1};
    sums.beside = beside;
  }
}

void HostGaps::note_feeding(const TimelineNode& node, std::uint32_t thread, const SampledTime& samples) {
  for (const SampledTime::Stretch& stretch : samples.recent()) {
    if (stretch.thread != thread && stretch.stack != 0 && is_work(timeline_.host.places[stretch.place].activity))
      accumulate(timeline_.host.feeding, overlap({stretch.start, stretch.end}, {node.start - node.gap, node.start}));
  }
}

void HostGaps::finish() {
  paces_.finish();
  lines_.finish();
}

}  // namespace memtoll
