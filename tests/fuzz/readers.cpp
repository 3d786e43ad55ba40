// One harness serves every reader, since the content picks the reader. Only a UserError may come out.
#include <sqlite3.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <random>

#include "analyzer/base/error.hpp"
#include "analyzer/output/json/report.hpp"
#include "analyzer/output/text/stats.hpp"
#include "analyzer/pipeline/merge/report_builder.hpp"
#include "analyzer/trace/filter.hpp"
#include "analyzer/trace/read/read.hpp"
#include "memtoll/sqlite.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace memtoll {
namespace {

void analyse(const std::filesystem::path& file, bool filtered) {
  ReportBuilder report;
  tables::StatsBuilder stats;
  for (const tables::Spec& spec : tables::all_specs()) stats.request(std::string(spec.name), {}, std::nullopt);
  read_capture(file, [&](Trace&& trace) {
    if (filtered) trace = apply({.from = 1000, .devices = {0}, .ranges = {"*a*"}}, std::move(trace)).trace;
    stats.add(trace);
    report.add(trace);
  });
  const Write discard = [](std::string_view /*text*/) {};
  write_json(report.finish(), discard);
  render_stats(stats.finish({}, filtered), filtered ? StatsFormat::csv : StatsFormat::text, discard, discard);
}

std::vector<std::string> first_column(sqlite::Database& database, const std::string& query) {
  std::vector<std::string> values;
  for (sqlite::Statement rows = database.prepare(query); rows.step();) values.emplace_back(rows.text(0));
  return values;
}

// Flipping bytes mostly breaks SQLite's own structure. This reaches the readers: a sound file with a wild value.
std::size_t change_a_value(std::uint8_t* data, std::size_t size, std::size_t capacity, std::minstd_rand& random) {
  const std::vector<std::string> values{"NULL",
                                        "0",
                                        "1",
                                        "-1",
                                        "2",
                                        "4095",
                                        "1<<31",
                                        "1<<44",
                                        "1<<55",
                                        "-(1<<55)",
                                        "~(1<<63)",
                                        "1<<63",
                                        "0.5",
                                        "''",
                                        "x'ff00'",
                                        "rowid",
                                        std::to_string(random() % 100),
                                        std::to_string(random())};
  const auto any = [&](const std::vector<std::string>& list) {
    return list.empty() ? "" : list[random() % list.size()];
  };
  sqlite::Database database(":memory:", SQLITE_OPEN_READWRITE);
  sqlite3_deserialize(database.get(), "main", data, static_cast<std::int64_t>(size),
                      static_cast<std::int64_t>(capacity), 0);
  const std::string table = any(first_column(database, "SELECT name FROM sqlite_master WHERE type='table'"));
  const std::string column = any(first_column(database, "SELECT name FROM pragma_table_info('" + table + "')"));
  database.execute("UPDATE " + table + " SET " + column + "=" + any(values) + " WHERE rowid%" +
                   std::to_string(1 + random() % 6) + "=0");
  sqlite3_int64 changed = 0;
  sqlite3_serialize(database.get(), "main", &changed, SQLITE_SERIALIZE_NOCOPY);
  return static_cast<std::size_t>(changed);
}

}  // namespace
}  // namespace memtoll

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (size > 100 && std::memcmp(data, "SQLite", 6) == 0 && random() % 3 != 0) {
    try {
      return memtoll::change_a_value(data, size, capacity, random);
    } catch (const memtoll::sqlite::Error&) {
      return LLVMFuzzerMutate(data, size, size);
    }
  }
  return LLVMFuzzerMutate(data, size, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::filesystem::path file =
      std::filesystem::temp_directory_path() / ("memtoll-fuzz-" + std::to_string(getpid()));
  std::FILE* out = std::fopen(file.c_str(), "wb");
  if (out == nullptr || (size > 0 && std::fwrite(data, size, 1, out) != 1) || std::fclose(out) != 0) std::abort();
  try {
    memtoll::analyse(file, size > 0 && data[size / 2] % 4 == 1);
  } catch (const memtoll::UserError&) {  // NOLINT(bugprone-empty-catch): refusing is a right answer.
  }
  std::filesystem::remove(file);
  return 0;
}
