#include "store/metadata.hpp"

namespace memtoll::agent {
namespace {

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

void Metadata::fact(std::string_view key, Value value) { note(&Set::facts, key, std::move(value)); }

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
  note(&Set::losses, name, {total, std::move(detail)});
}

void Metadata::mark_unwritten() {
  const std::lock_guard lock(mutex_);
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
