#include "analyzer/model/unified_memory/blame.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll::um {
namespace {

// A migration's record shows only the transfer. Raising and handling the fault before it takes this much longer.
// docs/reference/unified-memory.md gives the measurement.
constexpr Estimate<Ns> kHandling{20 * kMicrosecond, 30 * kMicrosecond, 70 * kMicrosecond};
// A GPU fault's record starts only once the driver has woken up, which takes this long.
constexpr Estimate<Ns> kWakeUp{0, 0, 15 * kMicrosecond};
// A launch's first fault can take this long, since the pages must be unmapped from every CPU core.
constexpr Ns kSlowFirstFault = 500 * kMicrosecond;
constexpr std::size_t kMostRunning = 128;

}  // namespace

Blame::Blame(const Trace& trace, const Timeline& timeline, Activity& activity)
    : trace_(trace), timeline_(timeline), activity_(activity), schedule_(schedule_of(timeline)), next_(schedule_) {}

Blame::Schedule Blame::schedule_of(const Timeline& timeline) {
  Schedule schedule;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (node.has_op()) {
      schedule.push({node.op_start, node.op_end, node.group, node.shape});
    } else if (is_wait(timeline.groups[node.group].traits.role)) {
      schedule.push({node.end, node.end, node.group});
    }
  });
  schedule.seal();
  return schedule;
}

void Blame::advance_to(Ns time) {
  for (; !next_.done() && next_.peek().start <= time; next_.advance()) {
    Work work = next_.peek();
    latest_group_ = work.group;
    if (work.shape == 0) continue;
    code_ = 0;
    work.serial = ++serial_;
    busy_until_ = std::max(busy_until_, work.end);
    ProcessorState& state = states_[timeline_.groups[work.group].device];
    retire(state, work.start);
    if (state.running.size() < kMostRunning) state.running.push_back(work);
  }
}

void Blame::retire(ProcessorState& state, Ns now) {
  std::erase_if(state.running, [&](const Work& work) {
    if (work.end > now) return false;
    const bool clean = work.stall == 0 && work.evicting == 0;
    Launches& launches =
        clean ? clean_[{timeline_.groups[work.group].location, work.shape}] : stalled_[{work.group, work.shape}];
    ++launches.count;
    launches.time += work.end - work.start;
    launches.stall += work.stall;
    launches.evicting += work.evicting;
    return true;
  });
}

// If several kernels are running, picks the one that started last: an older one has had time to fault its pages in.
Blame::Work* Blame::running_on(ProcessorState& state, Ns now) {
  retire(state, now);
  const auto kernel = std::find_if(state.running.rbegin(), state.running.rend(),
                                   [&](const Work& work) { return !timeline_.groups[work.group].is_copy(); });
  if (kernel != state.running.rend()) return &*kernel;
  return state.running.empty() ? nullptr : &state.running.back();
}

AccessorId Blame::add(Accessor accessor) {
  activity_.accessors.push_back(std::move(accessor));
  last_serials_.push_back(0);
  return activity_.accessors.size() - 1;
}

AccessorId Blame::accessor_of(std::int32_t device, GroupId group) {
  const auto [known, added] = by_group_.try_emplace({device, group});
  if (added) known->second = add({.device = device, .group = group});
  return known->second;
}

AccessorId Blame::host_accessor(const UmEvent& event) {
  if (event.kind == UmKind::cpu_fault) {
    const auto code = trace_.code.find(event.value);
    code_ = code == trace_.code.end() ? 0 : code->second;
  }
  if (code_ == 0) return accessor_of(kCpu, latest_group_);
  const auto [known, added] = by_code_.try_emplace(code_);
  if (added) {
    Location code = locate(trace_, code_, 0);
    const auto [site, is_new] = by_site_.try_emplace(site_key(code.site));
    const bool named = !code.site.function.empty() || !code.site.module.empty();
    if (is_new) site->second = add({.code = named ? std::optional(std::move(code)) : std::nullopt});
    known->second = site->second;
  }
  activity_.accessors[known->second].group = latest_group_;
  return known->second;
}

void Blame::count_pass(PageEvent& page_event, std::uint64_t serial) {
  Accessor& accessor = activity_.accessors[page_event.accessor];
  if (accessor.passes == 0 || last_serials_[page_event.accessor] != serial) ++accessor.passes;
  last_serials_[page_event.accessor] = serial;
  page_event.pass = accessor.passes;
}

// Faults are handled in batches and their records overlap, so each instant is counted once.
void Blame::count_stall(PageEvent& page_event, ProcessorState& state, Interval within) const {
  const bool fault = page_event.action == Action::fault;
  if (!fault && page_event.action != Action::demand && page_event.action != Action::throttle) return;
  // A CPU fault has no duration, so its migration is counted instead. A fault without a migration only made a new page.
  if (fault && page_event.to == kCpu && trace_.source(Source::um_migrations).recorded()) return;
  const bool timed_fault = fault && page_event.to != kCpu;
  for (const Bound bound : kBounds) {
    const Ns lead = page_event.action == Action::throttle ? 0 : timed_fault ? kWakeUp[bound] : kHandling[bound];
    Ns& until = state.counted_until[bound];
    page_event.stall[bound] = overlap({std::max(page_event.time.start - lead, until), page_event.time.end}, within);
    until = std::max(until, std::min(page_event.time.end, within.end));
  }
}

void Blame::assign(const UmEvent& event, PageEvent& page_event) {
  const Ns now = page_event.time.start;
  advance_to(now);
  const std::int32_t device = page_event.action == Action::eviction ? page_event.from : page_event.to;
  ProcessorState& state = states_[device];
  Work* work = device == kCpu ? nullptr : running_on(state, now);
  page_event.accessor =
      device == kCpu ? host_accessor(event) : accessor_of(device, work != nullptr ? work->group : kNoGroup);
  page_event.beside_kernel = device == kCpu && any_gpu_busy(now);
  if (page_event.action == Action::planned) return;
  if (page_event.action == Action::eviction || page_event.action == Action::no_room) {
    accumulate(activity_.pressure[device].evicting[page_event.accessor], length(page_event.time));
    if (work != nullptr) accumulate(work->evicting, overlap(page_event.time, {work->start, work->end}));
    return;
  }
  count_pass(page_event, work != nullptr ? work->serial : serial_);
  count_stall(page_event, state, work != nullptr ? Interval{work->start, work->end} : Interval{-kMaxTime, kMaxTime});
  if (work != nullptr) work->stall += page_event.stall.expected;
}

void Blame::finish() {
  advance_to(kMaxTime);
  for (auto& [device, state] : states_) retire(state, kLongest);
  const bool faults_hold_evictions = trace_.source(Source::um_gpu_faults).recorded();
  for (Accessor& accessor : activity_.accessors) {
    if (accessor.device == kCpu || accessor.group == kNoGroup) continue;
    double counted = 0;
    double lost = 0;
    for (auto at = stalled_.lower_bound({accessor.group, 0}); at != stalled_.end() && at->first.first == accessor.group;
         ++at) {
      const Launches& launches = at->second;
      counted += launches.stall;
      const auto clean = clean_.find({timeline_.groups[accessor.group].location, at->first.second});
      if (clean == clean_.end()) {
        lost += std::max(0.0, launches.stall - (faults_hold_evictions ? launches.evicting : 0));
        continue;
      }
      // The upper limit is for kernels whose work varies: a launch may be free of faults because it had nothing to do.
      const double excess = launches.time - launches.count * clean->second.time / clean->second.count;
      lost += std::clamp(excess - launches.evicting, 0.0, 2 * launches.stall + launches.count * kSlowFirstFault);
      accessor.compared = true;
    }
    if (counted > 0) accessor.weight = lost / counted;
  }
}

}  // namespace memtoll::um
