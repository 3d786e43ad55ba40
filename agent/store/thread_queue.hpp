// Carries fixed records from any number of application threads to the one writer thread, in bounded memory.
// It takes no lock, so it never blocks the program and survives a fork.
#pragma once
#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

namespace memtoll::agent {

// There is one queue for each type of record, so all members are static. A forked child starts with an empty one.
template <class Record, std::size_t kMaxBytes>
class ThreadQueue {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  // At the bound it counts the record as dropped, and returns false.
  static bool push(const Record& record) noexcept {
    Lane* lane = own_lane != nullptr ? own_lane : claim_lane();
    Chunk* chunk = lane != nullptr ? chunk_with_room(*lane) : nullptr;
    if (chunk == nullptr) {
      dropped_records.fetch_add(1, std::memory_order_relaxed);
      return false;
    }
    const std::size_t filled = chunk->filled.load(std::memory_order_relaxed);
    new (chunk->storage + filled * sizeof(Record)) Record(record);
    chunk->filled.store(filled + 1, std::memory_order_release);
    return true;
  }

  // Calls `visit(const Record&)` for waiting records, each thread's in order, and at most `limit` of each thread.
  // One thread at a time may drain. If `visit` throws, that record is gone and the rest stay. Returns the count.
  template <class Visit>
  static std::size_t drain(Visit&& visit, std::size_t limit = kMaxBytes / sizeof(Record)) {
    std::size_t count = 0;
    for (Lane* lane = lanes.load(std::memory_order_acquire); lane != nullptr; lane = lane->next) {
      for (std::size_t taken = 0; taken < limit; ++taken, ++count) {
        const Record* record = take(*lane);
        if (record == nullptr) break;
        visit(*record);
      }
    }
    return count;
  }

  // How much of the bound is in use, from 0 to 1.
  static double fullness() noexcept {
    return static_cast<double>(held_bytes.load(std::memory_order_relaxed)) / kMaxBytes;
  }

  // Since the process began.
  static std::uint64_t dropped() noexcept { return dropped_records.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kChunkRecords = 8192 / sizeof(Record) + 1;

  struct Chunk {
    std::atomic<std::size_t> filled{0};
    std::atomic<Chunk*> next{nullptr};
    alignas(Record) std::byte storage[kChunkRecords * sizeof(Record)];
  };

  // A thread's chunks, oldest first. A lane is never freed: a new thread takes over that of one that ended.
  struct Lane {
    Chunk* newest = nullptr;  // The owner's.
    Chunk* oldest = nullptr;  // The writer's, as is `taken`.
    std::size_t taken = 0;
    std::atomic<bool> owned{true};
    Lane* next = nullptr;
  };

  static Chunk* new_chunk() noexcept {
    const bool allowed = held_bytes.fetch_add(sizeof(Chunk), std::memory_order_relaxed) + sizeof(Chunk) <= kMaxBytes;
    Chunk* chunk = allowed ? new (std::nothrow) Chunk : nullptr;
    if (chunk == nullptr) held_bytes.fetch_sub(sizeof(Chunk), std::memory_order_relaxed);
    return chunk;
  }

  static void delete_chunk(Chunk* chunk) noexcept {
    delete chunk;
    held_bytes.fetch_sub(sizeof(Chunk), std::memory_order_relaxed);
  }

  static Chunk* chunk_with_room(Lane& lane) noexcept {
    if (lane.newest->filled.load(std::memory_order_relaxed) < kChunkRecords) return lane.newest;
    Chunk* chunk = new_chunk();
    if (chunk == nullptr) return nullptr;
    lane.newest->next.store(chunk, std::memory_order_release);
    return lane.newest = chunk;
  }

  static const Record* take(Lane& lane) noexcept {
    if (lane.taken == kChunkRecords) {
      Chunk* next = lane.oldest->next.load(std::memory_order_acquire);
      if (next == nullptr) return nullptr;
      delete_chunk(lane.oldest);
      lane.oldest = next;
      lane.taken = 0;
    }
    if (lane.taken == lane.oldest->filled.load(std::memory_order_acquire)) return nullptr;
    return std::launder(reinterpret_cast<const Record*>(lane.oldest->storage + lane.taken++ * sizeof(Record)));
  }

  static Lane* new_lane() noexcept {
    Chunk* chunk = new_chunk();
    if (chunk == nullptr) return nullptr;
    auto* lane = new (std::nothrow) Lane{.newest = chunk, .oldest = chunk};
    if (lane == nullptr) {
      delete_chunk(chunk);
      return nullptr;
    }
    lane->next = lanes.load();
    while (!lanes.compare_exchange_weak(lane->next, lane)) {
    }
    return lane;
  }

  // A key rather than a thread_local destructor, because other destructors may still push after ours has run.
  static Lane* claim_lane() noexcept {
    Lane* lane = lanes.load(std::memory_order_acquire);
    while (lane != nullptr && lane->owned.exchange(true, std::memory_order_acquire)) lane = lane->next;
    if (lane == nullptr) lane = new_lane();
    if (has_key) pthread_setspecific(release_key, lane);
    return own_lane = lane;
  }

  // As the agent is loaded, not on first use: before glibc 2.36, pthread_atfork waits for a fork that is under way.
  static bool set_up() noexcept {
    pthread_atfork(nullptr, nullptr, forget_parent);
    return pthread_key_create(&release_key, release_lane) == 0;
  }

  static void release_lane(void* lane) noexcept {
    own_lane = nullptr;
    static_cast<Lane*>(lane)->owned.store(false, std::memory_order_release);
  }

  static void forget_parent() noexcept {
    inherited_lanes = lanes.exchange(nullptr);
    own_lane = nullptr;
    held_bytes = 0;
    dropped_records = 0;
  }

  static inline thread_local Lane* own_lane = nullptr;
  static inline std::atomic<Lane*> lanes{nullptr};
  static inline Lane* volatile inherited_lanes = nullptr;  // Kept reachable for leak checkers.
  static inline std::atomic<std::size_t> held_bytes{0};
  static inline std::atomic<std::uint64_t> dropped_records{0};
  static inline pthread_key_t release_key{};
  static inline const bool has_key = set_up();
};

}  // namespace memtoll::agent
