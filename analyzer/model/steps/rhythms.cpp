#include "analyzer/model/steps/rhythms.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace memtoll::steps {
namespace {

constexpr std::size_t kMostComparisons = 64;
// A loop that covers this share of the calls that another covers is at least as good a description of them.
constexpr double kCoversTheSame = 0.8;
// Rhythms whose counts differ by less than this factor describe the same loop.
constexpr double kSameLevel = 1.5;
constexpr double kSmallestInnerShare = 0.25;

std::uint64_t shared_entries(const Recurrence& a, const Recurrence& b) {
  const std::uint64_t first = std::max(a.first, b.first), last = std::min(a.last, b.last);
  return first <= last ? last - first + 1 : 0;
}

bool lies_mostly_in(const Recurrence& part, const Recurrence& whole) {
  return 2 * shared_entries(part, whole) > part.last - part.first;
}

// `later` occurs at least as often as `earlier`. Warm-up can add a few occurrences.
bool repeat_together(const Recurrence& earlier, const Recurrence& later) {
  return later.count <= earlier.count + 1 + earlier.count / 32 && lies_mostly_in(earlier, later) &&
         lies_mostly_in(later, earlier) && earlier.covered.calls < 2 * later.covered.calls &&
         later.covered.calls < 2 * earlier.covered.calls;
}

// Each set is ordered by count.
std::vector<std::vector<SignatureId>> sets_that_repeat_together(const std::vector<Signature>& signatures) {
  std::vector<SignatureId> ids;
  for (SignatureId id = 1; id < signatures.size(); ++id) {
    if (signatures[id].count >= kFewestSteps) ids.push_back(id);
  }
  std::ranges::stable_sort(ids, {}, [&](SignatureId id) { return signatures[id].count; });
  std::vector<std::vector<SignatureId>> sets;
  for (const SignatureId id : ids) {
    const auto oldest = sets.rbegin() + static_cast<std::ptrdiff_t>(std::min(sets.size(), kMostComparisons));
    const auto same = std::find_if(sets.rbegin(), oldest, [&](const std::vector<SignatureId>& set) {
      return repeat_together(signatures[set.front()], signatures[id]);
    });
    (same == oldest ? sets.emplace_back() : *same).push_back(id);
  }
  return sets;
}

Rhythm rhythm_of(const std::vector<Signature>& signatures, const std::vector<SignatureId>& set) {
  Rhythm rhythm;
  for (const SignatureId id : set) {
    if (signatures[id].is_pair) continue;
    rhythm.members.push_back(id);
    rhythm.involves_host |= signatures[id].involves_host();
  }
  // The pair that joins one step to the next occurs once less than the other pairs.
  const bool only_pairs = rhythm.members.empty();
  const std::uint64_t count =
      signatures[only_pairs ? set.back() : rhythm.members[(rhythm.members.size() - 1) / 2]].count;
  rhythm.anchor = std::ranges::max(only_pairs ? set : rhythm.members, {}, [&](SignatureId id) {
    return std::pair(signatures[id].count == count, signatures[id].last);
  });
  static_cast<Recurrence&>(rhythm) = signatures[rhythm.anchor];
  return rhythm;
}

// The number of calls by place and function, whatever their kernels.
using CallCounts = std::map<std::tuple<std::uint32_t, NameId, Action>, std::uint64_t>;

// A library picks its kernels by the size of the data, so a kernel can recur at random. Uneven steps therefore need
// call sites of their own. Where a capture has no stacks, many kernels that keep step with each other must do.
bool is_more_than_chance(const std::vector<Signature>& signatures, const CallCounts& calls, const Rhythm& rhythm) {
  constexpr std::uint64_t kManySteps = 16;
  const auto has_own_site = [&](SignatureId id) {
    const Signature& member = signatures[id];
    return calls.at({member.location, member.api, member.action}) <= member.count + member.count / 4;
  };
  const auto own_sites = std::ranges::count_if(rhythm.members, has_own_site);
  const bool has_no_places =
      std::ranges::none_of(rhythm.members, [&](SignatureId id) { return signatures[id].has_stack; });
  return rhythm.periodic || own_sites >= (rhythm.involves_host && rhythm.count >= kManySteps ? 1 : 2) ||
         (has_no_places && rhythm.members.size() >= 3 && rhythm.count >= kManySteps);
}

// Of the rhythms that pass, takes the level with the fewest steps, and in it the rhythm with the most members.
template <class Passes>
const Rhythm* outermost_where(std::span<const Rhythm> all, Passes passes) {
  const Rhythm* fewest = nullptr;
  for (const Rhythm& rhythm : all) {
    if (passes(rhythm) && (fewest == nullptr || rhythm.count < fewest->count)) fewest = &rhythm;
  }
  const Rhythm* best = fewest;
  for (const Rhythm& rhythm : all) {
    if (passes(rhythm) && share(rhythm.count, fewest->count) < kSameLevel &&
        rhythm.members.size() > best->members.size())
      best = &rhythm;
  }
  return best;
}

// Whether `outer` only reports on the steps of `inner` now and then: it comes after them, reads something back, and
// runs few kernels that they do not run.
bool only_reports_on(const std::vector<Signature>& signatures, const Rhythm& outer, const Rhythm& inner) {
  constexpr std::size_t kCallsOfAWholeStep = 3;
  if (!inner.involves_host && inner.members.size() < kCallsOfAWholeStep) return false;
  if (std::ranges::any_of(outer.members, [&](SignatureId id) { return signatures[id].first < inner.first; }))
    return false;

  std::set<NameId> step_kernels;
  std::vector<const Signature*> rare;
  for (const Signature& signature : signatures) {
    if (signature.is_pair || signature.count + 1 < outer.count || !lies_mostly_in(signature, outer)) continue;
    if (share(inner.count, signature.count) >= kSameLevel) {
      rare.push_back(&signature);
    } else if (signature.action == Action::kernel) {
      step_kernels.insert(signature.kernel);
    }
  }
  bool reads_back = false, runs_kernels = false;
  std::set<NameId> new_kernels;
  std::uint64_t new_launches = 0;
  for (const Signature* signature : rare) {
    reads_back |= signature->action == Action::download || signature->action == Action::wait;
    runs_kernels |= signature->action == Action::kernel;
    if (signature->action != Action::kernel || step_kernels.contains(signature->kernel)) continue;
    new_kernels.insert(signature->kernel);
    new_launches += signature->count;
  }
  const bool little_is_new = 4 * new_kernels.size() <= step_kernels.size() || new_launches <= outer.count;
  // With kernels of its own and a varying number of inner steps, it is a solver's loop.
  return reads_back && !step_kernels.empty() && little_is_new && (outer.periodic || !runs_kernels);
}

}  // namespace

std::vector<Rhythm> find_rhythms(const Sequence& sequence) {
  const std::vector<Signature>& signatures = sequence.signatures;
  CallCounts calls;
  for (const Signature& signature : signatures) {
    if (!signature.is_pair) calls[{signature.location, signature.api, signature.action}] += signature.count;
  }
  std::vector<Rhythm> rhythms;
  for (const std::vector<SignatureId>& set : sets_that_repeat_together(signatures)) {
    Rhythm rhythm = rhythm_of(signatures, set);
    if (is_more_than_chance(signatures, calls, rhythm)) rhythms.push_back(std::move(rhythm));
  }
  // No one measure will do: compilation takes time, tiny copies take calls, and a host-bound loop little kernel time.
  const Extent& total = sequence.total;
  std::ranges::stable_sort(rhythms, std::greater(), [&](const Rhythm& rhythm) {
    return share(rhythm.covered.calls, total.calls) + share(rhythm.covered.time, total.time) +
           share(rhythm.covered.kernel_time, total.kernel_time);
  });
  return rhythms;
}

const Rhythm& outermost_around(const Sequence& sequence, std::span<const Rhythm> all, const Rhythm& rhythm) {
  const Rhythm* found = outermost_where(all, [&](const Rhythm& other) {
    return other.covered.calls >= kCoversTheSame * rhythm.covered.calls && lies_mostly_in(rhythm, other);
  });
  const Rhythm* outer = found != nullptr ? found : &rhythm;
  for (;;) {
    const Rhythm* inner = main_rhythm_within(all, *outer, kSameLevel * static_cast<double>(outer->count));
    if (inner == nullptr || !only_reports_on(sequence.signatures, *outer, *inner)) return *outer;
    outer = inner;
  }
}

const Rhythm* main_rhythm_within(std::span<const Rhythm> all, const Recurrence& outer, double fewest_steps) {
  const auto is_inside = [&](const Rhythm& rhythm) {
    return static_cast<double>(rhythm.count) >= fewest_steps && lies_mostly_in(rhythm, outer) &&
           rhythm.covered.calls >= kSmallestInnerShare * outer.covered.calls;
  };
  double most = 0;
  for (const Rhythm& rhythm : all) most = std::max(most, is_inside(rhythm) ? rhythm.covered.calls : 0);
  return outermost_where(
      all, [&](const Rhythm& rhythm) { return is_inside(rhythm) && rhythm.covered.calls >= kCoversTheSame * most; });
}

}  // namespace memtoll::steps
