#include "analyzer/record/run/complete.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>

#include "analyzer/record/doctor/probe.hpp"
#include "analyzer/record/doctor/saved.hpp"
#include "analyzer/trace/read/sql/open.hpp"
#include "analyzer/trace/symbols/resolve.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;
using Gpus = std::map<std::int32_t, Facts>;

struct WritableCapture {
  Facts facts;
  Gpus gpus;
  bool live = false;  // Its process is running and uses SQLite's locks, so others may write to the capture too.
};

bool is_running(std::int64_t pid) { return pid > 0 && (kill(static_cast<pid_t>(pid), 0) == 0 || errno != ESRCH); }

// Returns nothing if the agent did not write the file, if its process may still write to it without locks, or if it
// cannot be read. In the last case the report will say why.
std::optional<WritableCapture> read_if_writable(const fs::path& file) try {
  read::Opened opened = read::open_untouched(file);
  WritableCapture capture{.live = opened.live};
  Facts& facts = capture.facts;
  for (sqlite::Statement row = opened.database.prepare("SELECT key, value FROM raw_info"); row.step();) {
    facts.set(row.text(0), row.text(1));
  }
  if (facts.text(fact::agent_version).empty()) return std::nullopt;
  // On a file system without locks there is no -shm file, and nothing shows a writer.
  const bool closed = facts.text(fact::ending) == "clean" && !fs::exists(file.string() + "-wal");
  const bool has_locks = fs::exists(file.string() + "-shm");
  if (!closed && !has_locks && is_running(facts.number(fact::pid).value_or(0))) return std::nullopt;
  for (sqlite::Statement row = opened.database.prepare("SELECT device, key, value FROM raw_device"); row.step();) {
    capture.gpus[static_cast<std::int32_t>(row.integer(0))].set(row.text(1), row.text(2));
  }
  return capture;
} catch (const std::exception&) {
  return std::nullopt;
}

// A container may have been given the rank, but not the launcher's own variable.
bool belongs_to(const Task& task, const Facts& facts) {
  const std::optional<std::int64_t> named = facts.number(launcher::kTaskFact);
  return (named ? named : facts.number(fact::rank)) == task.rank;
}

// Whether the launcher of another task has yet to store its exit status here. Storing symbols can lock a capture for a
// long time, which would keep that launcher out.
bool awaits_its_launcher(const Facts& facts) {
  return facts.number(launcher::kTaskFact) && !facts.number(fact::command_status) &&
         !facts.number(fact::command_signal);
}

void add_outcome(const fs::path& capture, const CommandExit& outcome, std::vector<std::string>& problems) try {
  sqlite::Database database(capture, SQLITE_OPEN_READWRITE);
  database.execute("PRAGMA busy_timeout = 2000; PRAGMA synchronous = OFF");
  outcome.store_in(database);
} catch (const sqlite::Error& error) {
  problems.push_back(fmt::format("{}: cannot store how the command ended: {}.", capture.string(), error.what()));
}

std::string own_host() {
  for (const machine::Fact& known : machine::host_facts()) {
    if (known.key == fact::host) return known.text();
  }
  return {};
}

// Asks NVML for a GPU's link. NVML can take seconds to start, so it is asked after the run, once for each GPU, and only
// if the link is still unknown.
class LinkLookup {
 public:
  void complete(Facts& gpu) {
    const std::string identity = gpu.text(fact::uuid) + gpu.text(fact::pci_address), link = gpu.text(fact::link);
    const bool known = gpu.number(fact::pcie_generation) && gpu.number(fact::pcie_width);
    if (identity.empty() || known || (!link.empty() && link != "pcie") || gave_up_) return;
    const auto [entry, added] = by_identity_.try_emplace(identity);
    if (added) {
      ChildResult result = run_isolated(
          [&](const SendFact& send_fact) {
            doctor::ask_nvml({{0, gpu}}, send_fact);
          },
          std::chrono::seconds(3));
      gave_up_ = !result.failure.empty();
      entry->second = result.facts[0];
      entry->second.values.erase(std::string(doctor::key::virtualization));
    }
    gpu.values.insert(entry->second.values.begin(), entry->second.values.end());
  }

 private:
  std::map<std::string, Facts> by_identity_;
  bool gave_up_ = false;
};

// Facts that the agent stored are not overwritten.
void add_gpu_facts(const fs::path& capture, const Gpus& before, const std::string& host, LinkLookup& links) {
  Gpus gpus = before;
  bool more = false;
  for (auto& [device, gpu] : gpus) {
    gpu.values.merge(doctor::saved_gpu(host, gpu.text(fact::uuid)).values);
    links.complete(gpu);
    more |= gpu.values.size() > before.at(device).values.size();
  }
  if (!more) return;
  sqlite::Database database(capture, SQLITE_OPEN_READWRITE);
  database.execute("PRAGMA busy_timeout = 2000; BEGIN IMMEDIATE");
  sqlite::Statement insert = database.prepare("INSERT OR IGNORE INTO raw_device VALUES (?, ?, ?)");
  for (const auto& [device, gpu] : gpus) {
    for (const auto& [key, text] : gpu.values) {
      const std::optional<std::int64_t> number = gpu.number(key);
      number ? insert.run(device, key, *number) : insert.run(device, key, text);
    }
  }
  database.execute("COMMIT");
}

}  // namespace

std::vector<std::string> complete_captures(const RunFolder& folder, const CommandExit& outcome) {
  const std::string host = own_host();
  std::vector<std::string> problems;
  LinkLookup links;
  for (const fs::path& capture : folder.captures()) {
    const std::optional<WritableCapture> found = read_if_writable(capture);
    if (!found) continue;
    const std::optional<Task>& task = folder.task();
    const bool is_own = !task || belongs_to(*task, found->facts);
    if (is_own) add_outcome(capture, outcome, problems);
    if (found->live || (!is_own && awaits_its_launcher(found->facts))) continue;
    // Outside a job, a capture with another host name is completed too, because a container that the command started
    // has its own host name.
    const bool same_host = found->facts.text(fact::host) == host;
    if ((task && !same_host) || !folder.claim(capture.filename())) continue;
    try {
      resolve_symbols(capture);
      if (same_host) add_gpu_facts(capture, found->gpus, host, links);
    } catch (const sqlite::Error& error) {
      problems.push_back(fmt::format("{}: cannot add the measured rates: {}.", capture.string(), error.what()));
    } catch (const std::exception& error) {
      problems.emplace_back(error.what());
    }
  }
  return problems;
}

}  // namespace memtoll::record
