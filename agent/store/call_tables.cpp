#include "store/call_tables.hpp"

#include <algorithm>
#include <string>

#include "memtoll/machine.hpp"

namespace memtoll::agent {
namespace {

constexpr std::size_t kBatchCalls = 32'768;
constexpr std::size_t kMaxUndecidedCopies = 65'536;
constexpr std::size_t kRecentReadbacks = 16'384;
constexpr std::size_t kMaxNamedThreads = 16'384;

std::string_view advice_word(std::int32_t advice) {
  static constexpr std::array kWords{
      "prefetch",        "set_read_mostly",  "unset_read_mostly", "set_preferred_location", "unset_preferred_location",
      "set_accessed_by", "unset_accessed_by"};
  return static_cast<std::size_t>(advice) < kWords.size() ? kWords[advice] : "unknown";
}

}  // namespace

CallTables::CallTables(sqlite::Database& database, Strings& strings, Ns origin)
    : strings_(strings),
      origin_(origin),
      calls_(database, "REPLACE INTO raw_call", 6),
      paging_(database, "REPLACE INTO raw_host_paging", 8),
      insert_origin_(database.prepare("INSERT INTO raw_origin VALUES (?, ?, ?, ?, ?, ?)")),
      insert_thread_(database.prepare("INSERT OR IGNORE INTO raw_thread VALUES (?, nullif(?, ''))")),
      insert_hint_(database.prepare("INSERT INTO raw_managed_hint VALUES (?, ?, ?)")),
      set_address_(database.prepare("UPDATE raw_call SET address = ? WHERE id = ?")),
      recent_readbacks_(kRecentReadbacks) {
  batch_.reserve(kBatchCalls);
}

std::int64_t CallTables::call_id(std::uint32_t correlation) {
  if (correlation == 0) return 0;
  // Most of the 32-bit range is taken to lie ahead of the newest id. A record is seldom far behind it, but a pause can
  // skip any number of ids.
  constexpr std::uint32_t kMostBehind = 1U << 28U;
  const std::int64_t lowest = newest_id_ - kMostBehind;
  std::int64_t id = lowest + (correlation - static_cast<std::uint32_t>(lowest));
  if (id <= 0) id = correlation;
  newest_id_ = std::max(newest_id_, id);
  return id;
}

void CallTables::add(const CallRecord& call) {
  batch_.push_back(call);
  if (batch_.size() == kBatchCalls) flush();
}

void CallTables::add(const PagingRecord& paging) {
  std::int64_t file = paging.backing == Backing::anonymous ? 0 : BulkInsert::kNull;
  if (paging.file != nullptr) file = strings_.id(paging.file->path());
  paging_.add({call_id(paging.correlation), paging.minor_faults, paging.major_faults, paging.cpu, paging.system,
               paging.disk_bytes, file, static_cast<std::int64_t>(paging.mode)});
}

// Sort the rows by key, so that SQLite appends them. That is faster, and leaves the pages full.
void CallTables::flush() {
  order_.clear();
  for (const CallRecord& call : batch_) order_.emplace_back(call_id(call.correlation), order_.size());
  if (!std::ranges::is_sorted(order_)) std::ranges::sort(order_);
  for (const auto& [id, place] : order_) write(batch_[place]);
  batch_.clear();
  calls_.flush();
  paging_.flush();
}

void CallTables::write(const CallRecord& call) {
  const std::int64_t id = call_id(call.correlation);
  const ApiRole role = call.api->traits.role;
  const std::uint64_t address = role == ApiRole::copy ? host_side(id, call) : call.address;
  calls_.add({id, call.start - origin_, std::max<Ns>(call.end - call.start, 0), origin_id(call),
              cell_unless_zero(address), cell_unless_zero(call.amount)});
  if ((role == ApiRole::prefetch || role == ApiRole::advise) && call.result == 0) {
    insert_hint_.run(id, advice_word(call.hint.advice), call.hint.device);
  }
}

std::int64_t CallTables::origin_id(const CallRecord& call) {
  return origins_.id({call.api, call.thread, call.stack, call.stream, call.result}, [&](std::int64_t id) {
    name_thread(call.thread);
    insert_origin_.run(id, call.thread, call.api->name, call.stack, call.stream, call.result);
  });
}

void CallTables::name_thread(std::uint32_t thread) {
  if (named_threads_.size() == kMaxNamedThreads) named_threads_.clear();
  if (!named_threads_.insert(thread).second) return;
  insert_thread_.run(thread, machine::read_text("/proc/self/task/" + std::to_string(thread) + "/comm"));
}

std::uint64_t CallTables::host_side(std::int64_t id, const CallRecord& copy) {
  if (copy.destination == 0) return copy.address;
  if (recent_readbacks_[id % kRecentReadbacks] == id) return copy.destination;
  if (destinations_.size() == kMaxUndecidedCopies) destinations_.erase(destinations_.begin());
  destinations_.emplace_hint(destinations_.end(), id, copy.destination);
  return copy.address;
}

void CallTables::resolve_host_side(std::int64_t call, Direction direction) {
  const auto undecided = destinations_.extract(call);
  if (direction != Direction::dtoh) return;
  if (undecided) {
    set_address_.run(undecided.mapped(), call);
  } else {
    recent_readbacks_[call % kRecentReadbacks] = call;
  }
}

}  // namespace memtoll::agent
