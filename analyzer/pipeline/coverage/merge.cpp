#include "analyzer/pipeline/coverage/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"

namespace memtoll {

void MergedCoverage::add(Coverage one) {
  if (processes_++ == 0) {
    visibilities_ = one.sources;
    first_entries_ = one.not_seen;
  }
  for (std::size_t index = 0; index < visibilities_.size(); ++index) {
    if (one.sources[index] == Visibility::seen || visibilities_[index] == Visibility::nothing_happened)
      visibilities_[index] = one.sources[index];
  }
  for (std::size_t position = 0; position < one.not_seen.size(); ++position) {
    NotSeen& entry = one.not_seen[position];
    MergedEntry& shared = shared_[{entry.code, entry.state, entry.what == kEverything}];
    const bool first = shared.processes++ == 0;
    shared.position = first ? position : std::min(shared.position, position);
    shared.sources.insert(entry.sources.begin(), entry.sources.end());
    std::uint64_t sum = 0;
    const bool known = shared.lost && entry.lost && !__builtin_add_overflow(*shared.lost, *entry.lost, &sum);
    shared.lost = known ? std::optional(sum) : std::nullopt;
    const auto precedence = [](const NotSeen& words) {
      return std::tie(words.lost, words.reason, words.what, words.next_step, words.sources);
    };
    if (first || precedence(entry) > precedence(shared.entry)) shared.entry = std::move(entry);
  }
}

Coverage MergedCoverage::finish() const {
  if (processes_ <= 1) return {visibilities_, first_entries_};
  std::vector<const MergedEntry*> in_order;
  in_order.reserve(shared_.size());
  for (const auto& [key, shared] : shared_) in_order.push_back(&shared);
  std::ranges::stable_sort(in_order, {}, &MergedEntry::position);

  Coverage all{visibilities_, {}};
  for (const MergedEntry* shared : in_order) {
    NotSeen entry = shared->entry;
    const bool empty = entry.state == Visibility::nothing_happened;
    const bool named_by_sources = empty || entry.what == coverage::name_sources(entry.sources);
    entry.lost = shared->lost;
    entry.sources.assign(shared->sources.begin(), shared->sources.end());
    if (empty) {
      std::erase_if(entry.sources,
                    [&](Source source) { return visibilities_[static_cast<std::size_t>(source)] == Visibility::seen; });
      if (entry.sources.empty()) continue;
    }
    if (named_by_sources) entry.what = coverage::name_sources(entry.sources);
    if (shared->processes < processes_)
      entry.what += fmt::format(" in {} of {} processes", format_count(shared->processes), format_count(processes_));
    all.not_seen.push_back(std::move(entry));
  }
  std::ranges::stable_sort(all.not_seen, std::greater(), severity);
  return all;
}

}  // namespace memtoll
