#include "store/eviction.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace memtoll::agent {
namespace {

constexpr std::int64_t kManyThreads = 16'384;

// No table has an index on time, but rows are inserted in nearly chronological order. So only a table's first rows are
// examined.
struct Events {
  const char* table;
  const char* time;
  const char* closed = "1";  // An SQL condition for the rows that may be removed.
  bool counted = true;
};
constexpr Events kCalls{"raw_call", "start"};
constexpr std::array kEvents{kCalls,
                             Events{"raw_op", "start"},
                             Events{"raw_allocation", "time"},
                             Events{"raw_host", "start + duration", "1", false},
                             Events{"raw_um", "start"},
                             Events{"raw_count", "end"},
                             Events{"raw_nvtx", "start + duration", "duration IS NOT NULL"}};

// Returns a subquery for the first ?1 rows. A time that is missing, or later than now (?2), counts as the oldest of
// all.
std::string first_rows(const Events& events) {
  const std::string time = events.time;
  return "(SELECT rowid AS id, iif(" + time + " <= ?2, " + time + ", -(1 << 62)) AS time FROM " + events.table +
         " WHERE " + events.closed + " ORDER BY rowid LIMIT ?1)";
}

template <class... Values>
std::optional<std::int64_t> number(sqlite::Database& database, const std::string& sql, Values... values) {
  sqlite::Statement query = database.prepare(sql);
  [[maybe_unused]] int index = 0;
  (query.bind(++index, values), ...);
  return query.step() && !query.is_null(0) ? std::optional(query.integer(0)) : std::nullopt;
}

}  // namespace

void Eviction::add(const Generation& generation) {
  generations_.push_back({generation, number(database_, "SELECT max(rowid) FROM raw_nvtx").value_or(0)});
}

bool Eviction::step(Ns now) {
  if (!generations_.empty() && generations_.front().generation.end < cutoff_) {
    remove_generation();
    return true;
  }
  const std::optional<Ns> next = next_cutoff(now);
  if (!next) return false;
  cutoff_ = std::max(cutoff_, next);
  remove_events(now);
  return true;
}

// Takes the median time of each table's first rows, and returns the earliest. That comes from the table with the most
// events per second. A few outliers do not move a median.
std::optional<Ns> Eviction::next_cutoff(Ns now) {
  std::optional<Ns> cutoff;
  for (const Events& events : kEvents) {
    const auto middle = number(
        database_, "SELECT time FROM " + first_rows(events) + " ORDER BY time LIMIT 1 OFFSET ?1 / 2", rows_, now);
    if (middle && (!cutoff || middle < cutoff)) cutoff = middle;
  }
  return cutoff;
}

void Eviction::remove_events(Ns now) {
  const std::string last_call = "SELECT max(id) FROM " + first_rows(kCalls) + " WHERE time <= ?3";
  last_call_ = std::max(last_call_, number(database_, last_call, 2 * rows_, now, cutoff_).value_or(0));
  for (const Events& events : kEvents) {
    database_
        .prepare("DELETE FROM " + std::string(events.table) + " WHERE rowid IN (SELECT id FROM " + first_rows(events) +
                 " WHERE time <= ?3)")
        .run(2 * rows_, now, cutoff_);
    const int removed = sqlite3_changes(database_.get());
    if (events.counted) evicted_ += removed;
    has_evicted_ |= removed != 0;
  }
  database_.prepare("DELETE FROM raw_host_paging WHERE call <= ?").run(last_call_);
  database_
      .prepare(
          "DELETE FROM raw_managed_hint WHERE rowid IN (SELECT rowid FROM raw_managed_hint ORDER BY rowid LIMIT ?)"
          " AND call <= ?")
      .run(2 * rows_, last_call_);
  database_.prepare("DELETE FROM raw_window WHERE start <= ?1 AND end <= ?1").run(cutoff_);
  database_.prepare("UPDATE OR REPLACE raw_window SET start = ?1 WHERE start < ?1").run(cutoff_);
}

// Frames are never removed, and an NVTX range can outlast its generation, so the strings that they use are kept.
void Eviction::remove_generation() {
  const auto [generation, last_range] = generations_.front();
  generations_.pop_front();
  database_.prepare("DELETE FROM raw_origin WHERE id <= ?").run(generation.origin);
  database_.prepare("DELETE FROM raw_shape WHERE id <= ?").run(generation.shape);
  database_
      .prepare(
          "DELETE FROM raw_string WHERE id <= ?1 AND id NOT IN (SELECT function FROM raw_frame UNION SELECT file FROM "
          "raw_frame UNION SELECT name FROM raw_nvtx WHERE rowid <= ?2 UNION SELECT domain FROM raw_nvtx WHERE rowid "
          "<= ?2)")
      .run(generation.string, last_range);
  if (number(database_, "SELECT count(*) FROM raw_thread") > kManyThreads) {
    database_.execute(
        "DELETE FROM raw_thread WHERE thread NOT IN (SELECT thread FROM raw_origin UNION SELECT thread FROM raw_host)");
  }
}

}  // namespace memtoll::agent
