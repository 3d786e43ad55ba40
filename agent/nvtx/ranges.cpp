#include "nvtx/ranges.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "nvtx/events.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"
#include "process/thread.hpp"
#include "stacks/per_thread.hpp"

namespace memtoll::nvtx {
namespace {

constexpr std::size_t kMaxInternedBytes = std::size_t{16} << 20;
constexpr std::size_t kBytesPerInterned = 96;  // The overhead of an entry, in addition to its text.
constexpr std::size_t kMaxDepth = 4096;        // Deeper ranges are only counted: such a program forgets to pop.

// Flags in the id of a range.
constexpr std::uint64_t kQueued = 1;
constexpr std::uint64_t kWatched = 2;
// The id of a range that is not recorded. It has no flag set, and is not 0, because programs may take 0 for a failure.
constexpr std::uint64_t kUnrecorded = 4;
std::atomic<std::uint64_t> next_range = 8;

struct Watch {
  std::string name;
  void (*on_change)(bool opened) = nullptr;
};
std::atomic<const Watch*> watch = nullptr;
std::atomic<bool> is_paused = false;
std::atomic<bool> is_between_windows = false;

bool is_muted() {
  return is_paused.load(std::memory_order_relaxed) || is_between_windows.load(std::memory_order_relaxed);
}

struct Interned {
  std::set<std::string, std::less<>> texts;
  std::size_t bytes = 0;
};
std::mutex interned_mutex;
Interned* interned = nullptr;  // Never freed, because the program may use its handles until the process ends.

// If the process forked while another thread was changing the set, the child starts a new set. Holding the lock across
// the fork instead would hang a program whose own fork handler waits for a thread that registers a name.
void start_afresh_if_locked() {
  if (interned_mutex.try_lock()) return interned_mutex.unlock();
  std::construct_at(&interned_mutex);
  interned = nullptr;
}

[[gnu::constructor]] void watch_forks() { pthread_atfork(nullptr, nullptr, start_afresh_if_locked); }

struct Pushed {
  Domain domain = nullptr;
  std::vector<std::uint64_t> ranges;
  std::size_t too_deep = 0;

  int depth() const { return static_cast<int>(std::min<std::size_t>(ranges.size() + too_deep, INT32_MAX)); }
};

Pushed& pushed_in(Domain domain) {
  std::vector<Pushed>& all = stacks::PerThread<std::vector<Pushed>>::get();
  const auto found = std::ranges::find(all, domain, &Pushed::domain);
  return found != all.end() ? *found : all.emplace_back(Pushed{.domain = domain});
}

// Stops at the first piece that the queue refuses, so that the queue counts one drop for each lost event.
bool send(Event::Kind kind, std::uint64_t subject, Domain domain, std::string_view name) {
  Event event{.time = agent::now(), .subject = subject, .domain = domain, .thread = agent::thread_id()};
  for (name = name.substr(0, kMaxNameBytes);; event.offset += event.length) {
    event.length = static_cast<std::uint8_t>(name.copy(event.text.data(), event.text.size(), event.offset));
    const bool last = event.offset + event.length == name.size();
    if (last) event.kind = kind;
    if (!Events::push(event)) return false;
    if (last) return true;
  }
}

std::uint64_t open(Event::Kind kind, Domain domain, std::string_view name) {
  const Watch* watched = watch.load(std::memory_order_acquire);
  const bool is_watched = watched != nullptr && watched->name == name;
  if (!is_watched && is_muted()) return kUnrecorded;
  std::uint64_t range = next_range.fetch_add(4, std::memory_order_relaxed);
  if (is_watched) {
    range |= kWatched;
    watched->on_change(true);
  }
  return send(kind, range | kQueued, domain, name) ? range | kQueued : range;
}

}  // namespace

void watch_range(std::string_view name, void (*on_change)(bool opened)) {
  watch.store(new Watch{std::string(name), on_change}, std::memory_order_release);
}

void mute(bool muted) { is_paused.store(muted, std::memory_order_relaxed); }
void mute_between_windows(bool muted) { is_between_windows.store(muted, std::memory_order_relaxed); }

const std::string* intern(std::string_view text) {
  text = text.substr(0, kMaxNameBytes);
  const std::lock_guard lock(interned_mutex);
  if (interned == nullptr) interned = new Interned;
  if (const auto known = interned->texts.find(text); known != interned->texts.end()) return &*known;
  if (interned->bytes >= kMaxInternedBytes) return &*interned->texts.emplace("(too many registered names)").first;
  interned->bytes += text.size() + kBytesPerInterned;
  return &*interned->texts.emplace(text).first;
}

void mark(Domain domain, std::string_view name) {
  if (!is_muted()) send(Event::Kind::mark, 0, domain, name);
}

std::uint64_t start(Domain domain, std::string_view name) { return open(Event::Kind::start, domain, name); }

void end(std::uint64_t range) {
  if ((range & kQueued) != 0) Ends::push({range, agent::now()});
  const Watch* watched = (range & kWatched) != 0 ? watch.load(std::memory_order_acquire) : nullptr;
  if (watched != nullptr) watched->on_change(false);
}

int push(Domain domain, std::string_view name) {
  if (Pushed& pushed = pushed_in(domain); pushed.ranges.size() == kMaxDepth) {
    ranges_too_deep.fetch_add(1, std::memory_order_relaxed);
    ++pushed.too_deep;
    return pushed.depth() - 1;
  }
  const std::uint64_t range = open(Event::Kind::push, domain, name);
  Pushed& pushed = pushed_in(domain);
  pushed.ranges.push_back(range);
  return pushed.depth() - 1;
}

int pop(Domain domain) {
  Pushed& pushed = pushed_in(domain);
  const int depth = pushed.depth() - 1;
  if (pushed.too_deep > 0) {
    --pushed.too_deep;
  } else if (!pushed.ranges.empty()) {
    const std::uint64_t range = pushed.ranges.back();
    pushed.ranges.pop_back();
    end(range);
  }
  return depth;
}

// NVTX asks for the Linux thread id, but much code passes pthread_self(). Only the thread itself can translate that.
void name_thread(std::uint32_t thread, std::string_view name) {
  if (thread == static_cast<std::uint32_t>(pthread_self())) thread = agent::thread_id();
  send(Event::Kind::thread_name, thread, nullptr, name);
}

}  // namespace memtoll::nvtx
