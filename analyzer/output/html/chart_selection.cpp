#include "analyzer/output/html/chart_selection.hpp"

#include <algorithm>
#include <tuple>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll::html {

void ChartSelection::consider(const Analysis& process) {
  const auto worth = std::pair(process.report.saving.expected, length(process.timeline.active));
  const auto place = std::ranges::find_if(
      chart_data_, [&](const ChartData& charts) { return std::pair(charts.saving, length(charts.span)) < worth; });
  if (place == chart_data_.end() && chart_data_.size() == kMostProcesses) return;
  ChartData charts = chart_data_of(process);
  if (charts.events == 0) return;
  chart_data_.insert(place, std::move(charts));
  if (chart_data_.size() > kMostProcesses) chart_data_.pop_back();
}

bool ChartSelection::put_first(const ProcessId& who) {
  const auto found = std::ranges::find_if(
      chart_data_, [&](const ChartData& charts) { return charts.who.rank == who.rank && charts.who.pid == who.pid; });
  if (found == chart_data_.end()) return false;
  std::rotate(chart_data_.begin(), found, found + 1);
  return true;
}

void ChartSelection::put_first(ChartData charts) {
  if (charts.events == 0) return;
  if (chart_data_.size() == kMostProcesses) chart_data_.pop_back();
  chart_data_.insert(chart_data_.begin(), std::move(charts));
}

void ChartSelection::link(const Report& report) {
  std::multimap<std::string, std::pair<std::size_t, const Finding*>> cards;
  for (const auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (const Finding& finding : *findings) cards.emplace(cause_of(finding), std::pair(cards.size(), &finding));
  }
  for (ChartData& charts : chart_data_) {
    for (ProcessFinding& own : charts.findings) {
      // One line can have a finding in each phase, and those of several processes can differ in their wording.
      const auto likeness = [&](const auto& card) {
        const Finding& merged = *card.second.second;
        return std::tuple(merged.phase == own.phase, merged.once == own.once, merged.what == own.what);
      };
      const auto [first, end] = cards.equal_range(own.cause);
      if (first != end) own.card = std::ranges::max_element(first, end, {}, likeness)->second.first;
    }
  }
}

}  // namespace memtoll::html
