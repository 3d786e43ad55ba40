#include "analyzer/output/html/data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/output/html/markup.hpp"
#include "analyzer/output/text/phrases.hpp"

namespace memtoll::html {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestName = 160;
constexpr std::size_t kMostPauses = 1000;

struct Resolution {
  std::size_t marks = kMostMarks;
  std::size_t bins = kMostBins;
  std::size_t columns_in_one = 1;  // Of the heat map.
};

// Encodes each bin as a letter, from "A" for empty to "z" for full. "*12*" repeats the letter before it 12 more times.
std::string letters_of(const std::vector<float>& shares, std::size_t bins) {
  constexpr std::string_view kLevels = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  const std::size_t each = shares.size() / bins;
  std::string letters;
  for (auto bin = shares.begin(); bin != shares.end(); bin += each) {
    const double filled = std::min(1.0, std::accumulate(bin, bin + each, 0.0) / each);
    letters += kLevels[filled <= 0 ? 0 : std::max(1L, std::lround(filled * (kLevels.size() - 1)))];
  }
  std::string packed;
  for (std::size_t at = 0, end = 0; at < letters.size(); at = end) {
    end = std::min(letters.find_first_not_of(letters[at], at), letters.size());
    packed += end - at > 5 ? fmt::format("{}*{}*", letters[at], end - at - 1) : letters.substr(at, end - at);
  }
  return packed;
}

// Times in the JSON count from the start of ChartData::span.
class ChartJsonWriter {
 public:
  ChartJsonWriter(const ChartData& charts, const TextFilter& text_filter, Resolution detail)
      : charts_(charts), text_filter_(text_filter), detail_(detail) {}

  Json process() const {
    const Sample sample = charts_.thinned(detail_.marks);
    const bool whole = sample.marks.size() == charts_.events;
    std::string name = process_phrase(charts_.who);
    if (name.empty()) name = "the process";
    if (!charts_.host.empty()) name += " on " + shown(charts_.host);
    Json json{{"name", name},
              {"origin", charts_.span.start},
              {"length", length(charts_.span)},
              {"total", charts_.events},
              {"rangesLeftOut", charts_.ranges_left_out},
              {"complete", spans(whole ? std::vector{charts_.span} : sample.complete)},
              {"pauses", spans(pauses())},
              {"binCount", whole ? 0 : detail_.bins},
              {"findings", findings()},
              {"loop", loop()},
              {"showsIdle", charts_.shows_idle && charts_.windows.size() <= kMostPauses},
              {"bandwidth", bandwidth()},
              {"heat", heat()}};
    add_tracks(json, whole);
    add_marks(json, sample);
    return json;
  }

 private:
  std::string shown(std::string_view text) const { return clipped(text_filter_(text), kLongestName); }

  Json span(Interval time) const {
    return Json::array({time.start - charts_.span.start, time.end - charts_.span.start});
  }

  Json spans(const std::vector<Interval>& times) const {
    Json array = Json::array();
    for (const Interval time : times) array.push_back(span(time));
    return array;
  }

  std::vector<Interval> pauses() const {
    std::vector<Interval> gaps;
    for (std::size_t at = 1; at < std::min(charts_.windows.size(), kMostPauses); ++at) {
      gaps.push_back({charts_.windows[at - 1].end, charts_.windows[at].start});
    }
    return gaps;
  }

  Json loop() const {
    if (!charts_.loop) return {};
    const Loop& loop = *charts_.loop;
    return {{"span", span(loop.span())},  {"steps", loop.steps},      {"typical", span(loop.typical_step)},
            {"median", loop.median_step}, {"times", loop.step_times}, {"stepsInEach", loop.steps_in_each}};
  }

  Json findings() const {
    Json array = Json::array();
    for (const ProcessFinding& finding : charts_.findings) {
      const HeatAxis& rows = charts_.heat.rows;
      const auto [begin, end] = finding.addresses;
      const Json own_rows = end > begin ? Json::array({rows.slot_of(begin), rows.slot_of(end - 1) + 1}) : Json();
      Json by_lane = Json::object();
      for (std::size_t kind = 0; kind < finding.count_by_lane.size(); ++kind) {
        if (finding.count_by_lane[kind] > 0)
          by_lane[std::string(word(static_cast<LaneKind>(kind)))] = finding.count_by_lane[kind];
      }
      array.push_back({{"card", finding.card ? static_cast<std::int64_t>(*finding.card) : -1},
                       {"count", finding.count},
                       {"countByLane", by_lane},
                       {"span", span(finding.count > 0 ? finding.events : finding.span)},
                       {"rows", own_rows}});
    }
    return array;
  }

  void add_tracks(Json& json, bool whole) const {
    std::map<Lane, std::size_t> lanes;
    for (const Track& track : charts_.tracks) lanes[track.lane];
    for (auto& [lane, index] : lanes) {
      index = json["lanes"].size();
      json["lanes"].push_back({{"kind", word(lane.kind)}, {"group", lane.group()}, {"label", lane.label()}});
    }
    for (std::size_t at = 0; at < charts_.tracks.size(); ++at) {
      const Track& track = charts_.tracks[at];
      json["tracks"].push_back({{"lane", lanes[track.lane]},
                                {"paint", word(track.paint)},
                                {"findings", track.findings},
                                {"bins", whole ? "" : letters_of(charts_.bins[at], detail_.bins)}});
    }
  }

  // Each mark is stored as its kind, the time since the previous mark's start, and its length. Its bytes and its
  // waiting time follow if its kind has them.
  void add_marks(Json& json, const Sample& sample) const {
    std::map<std::tuple<std::uint32_t, std::uint32_t, bool, bool>, std::size_t> kinds;
    std::vector<std::int64_t> numbers;
    json["kinds"] = Json::array();
    Ns last = charts_.span.start;
    for (const Mark& mark : sample.marks) {
      const auto [kind, added] =
          kinds.try_emplace({mark.track, mark.label, mark.bytes > 0, mark.waited > 0}, kinds.size());
      if (added) {
        const Label& label = charts_.labels.at(mark.label);
        json["kinds"].push_back(
            Json::array({mark.track, shown(label.name), shown(label.place), mark.bytes > 0, mark.waited > 0}));
      }
      numbers.insert(numbers.end(),
                     {static_cast<std::int64_t>(kind->second), mark.start - last, mark.end - mark.start});
      if (mark.bytes > 0) numbers.push_back(static_cast<std::int64_t>(std::min(mark.bytes, kMaxBytes)));
      if (mark.waited > 0) numbers.push_back(mark.waited);
      last = mark.start;
    }
    json["marks"] = numbers;
  }

  Json bandwidth() const {
    Json json{{"sizes", Json::array()}, {"limits", Json::array()}};
    for (const auto& [key, like] : charts_.bandwidth.sizes) {
      json["sizes"].push_back({{"paint", word(std::get<Paint>(key))},
                               {"toGpu", std::get<Direction>(key) == Direction::htod},
                               {"copies", like.copies},
                               {"size", std::round(like.bytes / like.copies)},
                               {"rate", std::round(like.bytes / like.time * kSecond)},
                               {"slowest", std::round(like.slowest)},
                               {"fastest", std::round(like.fastest)},
                               {"findings", like.findings}});
    }
    for (const auto& [label, rate] : charts_.bandwidth.limits)
      json["limits"].push_back({{"label", label}, {"rate", rate}});
    return json;
  }

  // A layer lists only the cells that are not empty, each as its distance from the previous one and its value.
  Json heat() const {
    const Heat& heat = charts_.heat;
    if (heat.rows.slots.empty()) return {};
    Json json{{"rowBytes", std::uint64_t{1} << heat.rows.shift}};
    for (const std::uint64_t row : heat.rows.slots)
      json["rows"].push_back(fmt::format("{:#x}", row << heat.rows.shift));
    const std::vector<std::uint64_t>& times = heat.columns.slots;
    const std::size_t each = detail_.columns_in_one;
    const auto end_of = [&](std::size_t column) { return std::min(times.size(), (column + 1) * each); };
    const std::size_t width = (times.size() + each - 1) / each;
    for (std::size_t column = 0; column < width; ++column) {
      json["columns"].push_back(Json::array(
          {times[column * each] << heat.columns.shift, (times[end_of(column) - 1] + 1) << heat.columns.shift}));
    }
    for (std::size_t layer = 0; layer < heat.cells.size(); ++layer) {
      std::vector<std::uint64_t> numbers;
      for (std::size_t cell = 0, last = 0; cell < heat.rows.slots.size() * width; ++cell) {
        const auto row = heat.cells[layer].begin() + cell / width * times.size();
        const auto value = std::accumulate(row + cell % width * each, row + end_of(cell % width), std::uint64_t{0});
        if (value == 0) continue;
        numbers.insert(numbers.end(), {cell - last, value});
        last = cell;
      }
      json["layers"][std::string(word(static_cast<Layer>(layer)))] = numbers;
    }
    return json;
  }

  const ChartData& charts_;
  const TextFilter& text_filter_;
  Resolution detail_;
};

std::string dumped(const Json& json) {
  std::string text;
  for (const char letter : json.dump()) {
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return text;
}

// The JSON of one process in at most `room` bytes. Empty if even the lowest resolution does not fit.
std::string json_within(const ChartData& charts, const TextFilter& text_filter, std::size_t room) {
  for (Resolution detail; detail.marks > 0;) {
    std::string text = dumped(ChartJsonWriter(charts, text_filter, detail).process());
    if (text.size() <= room) return text;
    const double fits = std::clamp(0.9 * room / text.size(), 0.2, 0.7);
    detail.marks = std::min(detail.marks, charts.sample.marks.size()) * fits;
    // Drop marks before coarsening bins and cells, since only those cover the whole run.
    if (detail.marks < detail.bins) detail.bins = std::max<std::size_t>(256, detail.bins / 2);
    if (detail.marks * detail.columns_in_one < 2000) detail.columns_in_one *= 2;
  }
  return {};
}

}  // namespace

std::string chart_data(const std::vector<ChartData>& chart_data, const TextFilter& text_filter, std::size_t room) {
  std::string text;
  for (std::size_t at = 0; at < chart_data.size(); ++at) {
    const std::string process =
        json_within(chart_data[at], text_filter, (room - text.size()) / (chart_data.size() - at));
    if (!process.empty()) text += (text.empty() ? "" : ",") + process;
  }
  return '[' + text + ']';
}

}  // namespace memtoll::html
