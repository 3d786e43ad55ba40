#include "analyzer/model/steps/cut.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/model/steps/phases.hpp"

namespace memtoll::steps {
namespace {

// How one signature is used from one anchor to the next.
struct Use {
  std::uint64_t steps = 0;  // The number of steps that have it.
  std::uint64_t most = 0;   // The most times that one step has it.
  std::uint64_t latest_step = 0;
  std::uint64_t in_latest_step = 0;
  std::uint64_t count = 0;
  std::uint64_t same_size = 0;  // These are sums of the entries' own.
  std::uint64_t same_memory = 0;
  double gpu_time = 0;
};

// What lies between a rhythm's first anchor and its last.
struct Body {
  std::vector<Use> uses;  // By signature.
  std::uint64_t steps = 0;
  std::uint64_t steps_with_kernels = 0;
  std::uint64_t second_last_anchor = 0;
  std::uint64_t most_entries = 0;  // In one step.
  Ns longest_pause = 0;            // Between two calls, in the later half of the loop.

  bool has_in_most_steps(SignatureId id) const { return 2 * uses[id].steps > steps; }
};

Body body_of(const Sequence& sequence, const Rhythm& rhythm) {
  Body body{.uses = std::vector<Use>(sequence.signatures.size())};
  Ns previous = 0;
  std::uint64_t last_step_with_kernel = 0;
  sequence.walk(rhythm.first, [&](std::uint64_t index, const Entry& entry) {
    if (2 * body.steps >= rhythm.count) body.longest_pause = std::max(body.longest_pause, entry.time - previous);
    previous = entry.time;
    if (index == rhythm.last) return false;
    if (entry.has(rhythm.anchor)) {
      if (body.steps++ > 0) body.most_entries = std::max(body.most_entries, index - body.second_last_anchor);
      body.second_last_anchor = index;
    }
    if (sequence.signatures[entry.signature].action == Action::kernel &&
        std::exchange(last_step_with_kernel, body.steps) != body.steps)
      ++body.steps_with_kernels;
    Use& use = body.uses[entry.signature];
    if (std::exchange(use.latest_step, body.steps) != body.steps) {
      ++use.steps;
      use.in_latest_step = 0;
    }
    ++use.count;
    use.same_size += entry.same_size ? 1 : 0;
    use.same_memory += entry.same_memory ? 1 : 0;
    use.gpu_time += entry.gpu_time;
    use.most = std::max(use.most, ++use.in_latest_step);
    return true;
  });
  return body;
}

struct Content {
  std::vector<const Signature*> kernels;
  bool copies = false;
  bool steady_sizes = true;  // Each of its copies nearly always has one size.
  bool reuses_large_buffer = false;
  Ns kernel_time = 0;
  Ns copy_time = 0;
  bool goes_both_ways = false;  // Within a step. A load and then a save does not.
};

Content content_of(const Sequence& sequence, const Body& body) {
  Content content;
  std::uint64_t uploading = 0, downloading = 0;
  for (SignatureId id = 1; id < sequence.signatures.size(); ++id) {
    const Signature& signature = sequence.signatures[id];
    if (4 * body.uses[id].steps <= body.steps) continue;
    if (signature.action != Action::kernel && !signature.is_copy()) continue;
    const Use& use = body.uses[id];
    if (signature.is_copy()) {
      content.copies = true;
      content.steady_sizes &= 10 * (use.same_size + 1) >= 9 * use.count;
      content.reuses_large_buffer |=
          signature.large && (2 * use.same_memory + 1 >= use.count || signature.action == Action::device_copy);
    } else {
      content.kernels.push_back(&signature);
    }
    accumulate(signature.is_copy() ? content.copy_time : content.kernel_time, to_ns(use.gpu_time));
    if (signature.action == Action::upload) uploading = std::max(uploading, use.steps);
    if (signature.action == Action::download) downloading = std::max(downloading, use.steps);
  }
  content.goes_both_ways = uploading + downloading > body.steps;
  return content;
}

// Loading or saving a model copies one way, with another size or other memory each time. It may run a kernel or two
// that convert each tensor.
bool is_pass_over_data(const Content& content) {
  constexpr std::size_t kMostConversions = 2;
  if (!content.copies) return content.kernels.empty();
  if (content.goes_both_ways || content.kernels.size() > kMostConversions) return false;
  if (std::ranges::any_of(content.kernels, &Signature::is_graph) ||
      !only_converts(content.kernel_time, content.copy_time))
    return false;
  return !content.steady_sizes || (content.kernels.empty() && !content.reuses_large_buffer);
}

// The rest of the last step: the calls after the last anchor, as long as they fit into one step.
struct Tail {
  std::uint64_t entries = 0;
  Ns last_call = 0;
  std::vector<std::uint64_t> counts;  // By signature.
};

Tail tail_of(const Sequence& sequence, const Rhythm& rhythm, const Body& body) {
  constexpr std::uint64_t kMostStrangers = 32;
  Tail tail{.counts = std::vector<std::uint64_t>(sequence.signatures.size())};
  sequence.walk(rhythm.last, [&](std::uint64_t index, const Entry& entry) {
    const std::uint64_t offset = index - rhythm.last;
    const Use& use = body.uses[entry.signature];
    if (offset > 0) {
      const Action action = sequence.signatures[entry.signature].action;
      if (entry.time - tail.last_call > 2 * body.longest_pause || offset - tail.entries > kMostStrangers) return false;
      if (use.steps < 2) return action == Action::other || action == Action::wait;
      // An inner loop of varying length can be at its longest in the last step.
      if (tail.counts[entry.signature] == (rhythm.periodic || use.most < kFewestSteps ? use.most : 2 * use.most))
        return false;
      ++tail.counts[entry.signature];
    }
    tail.entries = offset;
    tail.last_call = entry.time;
    return true;
  });
  return tail;
}

// The call that opens a step: one step earlier, it is the first call after the anchor that the tail does not account
// for. Where steps differ in length, the tail accounts for any number of its calls.
SignatureId opener_of(const Sequence& sequence, const Rhythm& rhythm, const Body& body, const Tail& tail) {
  SignatureId opener = 0;
  std::vector<std::uint64_t> left = tail.counts;
  sequence.walk(body.second_last_anchor + 1, [&](std::uint64_t index, const Entry& entry) {
    opener = entry.signature;
    const bool is_in_tail = left[opener] > 0;
    if (is_in_tail && rhythm.periodic) --left[opener];
    return index < rhythm.last && (is_in_tail || opener == 0 || !body.has_in_most_steps(opener));
  });
  return opener;
}

// The first step begins up to `openers` occurrences of the opener before the first anchor.
std::uint64_t first_entry_of(const Sequence& sequence, const Rhythm& rhythm, const Body& body, SignatureId opener,
                             std::uint64_t openers) {
  if (opener == rhythm.anchor) return rhythm.first;
  const std::uint64_t earliest = rhythm.first - std::min(rhythm.first, 2 * body.most_entries);
  std::uint64_t left = 0, first = rhythm.first;
  sequence.walk(earliest, [&](std::uint64_t index, const Entry& entry) {
    if (index < rhythm.first && entry.signature == opener) ++left;
    return index < rhythm.first;
  });
  sequence.walk(earliest, [&](std::uint64_t index, const Entry& entry) {
    if (index < rhythm.first && entry.signature == opener && left-- <= openers) first = index;
    return index < first;
  });
  return first;
}

}  // namespace

std::optional<Cut> cut_by_rhythm(const Sequence& sequence, const Rhythm& rhythm) {
  const Body body = body_of(sequence, rhythm);
  const Content content = content_of(sequence, body);
  if (is_pass_over_data(content)) return std::nullopt;
  // A call that both loads the model and sends each batch would count the tensors as steps.
  if (!content.kernels.empty() && 10 * body.steps_with_kernels < 9 * body.steps) return std::nullopt;
  const Tail tail = tail_of(sequence, rhythm, body);
  const SignatureId opener = opener_of(sequence, rhythm, body, tail);
  const std::uint64_t in_tail = tail.counts[opener];

  Cut cut{.end = tail.last_call + 1, .runs_kernels = !content.kernels.empty()};
  cut.first_entry = first_entry_of(sequence, rhythm, body, opener, body.uses[opener].most - in_tail);
  // If the first step has no opener, its start was not recorded or differs, and it belongs to start-up.
  bool step_has_begun =
      opener != rhythm.anchor && cut.first_entry == rhythm.first && !sequence.signatures[rhythm.anchor].is_pair;
  std::uint64_t openers = in_tail;
  sequence.walk(cut.first_entry, [&](std::uint64_t index, const Entry& entry) {
    const bool is_anchor = entry.has(rhythm.anchor);
    if (!step_has_begun && (is_anchor || (entry.signature == opener && openers++ == in_tail))) {
      cut.starts.push(entry.time);
      step_has_begun = true;
    }
    if (is_anchor) {
      step_has_begun = false;
      openers = 0;
    }
    return index < rhythm.last;
  });
  return cut;
}

}  // namespace memtoll::steps
