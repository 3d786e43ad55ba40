#include "analyzer/pipeline/merge/collectives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

constexpr std::ptrdiff_t kFewestMeetings = 3;
// Recordings that began at different moments are aligned by up to this many meetings, going by the first few.
constexpr std::ptrdiff_t kLargestShift = 64;
constexpr std::ptrdiff_t kMeetingsToAlignBy = 256;
// The ranks leave a meeting together. So the times between its end and the next must agree, apart from this much each
// and this share of all.
constexpr double kEndsDifferByUs = 20;
constexpr double kMostDisagreement = 0.05;
constexpr double kOtherKernels = std::numeric_limits<double>::infinity();

constexpr std::array kSavingBounds{&Saving::low, &Saving::expected, &Saving::high};
constexpr std::size_t kHighAt = 2;
using ByBound = std::array<double, kSavingBounds.size()>;

// The share by which the ends of two ranks' meetings disagree, up to `most` of them, if meeting `at` of `lead` is
// meeting `at + shift` of `other`.
template <class Meeting>
double disagreement(const std::vector<Meeting>& lead, const std::vector<Meeting>& other, std::ptrdiff_t shift,
                    std::ptrdiff_t most) {
  const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, -shift);
  const std::ptrdiff_t end = std::min(std::ssize(lead), std::ssize(other) - shift);
  if (end - first < kFewestMeetings || 2 * (end - first) < std::min(std::ssize(lead), std::ssize(other)))
    return kOtherKernels;
  double apart = 0, all = 1;
  for (std::ptrdiff_t at = first; at < std::min(end, first + most); ++at) {
    if (lead[at].kernel != other[at + shift].kernel) return kOtherKernels;
    if (at == first) continue;
    const double spacing = lead[at].spacing_us;
    apart += std::max(0.0, std::abs(spacing - other[at + shift].spacing_us) - kEndsDifferByUs);
    all += std::abs(spacing);
  }
  return apart / all;
}

// All steps of a loop have the same kernels, so only their times tell which belong together. A larger shift must fit
// clearly better than a smaller one.
template <class Meeting>
std::ptrdiff_t best_shift(const std::vector<Meeting>& lead, const std::vector<Meeting>& other) {
  std::ptrdiff_t best = 0;
  double least = disagreement(lead, other, 0, kMeetingsToAlignBy);
  for (std::ptrdiff_t size = 1; size <= kLargestShift && least > 0; ++size) {
    for (const std::ptrdiff_t shift : {size, -size}) {
      const double apart = disagreement(lead, other, shift, kMeetingsToAlignBy);
      if (apart >= least / 2) continue;
      least = apart;
      best = shift;
    }
  }
  return best;
}

}  // namespace

void Collectives::add(const JobProcess& process, const std::optional<Meetings>& meetings,
                      const std::vector<FindingShare>& shares) {
  Member& member = members_.emplace_back(Member{.process = process, .first = meetings_.size()});
  for (const FindingShare& share : shares) member.shares.push_back({share});
  if (!meetings) return;
  member.count = meetings->kernels.size();
  member.listed = member.count == 0 || meetings->gains.size() == shares.size();
  member.cut = meetings->cut;
  member.sends = meetings->sends;
  member.after = meetings->after;
  if (member.count == 0 || !member.listed) return;
  for (std::size_t at = 0; at < member.count; ++at)
    meetings_.push({meetings->kernels[at], meetings->inside_us[at], meetings->spacing_us[at]});
  for (StoredShare& share : member.shares) {
    share.first = gains_us_.size();
    share.whole = meetings->gains[share.index].whole;
    for (const std::int32_t gain : meetings->gains[share.index].us) gains_us_.push(gain);
  }
}

Ns Collectives::duration() const {
  Ns longest = 0;
  for (const Member& member : members_) longest = std::max(longest, length(member.process.active));
  return longest;
}

void Collectives::for_each_share(const std::function<void(const FindingShare&)>& visit) const {
  for (const Member& member : members_) std::ranges::for_each(member.shares, visit);
}

std::string Collectives::match(const Clocks& clocks) {
  std::ranges::sort(members_, {}, [](const Member& member) {
    return std::tuple(member.process.rank, member.process.pid, member.process.lifetime.start);
  });
  const std::string why = why_not_comparable(clocks);
  return why.empty() ? align() : why;
}

std::string Collectives::why_not_comparable(const Clocks& clocks) const {
  Interval all_run{std::numeric_limits<Ns>::min(), std::numeric_limits<Ns>::max()};
  for (const Member& member : members_) {
    const Interval lifetime = clocks.shared(member.process.clock, member.process.lifetime);
    all_run = {std::max(all_run.start, lifetime.start), std::min(all_run.end, lifetime.end)};
  }
  const auto same_rank = [](const Member& a, const Member& b) {
    return a.process.ranked() && a.process.rank == b.process.rank;
  };
  if (all_run.start >= all_run.end || std::ranges::adjacent_find(members_, same_rank) != members_.end())
    return "the processes do not seem to be the ranks of one job";
  if (!std::ranges::all_of(members_, &Member::listed)) return "a summary from an earlier release does not list them";
  if (std::ranges::any_of(members_, &Member::sends))
    return "the ranks send and receive, as pipeline stages and all-to-all do, which does not show who waits for whom";
  for (const Member& member : members_) {
    if (member.count < kFewestMeetings) return fmt::format("{} has too few of them", name_of(member.process.who()));
  }
  return {};
}

std::string Collectives::align() {
  const std::vector<Meeting> lead = meetings_of(members_.front());
  std::ptrdiff_t first = 0, end = std::ssize(lead);
  std::vector<std::ptrdiff_t> shifts;
  std::size_t longest = 0;
  for (const Member& member : members_) {
    const std::vector<Meeting> own = meetings_of(member);
    const std::ptrdiff_t shift = shifts.emplace_back(best_shift(lead, own));
    if (const double apart = disagreement(lead, own, shift, std::ssize(lead)); apart > kMostDisagreement) {
      const std::string both =
          fmt::format("{} and {}", name_of(members_.front().process.who()), name_of(member.process.who()));
      if (apart == kOtherKernels) return fmt::format("{} run different ones", both);
      return fmt::format("those of {} do not end together, as with different communicators", both);
    }
    first = std::max(first, -shift);
    end = std::min(end, std::ssize(own) - shift);
    longest = std::max(longest, member.count);
  }
  if (end - first < kFewestMeetings || 2 * static_cast<std::size_t>(end - first) < longest)
    return "the recordings have too few of them in common";
  for (std::size_t at = 0; at < members_.size(); ++at) members_[at].skipped = first + shifts[at];
  matched_ = end - first;
  all_matched_ = matched_ == longest && std::ranges::none_of(members_, &Member::cut);
  return {};
}

std::vector<Collectives::Meeting> Collectives::meetings_of(const Member& member) const {
  std::vector<Meeting> list;
  for (Spool<Meeting>::Cursor next(meetings_, member.first, member.first + member.count); !next.done(); next.advance())
    list.push_back(next.peek());
  return list;
}

// What one rank would gain by the chosen fixes if it ran alone.
struct Collectives::OwnGains {
  std::vector<ByBound> at_meeting;
  ByBound matched{};    // The sum of those.
  ByBound continued{};  // What the same fixes gain outside the matched meetings.
  ByBound apart{};      // What fixes gain that have no effect on a matched meeting.
  ByBound cost{};
  double start_up = 0;  // The most that fixes outside the loop gain before the first meeting.
};

Collectives::OwnGains Collectives::own_gains(const Member& member, const Chooser& chosen) const {
  OwnGains own{.at_meeting = std::vector<ByBound>(matched_)};
  for (const StoredShare& stored : member.shares) {
    if (!chosen(stored)) continue;
    double matched = 0;
    const std::size_t first = stored.first + member.skipped;
    Spool<std::int32_t>::Cursor next(gains_us_, first, first + matched_);
    for (std::size_t at = 0; !next.done(); next.advance(), ++at) {
      const double part = std::min(share(static_cast<double>(next.peek()) * kMicrosecond, stored.whole), 1 - matched);
      if (part <= 0) continue;
      matched += part;
      for (std::size_t bound = 0; bound < kSavingBounds.size(); ++bound)
        own.at_meeting[at][bound] += part * (stored.gross.*kSavingBounds[bound]);
      if (at == 0 && !stored.in_loop) own.start_up += part * stored.gross.high;
    }
    for (std::size_t bound = 0; bound < kSavingBounds.size(); ++bound) {
      const double gross = stored.gross.*kSavingBounds[bound];
      own.matched[bound] += matched * gross;
      (matched > 0 ? own.continued : own.apart)[bound] += (1 - matched) * gross;
      own.cost[bound] += gross - stored.net.*kSavingBounds[bound];
    }
  }
  return own;
}

// The rank that arrives last at a meeting spends least time in it. With the fixes, each would spend there what it did
// plus what it gained on the way, and the meeting ends sooner by as much as the least of those times has grown. The end
// of the run is one more meeting, at which a rank waits for those whose work goes on for longer.
JobGain Collectives::gain(const Chooser& chosen) const {
  constexpr double kUnset = std::numeric_limits<double>::infinity();
  struct Least {
    double recorded = kUnset;
    ByBound fixed{kUnset, kUnset, kUnset};
    double most_gained = 0;
    std::size_t last_to_arrive = 0;

    void add(std::size_t member, double inside, const ByBound& gained) {
      recorded = std::min(recorded, inside);
      if (inside + gained[kHighAt] < fixed[kHighAt]) last_to_arrive = member;
      most_gained = std::max(most_gained, gained[kHighAt]);
      for (std::size_t bound = 0; bound < fixed.size(); ++bound)
        fixed[bound] = std::min(fixed[bound], inside + gained[bound]);
    }
    double gain(std::size_t bound) const { return fixed[bound] - recorded; }
  };
  std::vector<Least> meetings(matched_ + 1);
  OwnGains most;
  for (std::size_t at = 0; at < members_.size(); ++at) {
    const Member& member = members_[at];
    const OwnGains own = own_gains(member, chosen);
    const std::vector<Meeting> list = meetings_of(member);
    for (std::size_t k = 0; k < matched_; ++k)
      meetings[k].add(at, static_cast<double>(list[member.skipped + k].inside_us) * kMicrosecond, own.at_meeting[k]);
    ByBound later{};
    for (std::size_t bound = 0; bound < later.size(); ++bound) {
      later[bound] = own.continued[bound] + own.apart[bound];
      for (const auto sum : {&OwnGains::matched, &OwnGains::continued, &OwnGains::apart, &OwnGains::cost})
        (most.*sum)[bound] = std::max((most.*sum)[bound], (own.*sum)[bound]);
    }
    meetings.back().add(at, -static_cast<double>(member.after), later);
    most.start_up = std::max(most.start_up, own.start_up);
  }

  JobGain job;
  for (std::size_t bound = 0; bound < kSavingBounds.size(); ++bound) {
    double sum = 0;
    for (const Least& meeting : std::span(meetings).first(matched_)) sum += meeting.gain(bound);
    double later = share(sum, most.matched[bound]) * most.continued[bound] + most.apart[bound];
    if (all_matched_) later = meetings.back().gain(bound);
    // Before the first meeting and after the last, ranks can wait for each other on the host, which does not show.
    if (bound == kHighAt)
      later = std::max(later, most.apart[bound]) + std::max(0.0, most.start_up - meetings.front().gain(bound));
    job.gross.*kSavingBounds[bound] = to_ns(std::round(sum + later));
    job.cost.*kSavingBounds[bound] = to_ns(most.cost[bound]);
  }
  std::vector<double> holds_up(members_.size());
  for (const Least& meeting : meetings) holds_up[meeting.last_to_arrive] += meeting.most_gained - meeting.gain(kHighAt);
  job.pace = members_[std::ranges::max_element(holds_up) - holds_up.begin()].process.who();
  return job;
}

// No rank can end sooner by more than its own gain and all its time in NCCL.
std::pair<Ns, Ns> Collectives::limits(const Chooser& chosen) const {
  Ns least = kLongest, sum = 0, room = kLongest;
  for (const Member& member : members_) {
    Saving own;
    for (const StoredShare& stored : member.shares) {
      if (chosen(stored)) own += stored.net;
    }
    least = std::min(least, own.low);
    accumulate(sum, own.high);
    room = std::min(room, own.high + member.process.collective);
  }
  return {least, std::min(sum, room)};
}

}  // namespace memtoll
