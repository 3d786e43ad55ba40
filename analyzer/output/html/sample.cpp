#include "analyzer/output/html/sample.hpp"

#include <algorithm>

namespace memtoll::html {
namespace {

constexpr std::size_t kMostLongest = 2000;

bool starts_earlier(const Mark& a, const Mark& b) {
  return std::pair(a.start, a.serial) < std::pair(b.start, b.serial);
}
bool is_longer(const Mark& a, const Mark& b) { return a.end - a.start > b.end - b.start; }

}  // namespace

Sampler::Sampler(std::size_t room, std::size_t tracks, const std::vector<Interval>& spans, Reserved reserved)
    : longest_(tracks) {
  if (const std::size_t taken = std::min(reserved.marks, room - room / 8); taken > 0) {
    close_ups_.push_back({reserved.span, taken});
    room -= taken;
  }
  room_per_track_ = std::min(kMostLongest, room / 2 / std::max<std::size_t>(1, tracks));
  for (const Interval span : spans) close_ups_.push_back({span, (room - room_per_track_ * tracks) / spans.size()});
}

void Sampler::add(const Mark& mark) {
  for (auto& [span, room, heap] : close_ups_) {
    if (mark.end < span.start || mark.start > span.end) continue;
    heap.push_back(mark);
    std::ranges::push_heap(heap, starts_earlier);
    if (heap.size() <= room) continue;
    std::ranges::pop_heap(heap, starts_earlier);
    span.end = std::min(span.end, heap.back().start - 1);
    heap.pop_back();
  }
  std::vector<Mark>& heap = longest_[mark.track];
  if (heap.size() == room_per_track_) {
    if (heap.empty() || !is_longer(mark, heap.front())) return;
    std::ranges::pop_heap(heap, is_longer);
    heap.pop_back();
  }
  heap.push_back(mark);
  std::ranges::push_heap(heap, is_longer);
}

Sample Sampler::finish() {
  Sample sample;
  std::ranges::sort(close_ups_, {}, [](const CloseUp& close_up) { return close_up.span.start; });
  for (const auto& [span, room, heap] : close_ups_) {
    if (span.end <= span.start) continue;
    sample.marks.insert(sample.marks.end(), heap.begin(), heap.end());
    if (sample.complete.empty() || sample.complete.back().end < span.start) sample.complete.push_back(span);
    sample.complete.back().end = std::max(sample.complete.back().end, span.end);
  }
  for (const std::vector<Mark>& heap : longest_) sample.marks.insert(sample.marks.end(), heap.begin(), heap.end());
  std::ranges::sort(sample.marks, starts_earlier);
  const auto same = [](const Mark& a, const Mark& b) { return a.serial == b.serial; };
  sample.marks.erase(std::unique(sample.marks.begin(), sample.marks.end(), same), sample.marks.end());
  return sample;
}

}  // namespace memtoll::html
