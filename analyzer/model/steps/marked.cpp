#include "analyzer/model/steps/marked.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "analyzer/base/text.hpp"

namespace memtoll::steps {
namespace {

std::string without_digits(const std::string& name) {
  std::string rest;
  for (const unsigned char letter : name) {
    if (!is_digit(static_cast<char>(letter))) rest += static_cast<char>(std::tolower(letter));
  }
  return rest;
}

// Visits each range that counts, with the sums of its name up to and including it.
template <class Visit>
std::map<std::string, RepeatedRange> add_up_ranges(const Trace& trace, Visit visit) {
  std::map<std::string, RepeatedRange> by_name;
  std::vector<RepeatedRange*> by_id(trace.name_count());
  trace.ranges.for_each([&](const Range& range) {
    if (range.kind == RangeKind::mark) return;
    RepeatedRange*& sums = by_id[range.name];
    if (sums == nullptr) {
      const std::string name = without_digits(trace.name(range.name));
      sums = &by_name.try_emplace(name, RepeatedRange{.name = name}).first->second;
    }
    // Rounding can make a range end a little after the next one begins.
    if (sums->count > 0 && range.start + (range.end - range.start) / 2 < sums->span.end) return;
    sums->span = {sums->count++ == 0 ? range.start : sums->span.start, range.end};
    accumulate(sums->covered, range.end - range.start);
    visit(range, *sums);
  });
  return by_name;
}

}  // namespace

std::vector<RepeatedRange> repeated_ranges(const Trace& trace) {
  std::vector<RepeatedRange> repeated;
  for (auto& [name, sums] : add_up_ranges(trace, [](const Range&, const RepeatedRange&) {})) {
    if (sums.count >= kFewestSteps || sums.is_profiler_step()) repeated.push_back(std::move(sums));
  }
  std::ranges::stable_sort(repeated, {}, &RepeatedRange::count);
  return repeated;
}

Cut cut_by_ranges(const Trace& trace, const RepeatedRange& ranges) {
  Cut cut{.end = ranges.span.end, .host_end = ranges.span.end};
  add_up_ranges(trace, [&](const Range& range, const RepeatedRange& sums) {
    if (sums.name == ranges.name) cut.starts.push(range.start);
  });
  return cut;
}

}  // namespace memtoll::steps
