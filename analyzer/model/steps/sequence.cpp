#include "analyzer/model/steps/sequence.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analyzer/base/pipeline_stage.hpp"
#include "analyzer/model/timeline/group.hpp"
#include "analyzer/trace/api_traits_cache.hpp"

namespace memtoll::steps {
namespace {

constexpr std::size_t kMostSignatures = 1 << 15;
// Gaps are counted by their power of two. Those up to this many powers above the median's are usual.
constexpr std::size_t kUsualPowers = 2;

// How far the process has come.
struct Progress {
  std::uint64_t entry = 0;
  std::uint64_t calls = 0;
  Ns time = -kMaxTime;  // It follows the GPU where the host runs ahead.
  Ns kernel_time = 0;
};

// Gathers a Recurrence in constant space.
class GapCounter {
 public:
  void add(const Progress& now) {
    if (count_++ == 0) {
      first_ = now.entry;
    } else {
      const std::uint64_t gap = now.calls - last_.calls;
      if (gap <= last_gap_ + last_gap_ / 50 && last_gap_ <= gap + gap / 50) ++repeated_gaps_;
      last_gap_ = gap;
      if (buckets_.empty()) buckets_.resize(kPowers);
      Bucket& bucket = buckets_[std::min<std::size_t>(std::bit_width(gap), kPowers - 1)];
      ++bucket.gaps;
      bucket.sum.calls += static_cast<double>(gap);
      bucket.sum.time += static_cast<double>(now.time - last_.time);
      bucket.sum.kernel_time += static_cast<double>(now.kernel_time - last_.kernel_time);
    }
    last_ = now;
  }

  Recurrence result() const {
    Recurrence found{
        .count = count_, .first = first_, .last = last_.entry, .periodic = 2 * repeated_gaps_ + 2 >= count_};
    if (buckets_.empty()) return found;
    std::size_t median = 0;
    for (std::uint64_t below = buckets_[0].gaps; 2 * below < count_ - 1;) below += buckets_[++median].gaps;
    const std::size_t last_usual = std::min(median + kUsualPowers, kPowers - 1);
    found.longest_usual_gap = last_usual == kPowers - 1 ? UINT64_MAX : (std::uint64_t{1} << last_usual) - 1;
    // There is one step more than there are gaps.
    const double scale = static_cast<double>(count_) / static_cast<double>(count_ - 1);
    for (std::size_t power = 0; power <= last_usual; ++power) {
      found.covered.calls += scale * buckets_[power].sum.calls;
      found.covered.time += scale * buckets_[power].sum.time;
      found.covered.kernel_time += scale * buckets_[power].sum.kernel_time;
    }
    return found;
  }

 private:
  static constexpr std::size_t kPowers = 22;
  struct Bucket {
    std::uint64_t gaps = 0;
    Extent sum;
  };

  std::uint64_t count_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t last_gap_ = 0;
  std::uint64_t repeated_gaps_ = 0;
  Progress last_;
  std::vector<Bucket> buckets_;
};

// The last few copies of one signature.
struct CopyHistory {
  std::uint64_t bytes = 0;
  std::array<std::uint64_t, 4> addresses{};  // An unknown address is 0, and so counts as reused.

  void add(std::uint64_t address, std::uint64_t size, Entry& entry) {
    entry.same_size = std::exchange(bytes, size) == size;
    entry.same_memory = std::ranges::count(addresses, address) > 0;
    std::shift_right(addresses.begin(), addresses.end(), 1);
    addresses.front() = address;
  }
};

Action action_of(ApiRole role, const Shape* shape) {
  if (role == ApiRole::graph_launch) return Action::kernel;
  if (shape == nullptr) return is_wait(role) ? Action::wait : Action::other;
  if (shape->kind != OpKind::copy) return Action::kernel;
  if (shape->direction == Direction::htod) return Action::upload;
  return shape->direction == Direction::dtoh ? Action::download : Action::device_copy;
}

class SequenceBuilder {
 public:
  SequenceBuilder(const Trace& trace, Locator& locator) : trace_(trace), locator_(locator) { add_signature({}); }

  void add(const Event& event) {
    if (event.background()) return;
    if (!event.continues || !pending_) {
      const std::optional<SignatureId> id = signature_of(event);
      if (!id) return;
      open_entry(event, *id);
    }
    if (!event.has_op() || !event.op.has_usable_times()) return;
    pending_->end = std::max(pending_->end, event.op.end);
    pending_->gpu_time += static_cast<float>(event.op.end - event.op.start);
    if (trace_.shape(event.op.shape).kind != OpKind::copy) accumulate(now_.kernel_time, event.op.end - event.op.start);
  }

  Sequence finish() {
    if (pending_) sequence_.entries.push(*pending_);
    for (SignatureId id = 1; id < counters_.size(); ++id)
      static_cast<Recurrence&>(sequence_.signatures[id]) = counters_[id].gaps.result();
    sequence_.total = {static_cast<double>(now_.calls), static_cast<double>(now_.time - started_.value_or(now_.time)),
                       static_cast<double>(now_.kernel_time)};
    return std::move(sequence_);
  }

 private:
  struct Counters {
    GapCounter gaps;
    CopyHistory copies;
    SignatureId last_before = 0;  // The signature that last came before this one, and the pair of the two.
    SignatureId last_pair = 0;
  };
  struct Known {
    std::tuple<StackId, NameId, ShapeId, bool> event{0, UINT32_MAX, 0, false};
    std::optional<SignatureId> signature;
  };

  void open_entry(const Event& event, SignatureId id) {
    if (pending_) sequence_.entries.push(*pending_);
    Entry& entry = pending_.emplace(
        Entry{.time = event.time(), .end = event.has_call() ? event.call.end : event.time(), .signature = id});
    const Action action = sequence_.signatures[id].action;
    if (action == Action::kernel && event.has_op() && event.op.has_usable_times()) entry.kernel_start = event.op.start;
    now_.entry = sequence_.entries.size();
    if (action == Action::other) return;

    sequence_.signatures[id].on_one_thread &= sequence_.signatures[id].thread == event.call.thread;
    ++now_.calls;
    now_.time = std::max(now_.time, entry.reached());
    if (!started_ && event.has_op()) started_ = now_.time;
    counters_[id].gaps.add(now_);
    if (sequence_.signatures[id].is_copy()) counters_[id].copies.add(event.call.address, event.op.bytes, entry);
    if (event.call.thread != thread_) previous_ = &previous_by_thread_[thread_ = event.call.thread];
    entry.pair = pair_of(std::exchange(*previous_, id), id);
    if (entry.pair != 0) counters_[entry.pair].gaps.add(now_);
  }

  // Empty for a poll.
  std::optional<SignatureId> signature_of(const Event& event) {
    const bool large = event.op.bytes > kSmallCopy;
    const std::tuple key(event.call.stack, event.call.api, event.op.shape, large);
    Known& known = recent_[(event.call.stack * 40'503U + event.op.shape * 97U + event.call.api) % recent_.size()];
    if (known.event != key) known = {key, look_up(event, large)};
    return known.signature;
  }

  std::optional<SignatureId> look_up(const Event& event, bool large) {
    const ApiRole role = traits_.of(event.call.api).role;
    if (is_poll(role) && !event.has_op()) return std::nullopt;
    const Shape* shape = event.has_op() ? &trace_.shape(event.op.shape) : nullptr;
    Signature signature;
    signature.action = action_of(role, shape);
    signature.location = locator_.index_of(event.call);
    signature.api = event.call.api;
    signature.is_graph = role == ApiRole::graph_launch;
    signature.thread = event.call.thread;
    // Which node of a graph starts first can change from launch to launch.
    if (shape != nullptr && role != ApiRole::graph_launch) signature.kernel = shape->name;
    signature.large = large && signature.is_copy();
    const auto key = std::tuple(signature.location, signature.api, signature.kernel, signature.action, signature.large);
    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    const SignatureId id = add_signature(signature);
    if (id != 0) ids_.emplace(key, id);
    return id;
  }

  SignatureId pair_of(SignatureId before, SignatureId id) {
    if (before == 0 || before == id) return 0;
    if (counters_[id].last_before == before) return counters_[id].last_pair;
    const std::uint64_t key = std::uint64_t{before} << 32U | id;
    const auto known = pairs_.find(key);
    SignatureId pair = known == pairs_.end() ? 0 : known->second;
    if (pair == 0 && pairs_.size() < kMostSignatures / 2) {
      Signature both = sequence_.signatures[id];
      both.is_pair = true;
      pair = pairs_[key] = add_signature(both);
    }
    counters_[id].last_before = before;
    return counters_[id].last_pair = pair;
  }

  SignatureId add_signature(const Signature& signature) {
    if (counters_.size() == kMostSignatures) return 0;
    sequence_.signatures.push_back(signature);
    counters_.emplace_back();
    return static_cast<SignatureId>(counters_.size() - 1);
  }

  const Trace& trace_;
  Locator& locator_;
  Sequence sequence_;
  std::optional<Entry> pending_;  // A graph's later operations still move its end.
  Progress now_;
  std::optional<Ns> started_;
  std::vector<Counters> counters_;  // By signature.
  std::vector<Known> recent_ = std::vector<Known>(4096);
  ApiTraitsCache traits_{trace_};
  std::map<std::tuple<std::uint32_t, NameId, NameId, Action, bool>, SignatureId> ids_;
  std::unordered_map<std::uint64_t, SignatureId> pairs_;
  std::unordered_map<std::uint32_t, SignatureId> previous_by_thread_;
  std::uint32_t thread_ = 0;
  SignatureId* previous_ = &previous_by_thread_[0];
};

}  // namespace

Sequence sequence_of(const OrderedEvents& events, Locator& locator) {
  SequenceBuilder builder(events.trace(), locator);
  PipelineStage<Event> building([&](std::span<const Event> batch) {
    for (const Event& event : batch) builder.add(event);
  });
  events.for_each([&](const Event& event) { building.push(event); });
  building.finish();
  return builder.finish();
}

}  // namespace memtoll::steps
