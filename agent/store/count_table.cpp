#include "store/count_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace memtoll::agent {
namespace {

constexpr Ns kTimeInRow = 5 * kSecond;

// Each class holds values up to four times those of the class before. Class 0 is everything under `unit`.
int class_of(std::uint64_t value, std::uint64_t unit) { return static_cast<int>(std::bit_width(value / unit) + 1) / 2; }

}  // namespace

CountTable::CountTable(sqlite::Database& database, Ns origin)
    : origin_(origin),
      write_(database.prepare("REPLACE INTO raw_count VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")) {}

void CountTable::add(const CallRecord& call, std::optional<CopyKind> copy) {
  constexpr std::uint64_t kSmall = (256 << 10) + 1;  // The analyzer's rules tell small copies from large ones here.
  const Ns duration = std::max<Ns>(call.end - call.start, 0);
  const std::uint64_t bytes = is_wait(call.api->traits.role) ? 0 : call.amount;
  if (open_.empty()) opened_at_ = call.start;
  Sums& sums = open_[{call.stack, call.api, call.result, copy, copy && call.maybe_captured && call.api->traits.async,
                      class_of(bytes, kSmall), class_of(duration, kMillisecond)}];
  if (sums.id == 0) sums = {.id = ++last_id_, .first = call.start, .last = call.end};
  sums.first = std::min(sums.first, call.start);
  sums.last = std::max(sums.last, call.start + duration);
  ++sums.calls;
  sums.bytes += bytes;
  sums.duration += duration;
  sums.longest = std::max(sums.longest, duration);
  sums.changed = true;
}

void CountTable::flush(Ns now) {
  for (auto& [key, sums] : open_) {
    if (!std::exchange(sums.changed, false)) continue;
    const auto word_for = [&copy = key.copy](auto CopyKind::*part) {
      return copy ? std::optional<std::string_view>(word((*copy).*part)) : std::nullopt;
    };
    write_.run(sums.id, sums.first - origin_, sums.last - origin_, key.api->name, key.stack, key.result,
               word_for(&CopyKind::direction), word_for(&CopyKind::src), word_for(&CopyKind::dst), key.maybe_captured,
               sums.calls, sums.bytes, sums.duration, sums.longest);
  }
  if (now - opened_at_ >= kTimeInRow || now < opened_at_) open_.clear();
}

}  // namespace memtoll::agent
