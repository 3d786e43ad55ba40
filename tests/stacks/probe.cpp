#include "probe.h"

#include <unistd.h>

#include <array>

#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/schema.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"
#include "stacks/stacks.hpp"

using namespace memtoll;

namespace {

sqlite::Database create(const char* path, Ns origin) {
  sqlite::Database database(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  database.execute("PRAGMA synchronous = OFF");
  create_schema(database);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  sqlite::Statement info = database.prepare("INSERT INTO raw_info VALUES (?, ?)");
  info.run(fact::time_origin_ns, origin);
  info.run(fact::host, std::string_view(host.data()));
  return database;
}

struct Capture {
  explicit Capture(const char* path) : database(create(path, origin)) {}

  void write() {
    database.execute("BEGIN");
    stack_writer.write();
    nvtx_writer.write();
    sqlite::Statement loss = database.prepare("INSERT OR REPLACE INTO raw_loss VALUES (?, ?, ?)");
    loss.run(loss::stacks, stacks::Writer::lost(), stacks::Writer::detail());
    loss.run(loss::nvtx_ranges, nvtx::Writer::lost(), std::nullopt);
    database.execute("COMMIT");
  }

  Ns origin = agent::now();
  sqlite::Database database;
  agent::Strings strings{database};
  stacks::Writer stack_writer{database, strings, 2 * kSecond};  // Enough on a busy machine.
  nvtx::Writer nvtx_writer{database, strings, origin};
};

Capture* capture = nullptr;

}  // namespace

uint32_t probe_call(int64_t duration_ns) { return stacks::capture(duration_ns); }

double probe_time(int count) {
  const Ns start = agent::read_clock(CLOCK_MONOTONIC);
  for (int call = 0; call < count; ++call) stacks::capture(kSecond);
  return static_cast<double>(agent::read_clock(CLOCK_MONOTONIC) - start) / count;
}

void probe_write(const char* path) {
  if (capture == nullptr) capture = new Capture(path);
  capture->write();
}

void probe_fault(uint64_t pc) { capture->stack_writer.add_code(pc); }

void probe_watch(const char* name, void (*on_change)(bool opened)) { nvtx::watch_range(name, on_change); }
