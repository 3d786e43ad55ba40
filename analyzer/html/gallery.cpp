#include "analyzer/html/gallery.hpp"

#include <algorithm>

#include "analyzer/support/arithmetic.hpp"

namespace memtoll::html {

void Gallery::consider(const Analysis& process) {
  const auto worth = std::pair(process.report.saving.expected, length(process.timeline.active));
  const auto place = std::ranges::find_if(
      sketches_, [&](const Sketch& sketch) { return std::pair(sketch.saving, length(sketch.span)) < worth; });
  if (place == sketches_.end() && sketches_.size() == kMostSketches) return;
  Sketch sketch = sketch_of(process);
  if (sketch.events == 0) return;
  sketches_.insert(place, std::move(sketch));
  if (sketches_.size() > kMostSketches) sketches_.pop_back();
}

bool Gallery::put_first(const Who& who) {
  const auto found = std::ranges::find_if(
      sketches_, [&](const Sketch& sketch) { return sketch.who.rank == who.rank && sketch.who.pid == who.pid; });
  if (found == sketches_.end()) return false;
  std::rotate(sketches_.begin(), found, found + 1);
  return true;
}

void Gallery::put_first(Sketch sketch) {
  if (sketch.events == 0) return;
  if (sketches_.size() == kMostSketches) sketches_.pop_back();
  sketches_.insert(sketches_.begin(), std::move(sketch));
}

void Gallery::link(const Report& report) {
  std::multimap<std::string, std::pair<std::size_t, const Finding*>> cards;
  for (const auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (const Finding& finding : *findings) cards.emplace(cause_of(finding), std::pair(cards.size(), &finding));
  }
  for (Sketch& sketch : sketches_) {
    for (OwnFinding& own : sketch.findings) {
      for (auto [card, end] = cards.equal_range(own.cause); card != end; ++card) {
        if (!own.card || card->second.second->what == own.what) own.card = card->second.first;
      }
    }
  }
}

}  // namespace memtoll::html
