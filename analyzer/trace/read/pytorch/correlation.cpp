#include "analyzer/trace/read/pytorch/correlation.hpp"

#include <algorithm>
#include <utility>

#include "memtoll/api.hpp"

namespace memtoll::read {
namespace {

constexpr std::uint16_t bit(Category category) {
  return static_cast<std::uint16_t>(1U << static_cast<unsigned>(category));
}

// What is known of a group of GPU events: those with one pid in one part of the file.
struct Group {
  std::map<ProcessIndex, std::uint64_t> votes;  // How many of its events were matched with each process.
  bool shared = false;                          // Its events come from several processes, since it repeats an id.
  ProcessIndex owner = kNoProcess;

  // The clocks of host and GPU disagree a little, so a few matches may be wrong.
  void elect_owner() {
    std::uint64_t all = 0;
    for (const auto& [process, count] : votes) all += count;
    for (const auto& [process, count] : votes) {
      if (!shared && count * 10 >= all * 9) owner = process;
    }
  }
};

// Matches the GPU events that have one correlation id with the calls that have it.
class Matcher {
 public:
  struct Match {
    GpuEvent event;
    Processes::Candidates candidates;
    Group* group = nullptr;  // Null if there is only one candidate.
    ProcessIndex process = kNoProcess;
  };

  explicit Matcher(const Processes& processes) : processes_(processes), calls_(processes.count()) {}

  std::vector<Match> matches;
  std::map<std::uint64_t, Group> groups;

  void clear_calls() {
    for (const ProcessIndex process : callers_) calls_[process] = {};
    callers_.clear();
  }

  void add(const CorrelatedCall& call) {
    const ProcessIndex process = processes_.of_host(call.pid);
    std::optional<CorrelatedCall>& known = calls_[process].call;
    if (!known) callers_.push_back(process);
    if (!known || known->categories == 0) known = call;
  }

  void add(const GpuEvent& event) {
    const Processes::Candidates candidates = processes_.candidates(event.pid, event.position);
    matches.push_back({event, candidates, candidates.first == candidates.last ? nullptr : &groups[candidates.group]});
  }

  CorrelatedCall* call_of(ProcessIndex process) { return calls_[process].call ? &*calls_[process].call : nullptr; }

  bool can_cause(ProcessIndex process, const GpuEvent& event) const {
    return calls_[process].call && (calls_[process].call->categories & bit(event.category)) != 0;
  }

  // A match keeps kNoProcess if several calls fit its event, or if none does.
  void match() {
    for (Match& match : matches) {
      if (match.group == nullptr) {
        assign(match, match.candidates.first);
      } else if (match.group->owner != kNoProcess && can_cause(match.group->owner, match.event)) {
        assign(match, match.group->owner);
      }
    }
    if (std::ranges::none_of(matches, is_open)) return;
    const bool one_each = has_one_event_a_call();
    if (one_each) mark_shared_groups();
    std::ranges::stable_sort(matches, {}, [](const Match& match) { return match.event.start; });
    for (bool progress = true; progress;) {
      progress = false;
      for (Match& match : matches) progress |= is_open(match) && match_only_call(match, one_each);
    }
  }

  // Visits each process whose call could have caused one of the events, and says whether that call was matched with
  // any.
  template <class Visit>
  void for_each_caller(const Visit& visit) const {
    const std::uint16_t categories = event_categories();
    for (const ProcessIndex process : callers_) {
      if ((calls_[process].call->categories & categories) != 0) visit(process, calls_[process].taken);
    }
  }

 private:
  struct Slot {
    std::optional<CorrelatedCall> call;
    bool taken = false;
    const Group* taken_by = nullptr;
  };

  static bool is_open(const Match& match) { return match.process == kNoProcess; }

  std::uint16_t event_categories() const {
    std::uint16_t categories = 0;
    for (const Match& match : matches) categories |= bit(match.event.category);
    return categories;
  }

  bool has_one_event_a_call() const {
    std::size_t calls = 0;
    bool graph = false;
    for_each_caller([&](ProcessIndex process, bool) {
      ++calls;
      graph |= calls_[process].call->is_graph_launch;
    });
    return !graph && matches.size() <= calls;
  }

  void mark_shared_groups() {
    std::vector<Group*> seen;
    for (const Match& match : matches) {
      if (match.group != nullptr) seen.push_back(match.group);
    }
    std::ranges::sort(seen);
    for (std::size_t at = 1; at < seen.size(); ++at) seen[at]->shared |= seen[at] == seen[at - 1];
  }

  void assign(Match& match, ProcessIndex process) {
    match.process = process;
    if (!can_cause(process, match.event)) return;
    calls_[process].taken = true;
    calls_[process].taken_by = match.group;
  }

  // Assigns the event if exactly one call fits it. A call that starts after the event does not fit, unless it is the
  // only call and this is the only event.
  bool match_only_call(Match& match, bool one_each) {
    const bool has_owner = match.group->owner != kNoProcess;
    const bool alone = matches.size() == 1 && callers_.size() == 1 && !has_owner;
    ProcessIndex found = kNoProcess;
    for (ProcessIndex process = match.candidates.first; process <= match.candidates.last; ++process) {
      const Slot& slot = calls_[process];
      if (!can_cause(process, match.event) || (slot.call->start > match.event.start && !alone)) continue;
      if (slot.taken && (one_each || (has_owner && slot.taken_by != match.group))) continue;
      if (found != kNoProcess) return false;
      found = process;
    }
    if (found != kNoProcess) assign(match, found);
    return found != kNoProcess;
  }

  const Processes& processes_;
  std::vector<Slot> calls_;  // By process.
  std::vector<ProcessIndex> callers_;
};

// Calls `visit` once the matcher has matched the events of each id.
template <class Calls, class Events, class Visit>
void for_each_id(const Calls& calls, const Events& events, Matcher& matcher, const Visit& visit) {
  constexpr std::size_t kMostAtOnce = 1 << 14;  // All the nodes of a graph have the id of its launch.
  typename Calls::Cursor call(calls);
  std::optional<CallId> id;
  for (typename Events::Cursor event(events); !event.done();) {
    if (id != event.peek().call) matcher.clear_calls();
    id = event.peek().call;
    for (; !call.done() && call.peek().id <= id; call.advance()) {
      if (call.peek().id == id) matcher.add(call.peek());
    }
    matcher.matches.clear();
    for (; !event.done() && event.peek().call == id && matcher.matches.size() < kMostAtOnce; event.advance()) {
      matcher.add(event.peek());
    }
    matcher.match();
    visit();
  }
}

template <class Calls>
void refuse_repeated_ids(const Calls& calls, const Processes& processes) {
  std::vector<CallId> latest(processes.count());
  std::vector<Clashes> repeats(processes.count());
  calls.for_each([&](const CorrelatedCall& call) {
    const ProcessIndex process = processes.of_host(call.pid);
    if (call.is_runtime) repeats[process].count(std::exchange(latest[process], call.id) == call.id);
  });
  if (std::ranges::any_of(repeats, &Clashes::show_a_merge))
    throw inseparable("calls with one pid repeat correlation ids");
}

}  // namespace

CorrelatedCall CorrelatedCall::of_api(std::string_view api) {
  using enum ApiRole;
  constexpr auto kWork =
      static_cast<std::uint16_t>(bit(Category::copy) | bit(Category::memset) | bit(Category::kernel));
  const ApiRole role = api_traits(api).role;
  const bool hip = api.starts_with("hip");
  CorrelatedCall call{.is_runtime = hip || api.starts_with("cuda"), .is_graph_launch = role == graph_launch};
  if (role == graph_launch || (hip && (role == copy || role == memset))) {  // HIP does some of these with kernels.
    call.categories = kWork;
  } else if (role == copy || role == memset) {
    call.categories = bit(role == copy ? Category::copy : Category::memset);
  } else if (api.find("Launch") != std::string_view::npos) {
    call.categories = bit(Category::kernel);
  } else if (role == device_wait || role == stream_wait || role == event_wait || role == stream_wait_event ||
             role == stream_poll || role == event_poll) {
    call.categories = bit(Category::wait);
  }
  return call;
}

void Correlation::finish(const Visit& visit) {
  constexpr std::string_view kAmbiguous = "their GPU events have the same pids or correlation ids, and are interleaved";
  calls_.seal();
  events_.seal();
  refuse_repeated_ids(calls_, processes_);
  Matcher matcher(processes_);
  // The first pass finds the groups that belong to one process. The second pass assigns their events to that process.
  if (processes_.merged()) {
    for_each_id(calls_, events_, matcher, [&] {
      for (const Matcher::Match& match : matcher.matches) {
        if (match.group != nullptr && match.process != kNoProcess) ++match.group->votes[match.process];
      }
    });
    for (auto& [key, group] : matcher.groups) group.elect_owner();
  }
  // For each process: its calls that got events, minus its calls that got none.
  std::vector<std::int64_t> balance(processes_.count());
  for_each_id(calls_, events_, matcher, [&] {
    bool inferred = false;
    for (const Matcher::Match& match : matcher.matches) {
      ProcessIndex process = match.process;
      if (process == kNoProcess) process = match.group->owner;
      if (process == kNoProcess) process = match.candidates.likely;
      if (process == kNoProcess) throw inseparable(kAmbiguous);
      inferred |= match.group != nullptr && match.candidates.likely == kNoProcess;
      visit(process, match.event, matcher.can_cause(process, match.event) ? matcher.call_of(process) : nullptr);
    }
    if (!processes_.merged()) return;
    matcher.for_each_caller([&](ProcessIndex process, bool taken) { balance[process] += taken ? 1 : -int{inferred}; });
  });
  // If most calls of a process have no events, their events must have been assigned to another process.
  if (std::ranges::min(balance) < 0) throw inseparable(kAmbiguous);
}

}  // namespace memtoll::read
