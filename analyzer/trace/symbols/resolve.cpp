#include "analyzer/trace/symbols/resolve.hpp"

#include <fmt/core.h>

#include "analyzer/base/error.hpp"
#include "memtoll/schema.hpp"

namespace memtoll {
namespace {

constexpr int kBusyTimeoutMs = 2000;

using Names = std::vector<std::pair<std::int64_t, std::vector<Frame>>>;  // By frame.

Facts read_facts(sqlite::Database& database) {
  Facts facts;
  for (sqlite::Statement row = database.prepare("SELECT key, value FROM raw_info"); row.step();) {
    facts.set(row.text(0), row.text(1));
  }
  return facts;
}

Names find_names(sqlite::Database& database) {
  Symbolizer symbolizer(read_facts(database));
  sqlite::Statement row = database.prepare(
      "SELECT f.id, m.path, m.build_id, f.address FROM raw_frame f JOIN raw_module m ON m.id = f.module "
      "WHERE f.id NOT IN (SELECT frame FROM raw_symbol) ORDER BY m.id");
  Names names;
  while (row.step()) {
    const auto address = static_cast<std::uint64_t>(row.integer(3));
    std::vector<Frame> frames = symbolizer.resolve(std::string(row.text(1)), std::string(row.text(2)), address);
    if (!frames.empty()) names.emplace_back(row.integer(0), std::move(frames));
  }
  return names;
}

void store(sqlite::Database& database, const Names& names) {
  database.execute("BEGIN IMMEDIATE");
  sqlite::Statement insert =
      database.prepare("INSERT OR IGNORE INTO raw_symbol VALUES (?, ?, nullif(?, ''), nullif(?, ''), nullif(?, 0))");
  sqlite::Statement set_language = database.prepare("UPDATE raw_frame SET language = ? WHERE id = ?");
  for (const auto& [id, frames] : names) {
    if (frames.front().language != Language::native) set_language.run(word(frames.front().language), id);
    int depth = 0;
    for (const Frame& frame : frames) insert.run(id, depth++, frame.function, frame.file, frame.line);
  }
  database.execute("COMMIT");
}

bool is_capture(sqlite::Database& database) {
  sqlite::Statement row = database.prepare("PRAGMA application_id");
  return row.step() && row.integer(0) == kApplicationId;
}

}  // namespace

std::size_t resolve_symbols(const std::filesystem::path& capture) {
  try {
    sqlite::Database database(capture, SQLITE_OPEN_READWRITE);
    sqlite3_busy_timeout(database.get(), kBusyTimeoutMs);
    if (!is_capture(database)) throw UserError(fmt::format("{}: not a memtoll capture", capture.string()));
    const Names names = find_names(database);
    if (!names.empty()) store(database, names);
    return names.size();
  } catch (const sqlite::Error& error) {
    throw UserError(
        fmt::format("{}: cannot store the names of its frames: {}. A report names them only on a machine "
                    "that has the program's binaries.",
                    capture.string(), error.what()));
  }
}

}  // namespace memtoll
