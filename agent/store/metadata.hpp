// A capture's metadata: facts about the process and its GPUs, which data sources were recorded, and what was lost. Any
// thread may set an entry, and the writer thread stores the entries that changed.
#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "memtoll/sources.hpp"
#include "memtoll/sqlite.hpp"

namespace memtoll::agent {

// Keys, reasons and the names of losses must be constants from include/memtoll. A later value replaces an earlier one.
class Metadata {
 public:
  using Value = std::variant<std::int64_t, std::string>;

  void fact(std::string_view key, Value value);
  void device_fact(std::int32_t device, std::string_view key, Value value);
  // Marks a source as recorded. `detail` describes any part of it that is missing.
  void recorded(Source source, std::string detail = {});
  bool is_recorded(Source source);
  void not_recorded(Source source, std::string_view reason, std::string detail);
  // `total` counts from the start of the process. It is empty if the amount lost is unknown, and 0 means no loss.
  void loss(std::string_view name, std::optional<std::uint64_t> total, std::string detail = {});

  // Stores the entries that have changed since the last call.
  void write(sqlite::Database& database);
  // Call this after a rollback, so that the next `write` stores every entry again.
  void mark_unwritten();
  // Call this before each capture but the first. It keeps what is known of the GPUs, CUPTI and the sources. Totals that
  // count from the start of the process are stored from now on without what they have reached.
  void start_afresh();

 private:
  using Explained = std::pair<std::string_view, std::string>;
  using Counted = std::pair<std::optional<std::uint64_t>, std::string>;
  struct Set {
    std::map<std::string_view, Value> facts;
    std::map<std::pair<std::int32_t, std::string_view>, Value> device_facts;
    std::map<Source, Explained> sources;
    std::map<std::string_view, Counted> losses;
  };

  template <class Map>
  void note(Map Set::*map, const typename Map::key_type& key, typename Map::mapped_type value);

  struct RunningTotal {
    std::uint64_t latest = 0;
    std::uint64_t in_earlier_captures = 0;
  };
  std::uint64_t in_this_capture(std::string_view name, std::uint64_t total);

  std::mutex mutex_;
  std::map<std::string_view, RunningTotal> running_totals_;
  Set all_;
  Set changed_;
};

}  // namespace memtoll::agent
