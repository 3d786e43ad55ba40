#include <algorithm>
#include <cstdlib>
#include <optional>

#include "nvtx/events.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"

namespace memtoll::nvtx {
namespace {

constexpr std::size_t kMaxOpen = std::size_t{1} << 18;
constexpr Ns kYear = kSecond * 3600 * 24 * 365;

std::atomic<std::uint64_t> too_many_open = 0;

// Read as the library loads, since getenv is not safe on the writer thread while the program may call setenv.
const bool named_at_load = [] {
  const char* const library = std::getenv("NVTX_INJECTION64_PATH");
  return library != nullptr && std::string_view(library).find("libmemtoll") != std::string_view::npos;
}();

RangeKind range_kind(Event::Kind kind) {
  if (kind == Event::Kind::mark) return RangeKind::mark;
  return kind == Event::Kind::push ? RangeKind::push_pop : RangeKind::start_end;
}

}  // namespace

Writer::Writer(sqlite::Database& database, agent::Strings& strings, Ns origin)
    : database_(database),
      strings_(strings),
      origin_(origin),
      insert_(database.prepare("INSERT INTO raw_nvtx VALUES (?, ?, ?, ?, ?, ?)")),
      close_(database.prepare("UPDATE raw_nvtx SET duration = ? WHERE rowid = ? AND start = ? AND duration IS NULL")),
      name_thread_(database.prepare("INSERT OR REPLACE INTO raw_thread VALUES (?, ?)")) {}

// Before CUDA starts, times come from the real-time clock, even where CUPTI then turns out to use another.
Ns Writer::since_origin(Ns time) const {
  if (time - origin_ > kYear && time - agent::now() > kYear) time += agent::now() - agent::read_clock(CLOCK_REALTIME);
  return time - origin_;
}

// Returns the whole name once its last piece arrives, and an empty string for the earlier pieces.
std::string Writer::take_name(const Event& event) {
  const std::string_view piece(event.text.data(), event.length);
  const bool last = event.kind != Event::Kind::text;
  if (last && event.offset == 0) return std::string(piece);
  std::string& name = names_[event.thread];
  name.resize(event.offset);  // Drops what is left of a name whose event was lost.
  name += piece;
  return last ? std::move(names_.extract(event.thread).mapped()) : std::string();
}

void Writer::store(const Event& event) {
  const std::string name = take_name(event);
  if (event.kind == Event::Kind::text) return;
  if (event.kind == Event::Kind::thread_name) return name_thread_.run(event.subject, name);

  const Ns start = since_origin(event.time);
  std::optional<Ns> duration;
  if (event.kind == Event::Kind::mark) {
    duration = 0;
  } else if (const auto end = ends_.extract(event.subject)) {
    duration = std::max<Ns>(end.mapped() - start, 0);
  } else if (open_.size() == kMaxOpen) {
    ++too_many_open;
    return;
  }
  insert_.run(start, duration, event.thread, word(range_kind(event.kind)), name.empty() ? 0 : strings_.id(name),
              event.domain != nullptr ? strings_.id(*event.domain) : 0);
  if (!duration) open_[event.subject] = {sqlite3_last_insert_rowid(database_.get()), start};
}

// The ends are drained before the starts. A range may end on another thread than it started on, but once its end is
// queued, its start is queued too.
std::size_t Writer::write(const std::function<void(std::size_t)>& on_stored) {
  ends_.clear();
  const std::size_t ended = Ends::drain([&](const End& end) {
    if (const auto row = open_.extract(end.range)) {
      close_.run(std::max<Ns>(since_origin(end.time) - row.mapped().start, 0), row.mapped().id, row.mapped().start);
    } else {
      ends_.emplace(end.range, since_origin(end.time));
    }
  });
  return ended + Events::drain([&](const Event& event) {
           store(event);
           if (on_stored && event.kind != Event::Kind::text) on_stored(event.offset + event.length);
         });
}

bool Writer::injected() { return was_injected || named_at_load; }

std::uint64_t Writer::lost() { return Events::dropped() + Ends::dropped() + ranges_too_deep + too_many_open; }

}  // namespace memtoll::nvtx
