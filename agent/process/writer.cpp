#include "process/writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "control/settings.hpp"
#include "control/switch.hpp"
#include "memtoll/api.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "nvtx/events.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "process/intervals.hpp"
#include "process/message.hpp"
#include "stacks/stacks.hpp"
#include "store/call_tables.hpp"
#include "store/gpu_tables.hpp"
#include "store/host_table.hpp"
#include "store/output_folder.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kNotableClockStep = kMillisecond;
constexpr double kUrgentQueueShare = 0.1;
constexpr std::size_t kUrgentBufferBytes = 2 << 20;
constexpr int kTriesAtExit = 2;
constexpr int kStepsOfProgress = 10'000;
constexpr std::size_t kMostBytesInRow = 64;
constexpr const char* kCloseEarlier = "if the program closes all its descriptors, have it do so before it starts CUDA";

bool leaves_record(const CallRecord& call, bool kernels_recorded) {
  const ApiRole role = call.api->traits.role;
  if (call.result != 0 || !call.is_stored) return false;
  if (role == ApiRole::copy) return call.amount != 0;
  return kernels_recorded && (role == ApiRole::launch || role == ApiRole::graph_launch);
}

}  // namespace

struct Writer::Tables {
  Tables(sqlite::Database& database, Ns origin, LightState& light)
      : strings(database),
        stacks(database, strings),
        ranges(database, strings, origin),
        calls(database, strings, origin),
        counter(database, origin, light),
        host(database, calls, origin),
        gpu(database, strings, calls, origin, [this](std::uint64_t pc) { stacks.add_code(pc); }) {}

  Strings strings;
  stacks::Writer stacks;
  nvtx::Writer ranges;
  CallTables calls;
  CallCounter counter;
  HostTable host;
  GpuTables gpu;
};

Writer::Writer(std::string folder, Ns origin, Metadata& metadata, Recorder& recorder, Windows& windows,
               const host::Sampler& sampler)
    : folder_(std::move(folder)),
      origin_(origin),
      metadata_(metadata),
      recorder_(recorder),
      windows_(windows),
      sampler_(sampler) {}

Writer::~Writer() = default;

void Writer::discard_waiting_records() {
  const auto ignore = [](const auto& /*record*/) {};
  CallQueue::drain(ignore);
  PagingQueue::drain([](const PagingRecord& paging) { const FileName::Share owned(paging.file); });
  HostQueue::drain(ignore);
  nvtx::Events::drain(ignore);
  nvtx::Ends::drain(ignore);
}

void Writer::run(BackgroundThread& thread) {
  if (!open(thread)) {
    recorder_.ignore_calls();
    recording_switch::request(false, recording_switch::Until::cupti_is_free);
    state_ = State::failed;
    return;
  }
  state_ = State::writing;
  const auto on_progress = [](void* own) {
    static_cast<BackgroundThread*>(own)->progress();
    return 0;
  };
  sqlite3_progress_handler(file_->database().get(), kStepsOfProgress, on_progress, &thread);
  for (bool busy = false; thread.sleep(busy ? 0 : kWriterInterval); busy = round_is_due() && round(false))
    remote_->poll();

  int tries = 0;
  while (!round(true) && ++tries < kTriesAtExit) thread.progress();
  if (tries == kTriesAtExit) tell_user("lost the last records of", "another program has locked " + file_->path() + ".");
  close(thread);
}

// If not even the write failure could be stored, the capture would look like that of a killed process. So it is
// replaced by a "not recorded" marker.
void Writer::close(BackgroundThread& thread) {
  tables_.reset();
  limit_.reset();
  thread.progress();
  file_->leave_wal_mode();
  if (access(file_->path().c_str(), F_OK) != 0) {
    tell_user("lost the capture of", file_->path() + " was removed or moved while the program ran.");
  } else if (!failure_.empty() && !has_committed_) {
    file_->discard();
    mark_not_recorded(folder_, failure_);
  }
  file_.reset();
}

bool Writer::open(BackgroundThread& thread) {
  note_state({}, false);
  try {
    file_ = std::make_unique<CaptureFile>(folder_, metadata_);
    tables_ = std::make_unique<Tables>(file_->database(), origin_, recorder_.light_state());
    remote_ = std::make_unique<RemoteControl>(file_->path(), file_->is_local());
    const auto wait = [this, &thread] {
      remote_->poll();
      return file_->is_intact() && thread.sleep(kWriterInterval);
    };
    if (const auto bytes = settings().max_size) {
      limit_ = std::make_unique<SizeLimit>(*file_, metadata_, *bytes, origin_, wait);
    }
    return true;
  } catch (const std::exception& error) {
    tables_.reset();
    if (file_) file_->discard();
    const bool closed = Descriptor::any_was_closed();
    const std::string cause = closed ? std::string(launcher::kDescriptorClosed) : error.what();
    const std::string fix =
        closed ? kCloseEarlier
               : "set MEMTOLL_OUTPUT, or -o of memtoll run, to a folder that it may write to and that has room";
    mark_not_recorded(folder_, cause);
    tell_user("not recording",
              "cannot write to " + folder_ + ": " + cause + ".\n  Your program runs on as usual.\n  Fix: " + fix + ".");
    return false;
  }
}

// A commit follows soon after each flush, because a worker process that calls _exit loses whatever has not been
// committed.
bool Writer::round_is_due() {
  const Ns waited = read_clock(CLOCK_MONOTONIC) - last_round_;
  const std::size_t waiting_bytes = recorder_.waiting_bytes();
  if (ending_ && waiting_bytes != 0) return true;
  return waited >= (waiting_bytes != 0 ? kCommitPeriod / 4 : kCommitPeriod) || waiting_bytes > kUrgentBufferBytes ||
         std::max({CallQueue::fullness(), PagingQueue::fullness(), HostQueue::fullness()}) > kUrgentQueueShare;
}

// Returns false if the round must wait, because the analyzer is storing symbols in this capture.
bool Writer::round(bool last) {
  last_round_ = read_clock(CLOCK_MONOTONIC);
  Counts counts;
  try {
    if (tables_) {
      if (!file_->is_intact()) throw std::runtime_error(std::string(launcher::kDescriptorClosed));
      sqlite::Database& database = file_->database();
      if (!begin()) return false;
      drain(counts, last);
      note_state(counts, last);
      note_clock(last);
      metadata_.write(database);
      database.execute("COMMIT");
      has_committed_ = true;
      return true;
    }
  } catch (const std::exception& error) {
    give_up(error.what());
    store_write_failure(false);
  }
  drain(counts, last);
  unwritten_rows_ += counts.calls + counts.gpu_records + counts.others;
  if (last) store_write_failure(true);
  return true;
}

bool Writer::begin() {
  sqlite3* database = file_->database().get();
  if (limit_) {
    limit_->begin();
  } else if (sqlite3_exec(database, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) == SQLITE_BUSY) {
    return false;
  }
  if (sqlite3_get_autocommit(database) != 0) throw std::runtime_error(sqlite3_errmsg(database));
  return true;
}

// Under a size limit, a round is split into steps, each with its own transaction. Steps share no strings, origins or
// shapes, so that each can be evicted as a whole.
void Writer::commit_if_step_is_full(std::size_t bytes) {
  if (!limit_ || !limit_->spend(bytes)) return;
  tables_->gpu.flush();
  tables_->stacks.write();
  file_->database().execute("COMMIT");
  has_committed_ = true;
  limit_->end_step(
      {now() - origin_, tables_->strings.forget(), tables_->calls.forget_origins(), tables_->gpu.forget_shapes()});
  limit_->begin();
}

// The GPU buffers are collected before the calls are drained. So if a call has returned, it is stored before its GPU
// record. After a write failure there are no tables, and the records are only counted.
void Writer::drain(Counts& counts, bool last) {
  const Ns drained_at = now();
  recorder_.collect();
  const bool kernels_recorded = metadata_.is_recorded(Source::kernels);
  CallQueue::drain([&](const CallRecord& call) {
    // A thread queues its run of polls at its next call, which can be in the next capture.
    if (call.end < origin_ && is_poll(call.api->traits.role)) return;
    ++counts.calls;
    if (leaves_record(call, kernels_recorded))
      ++(call.maybe_captured ? counts.maybe_captured_calls : counts.work_calls);
    if (ends_context(call.result) && cuda_error_ == 0) metadata_.fact(fact::cuda_error, cuda_error_ = call.result);
    if (tables_ && call.is_counted) tables_->counter.add(call);
    if (!call.is_stored) return;
    if (tables_) tables_->calls.add(call);
    if (tables_) commit_if_step_is_full(kMostBytesInRow);
  });
  PagingQueue::drain([&](const PagingRecord& paging) {
    const FileName::Share owned(paging.file);
    ++counts.others;
    if (tables_) tables_->calls.add(paging);
    if (tables_) commit_if_step_is_full(kMostBytesInRow);
  });
  HostQueue::drain([&](const HostRecord& stretch) {
    if (tables_) tables_->host.add(stretch);
    if (tables_) commit_if_step_is_full(kMostBytesInRow);
  });
  if (!tables_) return recorder_.consume(nullptr, counts.gpu_records, {});
  tables_->calls.flush();
  tables_->counter.flush(drained_at, last);
  recorder_.consume(&tables_->gpu, counts.gpu_records, [&](std::size_t bytes) { commit_if_step_is_full(bytes / 2); });
  tables_->gpu.flush();
  counts.others +=
      tables_->ranges.write([&](std::size_t name_bytes) { commit_if_step_is_full(kMostBytesInRow + name_bytes); });
  tables_->stacks.write();
}

void Writer::note_state(const Counts& counts, bool last) {
  note_progress(metadata_, origin_);
  if (last) metadata_.fact(fact::ending, "clean");
  if (const auto paused = windows_.time_paused(); paused && !ending_) metadata_.fact(fact::paused_ns, *paused);
  if (tables_ && tables_->gpu.calls_without_callback() != 0 && recorder_.has_had_callbacks()) {
    metadata_.loss(loss::no_subscription, tables_->gpu.calls_without_callback());
  }
  recorder_.check_delivery({counts.work_calls, counts.maybe_captured_calls, counts.gpu_records}, last);
  metadata_.loss(loss::calls, CallQueue::dropped());
  metadata_.loss(loss::host_faults, PagingQueue::dropped());
  metadata_.loss(loss::stacks, stacks::Writer::lost());
  metadata_.loss(loss::nvtx_ranges, nvtx::Writer::lost());
  if (metadata_.is_recorded(Source::stacks)) {  // Both need CUPTI's callbacks.
    metadata_.recorded(Source::stacks, stacks::Writer::detail());
    sampler_.note_state(metadata_);
  }
  nvtx::Writer::injected() ? metadata_.recorded(Source::nvtx)
                           : metadata_.not_recorded(Source::nvtx, reason::nvtx_not_injected, {});
}

// Stores a pair of readings of CUPTI's clock and the monotonic clock: at the start, at the end, and whenever the two
// have drifted apart.
void Writer::note_clock(bool last) {
  const Ns time = now() - origin_;
  const Ns monotonic = read_clock(CLOCK_MONOTONIC);
  sqlite::Database& database = file_->database();
  windows_.write(database);
  if (last) database.prepare("UPDATE raw_window SET end = max(start, ?) WHERE end IS NULL").run(time);
  if (!last && std::abs(time - monotonic - clock_offset_) < kNotableClockStep) return;
  clock_offset_ = time - monotonic;
  database.prepare("INSERT INTO raw_clock VALUES (?, ?)").run(time, monotonic);
}

// The rollback removes rows that later events would refer to, so no event is stored afterwards. A recording in progress
// continues, so that the lost events are counted.
void Writer::give_up(const std::string& error) {
  recording_switch::refuse_starts();
  const bool closed = !file_->is_intact();
  failure_ = closed ? launcher::kDescriptorClosed : error;
  tables_.reset();
  limit_.reset();
  sqlite3_exec(file_->database().get(), "ROLLBACK", nullptr, nullptr, nullptr);
  const std::string fix = closed ? kCloseEarlier : "make room there, or set MEMTOLL_OUTPUT to another folder";
  tell_user("stopped recording",
            "cannot write to " + file_->path() + ": " + failure_ +
                ".\n  Your program runs on as usual, and the capture keeps what came before.\n  Fix: " + fix + ".");
  file_->release_reserve();
}

// Tries to store the write failure in the capture. The number of lost rows is unknown until the exit, and stays unknown
// if a later start was refused.
void Writer::store_write_failure(bool last) {
  note_state({}, last);
  const bool counted = last && unwritten_rows_ != 0 && !recording_switch::has_refused_a_start();
  metadata_.loss(loss::write_failed, counted ? std::optional(unwritten_rows_) : std::nullopt, failure_);
  metadata_.loss(loss::kept_open, 0);
  metadata_.mark_unwritten();
  try {
    if (!file_->is_intact()) file_->reopen();
    sqlite::Database& database = file_->database();
    database.execute("BEGIN IMMEDIATE");
    database.prepare("UPDATE raw_window SET end = (SELECT max(value, 0) FROM raw_info WHERE key = ?) WHERE end IS NULL")
        .run(fact::last_seen_ns);
    metadata_.write(database);
    database.execute("COMMIT");
    has_committed_ = true;
  } catch (const sqlite::Error&) {
    if (file_->is_intact()) sqlite3_exec(file_->database().get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

}  // namespace memtoll::agent
