#include "store/metadata.hpp"

#include <algorithm>
#include <array>

#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"

namespace memtoll::agent {
namespace {

// These count from the start of the process. Every other loss is counted anew for each capture.
constexpr std::array kRunningTotals{loss::cupti_dropped, loss::gpu_records,  loss::calls,  loss::nvtx_ranges,
                                    loss::host_faults,   loss::host_threads, loss::stacks, fact::mapped_host_bytes};
// These are noted only once in a process.
constexpr std::array kLastingFacts{fact::cupti_path, fact::cupti_version, fact::driver_version,
                                   fact::cuda_driver_version};

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace

template <class Map>
void Metadata::note(Map Set::*map, const typename Map::key_type& key, typename Map::mapped_type value) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = (all_.*map).try_emplace(key, value);
  if (!added && entry->second == value) return;
  entry->second = value;
  (changed_.*map)[key] = std::move(value);
}

std::uint64_t Metadata::in_this_capture(std::string_view name, std::uint64_t total) {
  if (std::ranges::count(kRunningTotals, name) == 0) return total;
  const std::lock_guard lock(mutex_);
  RunningTotal& running = running_totals_[name];
  running.latest = total;
  return total - std::min(total, running.in_earlier_captures);
}

void Metadata::fact(std::string_view key, Value value) {
  if (auto* number = std::get_if<std::int64_t>(&value))
    *number = static_cast<std::int64_t>(in_this_capture(key, *number));
  note(&Set::facts, key, std::move(value));
}

void Metadata::device_fact(std::int32_t device, std::string_view key, Value value) {
  note(&Set::device_facts, {device, key}, std::move(value));
}

void Metadata::recorded(Source source, std::string detail) {
  note(&Set::sources, source, {std::string_view(), std::move(detail)});
}

bool Metadata::is_recorded(Source source) {
  const std::lock_guard lock(mutex_);
  const auto state = all_.sources.find(source);
  return state != all_.sources.end() && state->second.first.empty();
}

void Metadata::not_recorded(Source source, std::string_view reason, std::string detail) {
  note(&Set::sources, source, {reason, std::move(detail)});
}

void Metadata::loss(std::string_view name, std::optional<std::uint64_t> total, std::string detail) {
  if (total) total = in_this_capture(name, *total);
  note(&Set::losses, name, {total, std::move(detail)});
}

void Metadata::mark_unwritten() {
  const std::lock_guard lock(mutex_);
  changed_ = all_;
}

void Metadata::start_afresh() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, running] : running_totals_) running.in_earlier_captures = running.latest;
  std::erase_if(all_.facts, [](const auto& entry) { return std::ranges::count(kLastingFacts, entry.first) == 0; });
  all_.losses.clear();
  changed_ = all_;
}

// The lock is not held while SQLite works. Otherwise a stalled disk would block every thread that sets an entry.
void Metadata::write(sqlite::Database& database) {
  Set changed;
  {
    const std::lock_guard lock(mutex_);
    std::swap(changed, changed_);
  }
  for (const auto& entry : changed.facts) {
    auto insert = database.prepare("REPLACE INTO raw_info VALUES (?, ?)");
    std::visit([&](const auto& value) { insert.run(entry.first, value); }, entry.second);
  }
  for (const auto& entry : changed.device_facts) {
    auto insert = database.prepare("REPLACE INTO raw_device VALUES (?, ?, ?)");
    std::visit([&](const auto& value) { insert.run(entry.first.first, entry.first.second, value); }, entry.second);
  }
  for (const auto& [source, state] : changed.sources) {
    database.prepare("REPLACE INTO raw_source VALUES (?, ?, ?)")
        .run(word(source), unless_empty(state.first), unless_empty(state.second));
  }
  for (const auto& [name, loss] : changed.losses) {
    if (loss.first == 0U) {
      database.prepare("DELETE FROM raw_loss WHERE name = ?").run(name);
    } else {
      database.prepare("REPLACE INTO raw_loss VALUES (?, ?, ?)").run(name, loss.first, unless_empty(loss.second));
    }
  }
}

}  // namespace memtoll::agent
