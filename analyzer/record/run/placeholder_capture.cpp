#include "analyzer/record/run/placeholder_capture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>

#include "memtoll/facts.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/machine.hpp"
#include "memtoll/reasons.hpp"
#include "memtoll/schema.hpp"
#include "memtoll/sources.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;

// `is_own` is false for a process that may belong to another task, whose rank and outcome this launcher does not know.
void fill_placeholder(sqlite::Database& database, const UnrecordedProcess& unrecorded, const CommandExit& outcome,
                      bool is_own) {
  create_schema(database);
  database.execute("BEGIN");
  sqlite::Statement info = database.prepare("INSERT INTO raw_info VALUES (?, ?)");
  for (const machine::Fact& known : machine::host_facts()) {
    std::visit([&](const auto& value) { info.run(known.key, value); }, known.value);
  }
  info.run(fact::time_origin_ns, outcome.start);
  info.run(fact::process_start_ns, 0);
  info.run(fact::last_seen_ns, outcome.end - outcome.start);
  if (!unrecorded.command.empty()) info.run(fact::command, unrecorded.command);
  if (unrecorded.pid != 0) info.run(fact::pid, unrecorded.pid);
  if (const auto rank = machine::rank(); rank && is_own) info.run(fact::rank, *rank);
  if (is_own) outcome.store_in(database);
  sqlite::Statement source = database.prepare("INSERT INTO raw_source VALUES (?, ?, ?)");
  for (const std::string_view name : words_of(Source{})) source.run(name, unrecorded.reason, unrecorded.detail);
  database.execute("COMMIT");
}

std::string placeholder_name() {
  return fmt::format("not-recorded-{:08x}{}", std::random_device()(), kCaptureExtension);
}

// Another task may be reading the folder, so the file gets its final name only when it is complete. Returns false if it
// cannot be written.
bool try_to_write(const fs::path& file, const UnrecordedProcess& unrecorded, const CommandExit& outcome, bool is_own) {
  const fs::path draft = file.parent_path() / ("." + placeholder_name() + ".new");
  std::error_code error;
  try {
    sqlite::Database database(draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "unix-none");
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    fill_placeholder(database, unrecorded, outcome, is_own);
  } catch (const sqlite::Error&) {
    fs::remove(draft, error);
    return false;
  }
  fs::rename(draft, file, error);
  return !error;
}

UnrecordedProcess failed_to_create(const std::string& cause) {
  return {std::string(reason::output_not_writable), "the agent could not create its capture: " + cause};
}

// The name is PROGRAM-PID-RANDOM.not-recorded.CAUSE.sqlite.
UnrecordedProcess parse_failure_marker(const std::string& stem, std::size_t mark) {
  std::string cause = stem.substr(mark + launcher::kNotRecorded.size());
  std::ranges::replace(cause, '_', ' ');
  UnrecordedProcess unrecorded = failed_to_create(cause);
  const std::string process = stem.substr(0, stem.rfind('-', mark));
  const std::size_t dash = process.rfind('-');
  unrecorded.command = process.substr(0, dash);
  unrecorded.pid = static_cast<pid_t>(machine::leading_number(process.substr(dash + 1)).value_or(0));
  return unrecorded;
}

// The flag file itself is renamed to become the placeholder, since the disk may have no inode left for another file.
// Only one of a job's launchers succeeds in renaming it.
void replace_flag(const RunFolder& folder, const CommandExit& outcome) {
  std::error_code error;
  const std::uintmax_t number = fs::file_size(folder.failure_flag(), error);
  if (error || number == 0) return;
  const fs::path file = folder.path() / placeholder_name();
  fs::rename(folder.failure_flag(), file, error);
  if (error) return;
  fs::resize_file(file, 0, error);
  try_to_write(file, failed_to_create(std::strerror(static_cast<int>(number))), outcome, !folder.task());
}

}  // namespace

void write_placeholder_capture(const RunFolder& folder, const UnrecordedProcess& unrecorded,
                               const CommandExit& outcome) {
  const fs::path file = folder.path() / placeholder_name();
  if (try_to_write(file, unrecorded, outcome, true) || std::ofstream(file)) return;
  const std::error_code error(errno, std::generic_category());
  throw fs::filesystem_error("cannot note that a process was not recorded", file, error);
}

void replace_failure_markers(const RunFolder& folder, const CommandExit& outcome) {
  for (const fs::path& file : folder.captures()) {
    const std::string stem = file.stem();
    const std::size_t mark = stem.find(launcher::kNotRecorded);
    if (std::error_code gone; mark == std::string::npos || fs::file_size(file, gone) != 0) continue;
    try_to_write(file, parse_failure_marker(stem, mark), outcome, !folder.task());
  }
  replace_flag(folder, outcome);
}

}  // namespace memtoll::record
