#include "analyzer/html/sketch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "analyzer/support/arithmetic.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kMostCloseUps = 6;
constexpr std::size_t kLongestLabel = 2048;

// An event costs the same however many bins it covers.
class Bins {
 public:
  explicit Bins(Interval span) : span_(span), bins_a_ns_(share(kMostBins, length(span))) {}

  void add(std::uint32_t track, Ns start, Ns end) {
    if (track >= tracks_.size()) tracks_.resize(track + 1);
    Sums& sums = tracks_[track];
    const double from = (start - span_.start) * bins_a_ns_, to = (end - span_.start) * bins_a_ns_;
    const std::size_t first = std::min<std::size_t>(from, kMostBins - 1),
                      last = std::min<std::size_t>(to, kMostBins - 1);
    if (first == last) {
      sums.parts[first] += std::max(to - from, 1e-9);  // An event without a length must still show.
      return;
    }
    sums.parts[first] += first + 1 - from;
    sums.parts[last] += to - last;
    ++sums.whole[first + 1];
    --sums.whole[last];
  }

  std::vector<std::vector<float>> finish() {
    std::vector<std::vector<float>> result;
    for (Sums& sums : tracks_) {
      std::partial_sum(sums.whole.begin(), sums.whole.end(), sums.whole.begin());
      for (std::size_t at = 0; at < kMostBins; ++at) sums.parts[at] += sums.whole[at];
      result.push_back(std::move(sums.parts));
    }
    return result;
  }

 private:
  struct Sums {
    std::vector<float> parts = std::vector<float>(kMostBins);
    std::vector<std::int32_t> whole = std::vector<std::int32_t>(kMostBins);  // Each less the one before it.
  };

  Interval span_;
  double bins_a_ns_;
  std::vector<Sums> tracks_;
};

std::vector<const Finding*> all_findings(const Report& report) {
  std::vector<const Finding*> all;
  for (const auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (const Finding& finding : *findings) all.push_back(&finding);
  }
  all.resize(std::min(all.size(), kMostFindings));
  return all;
}

void sum_up(Marks& marks, Sketch& sketch) {
  Bins bins(sketch.span);
  marks.for_each([&](const Mark& mark) {
    ++sketch.events;
    if (mark.waited > 0) bins.add(marks.waiting_part(mark.track), mark.start, mark.start + mark.waited);
    bins.add(mark.track, mark.start + mark.waited, mark.end);
    const Track& track = marks.tracks()[mark.track];
    sketch.bandwidth.add(mark, track);
    for (FindingBits bits = track.findings; bits != 0; bits &= bits - 1) {
      OwnFinding& finding = sketch.findings[std::countr_zero(bits)];
      finding.events =
          finding.count++ == 0 ? Interval{mark.start, mark.end} : hull(finding.events, {mark.start, mark.end});
    }
  });
  sketch.bins = bins.finish();
  sketch.tracks = marks.tracks();
  sketch.ranges_left_out = marks.ranges_left_out();
}

// The time by which half of a finding's time has passed, so that its close-up shows the loop and not the warm-up.
// Without a finding, the same for all but the ranges.
Ns middle_of(const Sketch& sketch, FindingBits finding) {
  std::vector<double> passed(kMostBins);
  for (std::size_t track = 0; track < sketch.tracks.size(); ++track) {
    const bool counts =
        finding == 0 ? sketch.tracks[track].paint != Paint::range : (sketch.tracks[track].findings & finding) != 0;
    for (std::size_t at = 0; counts && at < kMostBins; ++at) passed[at] += sketch.bins[track][at];
  }
  std::partial_sum(passed.begin(), passed.end(), passed.begin());
  const double bin = std::ranges::lower_bound(passed, passed.back() / 2) - passed.begin();
  return sketch.span.start + to_ns(bin / kMostBins * length(sketch.span));
}

std::vector<Ns> anchors_of(const Sketch& sketch) {
  std::vector<Ns> anchors;
  const Ns near = to_ns(static_cast<double>(length(sketch.span)) * 1000 / sketch.events);  // A thousand events apart.
  for (std::size_t at = 0; at < sketch.findings.size() && anchors.size() < kMostCloseUps; ++at) {
    if (sketch.findings[at].count == 0) continue;
    const Ns anchor = middle_of(sketch, FindingBits{1} << at);
    const Interval events = sketch.findings[at].events;
    const auto serves = [&](Ns other) {
      return std::abs(other - anchor) <= near && other >= events.start && other <= anchor + near / 8;
    };
    if (std::ranges::none_of(anchors, serves)) anchors.push_back(anchor);
  }
  if (anchors.empty()) anchors.push_back(middle_of(sketch, 0));
  return anchors;
}

Sample take_sample(Marks& marks, const Sketch& sketch) {
  if (sketch.events <= kMostMarks) {
    Sample all{.complete = {sketch.span}};
    marks.for_each([&](const Mark& mark) { all.marks.push_back(mark); });
    std::ranges::stable_sort(all.marks, {}, &Mark::start);
    return all;
  }
  std::vector<Interval> stretches;
  stretches.reserve(sketch.anchors.size());
  for (const Ns anchor : sketch.anchors) stretches.push_back({anchor, sketch.span.end});
  Sampler sampler(kMostMarks, sketch.tracks.size(), stretches);
  marks.for_each([&](const Mark& mark) { sampler.add(mark); });
  return sampler.finish();
}

}  // namespace

std::string cause_of(const Finding& finding) {
  const auto direction = finding.details.find("direction");
  const auto* way = direction == finding.details.end() ? nullptr : std::get_if<std::string>(&direction->second);
  return fmt::format("{}\n{}\n{}", finding.rule, site_key(finding.site), way == nullptr ? "" : *way);
}

Sample Sketch::thinned(std::size_t room) const {
  if (sample.marks.size() <= room) return sample;
  std::vector<Interval> stretches;
  for (const Ns anchor : anchors) {
    for (const Interval complete : sample.complete) {
      if (complete.start <= anchor && anchor < complete.end) stretches.push_back({anchor, complete.end});
    }
  }
  Sampler sampler(room, tracks.size(), stretches);
  for (const Mark& mark : sample.marks) sampler.add(mark);
  return sampler.finish();
}

Sketch sketch_of(const Analysis& process) {
  const Trace& trace = process.trace;
  const std::vector<const Finding*> findings = all_findings(process.report);
  Marks marks(trace, process.timeline, findings, process.evidence);
  Sketch sketch{.who = {trace.facts.number(fact::rank), trace.facts.number(fact::pid)},
                .host = trace.facts.text(fact::host),
                .saving = process.report.saving.expected,
                .span = marks.span(),
                .windows = process.timeline.windows};
  if (length(sketch.span) <= 0) return sketch;
  for (const Finding* finding : findings) {
    sketch.findings.push_back({cause_of(*finding), finding->what, addresses_of(*finding), finding->span});
  }
  sum_up(marks, sketch);
  if (sketch.events == 0) return sketch;
  sketch.anchors = anchors_of(sketch);
  sketch.sample = take_sample(marks, sketch);
  for (const Mark& mark : sketch.sample.marks) {
    if (sketch.labels.contains(mark.label)) continue;
    const Label label = marks.label(mark.label);
    sketch.labels[mark.label] = {label.name.substr(0, kLongestLabel), label.place.substr(0, kLongestLabel)};
  }
  sketch.bandwidth.find_limits(trace, sketch.tracks);
  sketch.heat = heat_of(trace, sketch.span.start);
  return sketch;
}

}  // namespace memtoll::html
