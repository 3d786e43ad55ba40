#include "store/host_table.hpp"

namespace memtoll::agent {

HostTable::HostTable(sqlite::Database& database, CallTables& calls, Ns origin)
    : database_(database),
      calls_(calls),
      origin_(origin),
      insert_(database.prepare("INSERT INTO raw_host VALUES (?, ?, ?, ?, ?, ?)")),
      remove_(database.prepare("DELETE FROM raw_host WHERE rowid = ? AND thread = ? AND start = ?")) {}

// A stretch that has grown moves to the end of the table. So the rows stay in the order of their ends, as eviction
// needs. Eviction may also have removed the earlier row, and another may have its id.
void HostTable::add(const HostRecord& stretch) {
  const Ns start = stretch.start - origin_;
  if (const auto earlier = unfinished_.extract(stretch.thread); earlier && earlier.mapped().start == start) {
    remove_.run(earlier.mapped().id, stretch.thread, start);
  }
  calls_.name_thread(stretch.thread);
  insert_.run(start, stretch.end - stretch.start, stretch.thread, word(stretch.state), word(stretch.cause),
              stretch.stack);
  if (!stretch.is_finished) unfinished_[stretch.thread] = {start, sqlite3_last_insert_rowid(database_.get())};
}

}  // namespace memtoll::agent
