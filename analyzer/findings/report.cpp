#include "analyzer/findings/report.hpp"

#include <fmt/core.h>

#include <tuple>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/losses.hpp"

namespace memtoll {

std::string describe(const FailedCalls& calls) {
  const bool has_place = !calls.site.file.empty() || (!calls.site.function.empty() && calls.site.function != calls.api);
  return fmt::format(
      "{} failed {}with error {}{}{}", calls.api, calls.count > 1 ? counted(calls.count, "time") + " " : "", calls.code,
      calls.error.empty() ? "" : " (" + calls.error + ")", has_place ? " at " + describe(calls.site) : "");
}

void merge_into(std::vector<FailedCalls>& all, FailedCalls more) {
  const auto same = std::ranges::find_if(
      all, [&](const FailedCalls& known) { return known.api == more.api && known.code == more.code; });
  if (same != all.end()) {
    // The site that is kept must not depend on the order in which processes are read.
    const auto rank = [](const FailedCalls& calls) { return std::pair(calls.harmless, describe(calls.site)); };
    const std::uint64_t count = same->count + more.count;
    if (rank(*same) < rank(more)) more = std::move(*same);
    more.count = count;
    all.erase(same);
  }
  const auto order = [](const FailedCalls& calls) { return std::tie(calls.harmless, calls.api, calls.code); };
  const auto place = std::ranges::upper_bound(all, order(more), {}, order);
  all.insert(place, std::move(more));
}

void count_copies(Totals& totals, Direction direction, MemoryKind src, MemoryKind dst, CopyTotal more) {
  for (CopyTotal* total :
       {&totals.all, &totals.by_direction[static_cast<std::size_t>(direction)], &totals.by_memory_kind[{src, dst}]}) {
    total->copies += more.copies;
    total->bytes += more.bytes;
  }
  if (src == MemoryKind::pageable || dst == MemoryKind::pageable) totals.pageable_copies += more.copies;
}

std::uint64_t pageable_bytes(const Totals& totals) {
  std::uint64_t bytes = 0;
  for (const auto& [kinds, total] : totals.by_memory_kind) {
    if (kinds.first == MemoryKind::pageable || kinds.second == MemoryKind::pageable) bytes += total.bytes;
  }
  return bytes;
}

std::uint64_t copies_of_unknown_kind(const Totals& totals) {
  std::uint64_t copies = 0;
  for (const auto& [kinds, total] : totals.by_memory_kind) {
    const auto either = [&kinds = kinds](MemoryKind kind) { return kinds.first == kind || kinds.second == kind; };
    if (either(MemoryKind::unknown) && !either(MemoryKind::pageable)) copies += total.copies;
  }
  return copies;
}

const NotSeen* Report::gap(std::string_view code) const {
  const auto found = std::ranges::find(not_seen, code, &NotSeen::code);
  return found == not_seen.end() ? nullptr : &*found;
}

bool allocates_managed_memory(const Report& report) {
  return report.costs.apis.contains("cudaMallocManaged") || report.costs.apis.contains("cuMemAllocManaged");
}

const NotSeen* first_hiding_gap(const Report& report) {
  constexpr std::array kCodes{gap_code::ranks_missing, gap_code::unknown_memory_kind, gap_code::unpriced_sites,
                              loss::bad_gpu_times, loss::copy_sizes};
  const bool has_managed_memory = allocates_managed_memory(report);
  const auto found = std::ranges::find_if(report.not_seen, [&](const NotSeen& entry) {
    return entry.state == Visibility::could_not_see &&
           (entry.touches(Source::copies) || entry.touches(Source::kernels) || entry.touches(Source::api_calls) ||
            (has_managed_memory && entry.touches(Source::um_migrations)) || std::ranges::count(kCodes, entry.code) > 0);
  });
  return found == report.not_seen.end() ? nullptr : &*found;
}

Saving& Saving::operator+=(const Saving& other) {
  accumulate(low, other.low);
  accumulate(expected, other.expected);
  accumulate(high, other.high);
  return *this;
}

Saving Saving::scaled(double factor) const {
  return {to_ns(factor * low), to_ns(factor * expected), to_ns(factor * high)};
}

std::optional<double> Finding::step_share() const {
  return step_saving && step_time > 0 ? std::optional(share(step_saving->expected, step_time)) : std::nullopt;
}

Ns Finding::weight() const {
  if (suspected) return saving.high;
  const Saving* each = main_step_saving();
  return std::max(saving.expected, each != nullptr ? each->scaled(steps).expected : 0);
}

bool CopyKind::operator<(const CopyKind& other) const {
  return std::tie(direction, host_memory, size_class) < std::tie(other.direction, other.host_memory, other.size_class);
}

Costs& Costs::operator+=(const Costs& other) {
  accumulate(blocked, other.blocked);
  most_blocked = std::max(most_blocked, other.most_blocked);
  pageable_bytes += other.pageable_bytes;
  for (const auto& [api, more] : other.apis) {
    ApiCost& cost = apis[api];
    cost.calls += more.calls;
    accumulate(cost.own, more.own);
  }
  for (const auto& [kind, more] : other.copies) {
    CopyCost& cost = copies[kind];
    cost.copies += more.copies;
    cost.bytes += more.bytes;
    accumulate(cost.gpu, more.gpu);
  }
  return *this;
}

}  // namespace memtoll
