#include "analyzer/output/html/chart_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/pipeline/diff/run.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kMostCloseUps = 6;
constexpr std::size_t kLongestLabel = 2048;

// Sums how much of each time bin a track's events fill. Adding an event takes constant time, however many bins it
// covers.
class Bins {
 public:
  explicit Bins(Interval span) : span_(span), bins_per_ns_(share(kMostBins, length(span))) {}

  void add(std::uint32_t track, Ns start, Ns end) {
    if (track >= tracks_.size()) tracks_.resize(track + 1);
    Sums& sums = tracks_[track];
    const double from = (start - span_.start) * bins_per_ns_, to = (end - span_.start) * bins_per_ns_;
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
    // Fully covered bins, stored as differences.
    std::vector<std::int32_t> whole = std::vector<std::int32_t>(kMostBins);
  };

  Interval span_;
  double bins_per_ns_;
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

// The margin is a little wider than the one that page/timeline.js shows around a step.
Interval with_margin(Interval step, Interval whole) {
  const Ns margin = length(step) / 40 + 1;
  return {std::max(step.start - margin, whole.start), std::min(step.end + margin, whole.end)};
}

bool knows_all_gpu_work(const Analysis& process) {
  const auto unseen = [&](Source source) { return process.report.visibility(source) == Visibility::could_not_see; };
  const Timeline& timeline = process.timeline;
  const auto is_hidden_work = [](const Group& group) { return group.background && group.has_op; };
  return !unseen(Source::kernels) && !unseen(Source::copies) && std::ranges::none_of(timeline.groups, is_hidden_work) &&
         timeline.gpu_maybe_busy.total() <= timeline.gpu_busy.total();
}

void sum_up(Marks& marks, ChartData& charts) {
  Bins bins(charts.span);
  marks.for_each([&](const Mark& mark) {
    ++charts.events;
    const Interval step = charts.typical_step.span;
    if (length(step) > 0 && mark.end >= step.start && mark.start <= step.end) ++charts.typical_step.marks;
    if (mark.waited > 0) bins.add(marks.waiting_part(mark.track), mark.start, mark.start + mark.waited);
    bins.add(mark.track, mark.start + mark.waited, mark.end);
    const Track& track = marks.tracks()[mark.track];
    charts.bandwidth.add(mark, track);
    for (FindingBits bits = track.findings; bits != 0; bits &= bits - 1) {
      ProcessFinding& finding = charts.findings[std::countr_zero(bits)];
      ++finding.count_by_lane[static_cast<std::size_t>(track.lane.kind)];
      finding.events =
          finding.count++ == 0 ? Interval{mark.start, mark.end} : hull(finding.events, {mark.start, mark.end});
    }
  });
  charts.bins = bins.finish();
  charts.tracks = marks.tracks();
  charts.ranges_left_out = marks.ranges_left_out();
}

// The time at which half of a finding's total time has passed, so that its close-up shows the loop and not the warm-up.
// If `finding` is 0, all events count, except NVTX ranges and host code.
Ns middle_of(const ChartData& charts, FindingBits finding) {
  std::vector<double> passed(kMostBins);
  for (std::size_t track = 0; track < charts.tracks.size(); ++track) {
    const bool counts = finding == 0 ? charts.tracks[track].lane.kind >= LaneKind::thread
                                     : (charts.tracks[track].findings & finding) != 0;
    for (std::size_t at = 0; counts && at < kMostBins; ++at) passed[at] += charts.bins[track][at];
  }
  std::partial_sum(passed.begin(), passed.end(), passed.begin());
  const double bin = std::ranges::lower_bound(passed, passed.back() / 2) - passed.begin();
  return charts.span.start + to_ns(bin / kMostBins * length(charts.span));
}

std::vector<Ns> anchors_of(const ChartData& charts) {
  std::vector<Ns> anchors;
  const Ns near = to_ns(static_cast<double>(length(charts.span)) * 1000 / charts.events);  // A thousand events apart.
  for (std::size_t at = 0; at < charts.findings.size() && anchors.size() < kMostCloseUps; ++at) {
    if (charts.findings[at].count == 0) continue;
    const Ns anchor = middle_of(charts, FindingBits{1} << at);
    const Interval events = charts.findings[at].events;
    const auto serves = [&](Ns other) {
      return std::abs(other - anchor) <= near && other >= events.start && other <= anchor + near / 8;
    };
    if (std::ranges::none_of(anchors, serves)) anchors.push_back(anchor);
  }
  if (anchors.empty()) anchors.push_back(middle_of(charts, 0));
  return anchors;
}

Sample take_sample(Marks& marks, const ChartData& charts) {
  if (charts.events <= kMostMarks) {
    Sample all{.complete = {charts.span}};
    marks.for_each([&](const Mark& mark) { all.marks.push_back(mark); });
    std::ranges::stable_sort(all.marks, {}, &Mark::start);
    return all;
  }
  std::vector<Interval> spans;
  spans.reserve(charts.anchors.size());
  for (const Ns anchor : charts.anchors) spans.push_back({anchor, charts.span.end});
  Sampler sampler(kMostMarks, charts.tracks.size(), spans, charts.typical_step);
  marks.for_each([&](const Mark& mark) { sampler.add(mark); });
  return sampler.finish();
}

}  // namespace

std::string cause_of(const Finding& finding) {
  return fmt::format("{}\n{}\n{}", finding.rule, site_key(finding.site), diff::detail_of(finding, "direction"));
}

Sample ChartData::thinned(std::size_t room) const {
  if (sample.marks.size() <= room) return sample;
  std::vector<Interval> spans;
  for (const Ns anchor : anchors) {
    for (const Interval complete : sample.complete) {
      if (complete.start <= anchor && anchor < complete.end) spans.push_back({anchor, complete.end});
    }
  }
  Reserved step;
  for (const Interval complete : sample.complete) {
    if (const Ns start = typical_step.span.start; complete.start <= start && start < complete.end)
      step = {{start, std::min(typical_step.span.end, complete.end)}, typical_step.marks};
  }
  Sampler sampler(room, tracks.size(), spans, step);
  for (const Mark& mark : sample.marks) sampler.add(mark);
  return sampler.finish();
}

ChartData chart_data_of(const Analysis& process) {
  const Trace& trace = process.trace;
  const std::vector<const Finding*> findings = all_findings(process.report);
  Marks marks(trace, process.timeline, findings, process.evidence);
  ChartData charts{.who = {trace.facts.number(fact::rank), trace.facts.number(fact::pid)},
                   .host = trace.facts.text(fact::host),
                   .saving = process.report.saving.expected,
                   .span = marks.span(),
                   .windows = process.timeline.windows};
  if (length(charts.span) <= 0) return charts;
  for (const Finding* finding : findings) {
    charts.findings.push_back(
        {cause_of(*finding), finding->what, finding->phase, finding->once, addresses_of(*finding), finding->span});
  }
  if (const Loop* loop = process.timeline.loop()) charts.loop = *loop;
  if (charts.loop) charts.typical_step.span = with_margin(charts.loop->typical_step, charts.span);
  charts.shows_idle = knows_all_gpu_work(process);
  sum_up(marks, charts);
  if (charts.events == 0) return charts;
  charts.anchors = anchors_of(charts);
  charts.sample = take_sample(marks, charts);
  for (const Mark& mark : charts.sample.marks) {
    if (charts.labels.contains(mark.label)) continue;
    const Label label = marks.label(mark.label);
    charts.labels[mark.label] = {label.name.substr(0, kLongestLabel), label.place.substr(0, kLongestLabel)};
  }
  charts.bandwidth.find_limits(trace, charts.tracks);
  charts.heat = heat_of(trace, charts.span.start);
  return charts;
}

}  // namespace memtoll::html
