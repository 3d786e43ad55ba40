// The agent as an NVTX injection library. It works from the first NVTX call, before CUDA starts and without it.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "memtoll/events.hpp"
#include "memtoll/sqlite.hpp"
#include "store/strings.hpp"

namespace memtoll::nvtx {

struct Event;

// From now on, `on_change` runs on the program's thread whenever a range called `name` opens or closes.
void watch_range(std::string_view name, void (*on_change)(bool opened));

// While muted, ranges that open and marks are not recorded. Ranges that are already open still get their ends.
void mute(bool muted);
// The same, for the time between the windows of a light recording. Either one mutes.
void mute_between_windows(bool muted);

// Stores NVTX events in the capture. A process has one, and only the writer thread uses it.
class Writer {
 public:
  // `origin` is the capture's time_origin_ns.
  Writer(sqlite::Database& database, agent::Strings& strings, Ns origin);

  // Stores the events that have arrived since the last call, in raw_nvtx and raw_thread. A range that is still open
  // gets a NULL duration until it ends, so there is nothing more to do at exit. Returns the number of records handled.
  // `on_stored` is called with the length of each new name, and may commit the transaction.
  std::size_t write(const std::function<void(std::size_t)>& on_stored = {});

  // Whether NVTX has loaded us, or will when the program first calls it.
  static bool injected();

  // The number of events lost since the process began, for loss::nvtx_ranges.
  static std::uint64_t lost();

 private:
  struct Row {
    std::int64_t id = 0;
    Ns start = 0;
  };

  Ns since_origin(Ns time) const;
  std::string take_name(const Event& event);
  void store(const Event& event);

  sqlite::Database& database_;
  agent::Strings& strings_;
  Ns origin_;
  sqlite::Statement insert_;
  sqlite::Statement close_;
  sqlite::Statement name_thread_;
  std::unordered_map<std::uint64_t, Ns> ends_;            // End times by range id, within one write().
  std::unordered_map<std::uint64_t, Row> open_;           // The rows of open ranges, by range id.
  std::unordered_map<std::uint32_t, std::string> names_;  // By thread: the pieces of a long name received so far.
};

}  // namespace memtoll::nvtx
