// Carries fixed-size records from any number of the program's threads to the one writer thread, in bounded memory. It
// takes no lock, so it never blocks the program, and it survives a fork.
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
  // If the queue is full, counts the record as dropped and returns false.
  static bool push(const Record& record) noexcept {
    Subqueue* subqueue = own_subqueue != nullptr ? own_subqueue : claim_subqueue();
    Chunk* chunk = subqueue != nullptr ? chunk_with_room(*subqueue) : nullptr;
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
    for (Subqueue* subqueue = subqueues.load(std::memory_order_acquire); subqueue != nullptr;
         subqueue = subqueue->next) {
      for (std::size_t taken = 0; taken < limit; ++taken, ++count) {
        const Record* record = take(*subqueue);
        if (record == nullptr) break;
        visit(*record);
      }
    }
    return count;
  }

  // The fraction of kMaxBytes that is in use, from 0 to 1.
  static double fullness() noexcept {
    return static_cast<double>(held_bytes.load(std::memory_order_relaxed)) / kMaxBytes;
  }

  // The number of records dropped since the process began.
  static std::uint64_t dropped() noexcept { return dropped_records.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kChunkRecords = 8192 / sizeof(Record) + 1;

  struct Chunk {
    std::atomic<std::size_t> filled{0};
    std::atomic<Chunk*> next{nullptr};
    alignas(Record) std::byte storage[kChunkRecords * sizeof(Record)];
  };

  // One thread's chunks, oldest first. A subqueue is never freed: when its thread ends, a new thread can take it over.
  struct Subqueue {
    Chunk* newest = nullptr;  // Only the owning thread uses this.
    Chunk* oldest = nullptr;  // Only the writer uses this and `taken`.
    std::size_t taken = 0;
    std::atomic<bool> owned{true};
    Subqueue* next = nullptr;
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

  static Chunk* chunk_with_room(Subqueue& subqueue) noexcept {
    if (subqueue.newest->filled.load(std::memory_order_relaxed) < kChunkRecords) return subqueue.newest;
    Chunk* chunk = new_chunk();
    if (chunk == nullptr) return nullptr;
    subqueue.newest->next.store(chunk, std::memory_order_release);
    return subqueue.newest = chunk;
  }

  static const Record* take(Subqueue& subqueue) noexcept {
    if (subqueue.taken == kChunkRecords) {
      Chunk* next = subqueue.oldest->next.load(std::memory_order_acquire);
      if (next == nullptr) return nullptr;
      delete_chunk(subqueue.oldest);
      subqueue.oldest = next;
      subqueue.taken = 0;
    }
    if (subqueue.taken == subqueue.oldest->filled.load(std::memory_order_acquire)) return nullptr;
    return std::launder(reinterpret_cast<const Record*>(subqueue.oldest->storage + subqueue.taken++ * sizeof(Record)));
  }

  static Subqueue* new_subqueue() noexcept {
    Chunk* chunk = new_chunk();
    if (chunk == nullptr) return nullptr;
    auto* subqueue = new (std::nothrow) Subqueue{.newest = chunk, .oldest = chunk};
    if (subqueue == nullptr) {
      delete_chunk(chunk);
      return nullptr;
    }
    subqueue->next = subqueues.load();
    while (!subqueues.compare_exchange_weak(subqueue->next, subqueue)) {
    }
    return subqueue;
  }

  // A pthread key releases the subqueue, rather than a thread_local destructor, because other destructors may still
  // push records after the agent's has run.
  static Subqueue* claim_subqueue() noexcept {
    Subqueue* subqueue = subqueues.load(std::memory_order_acquire);
    while (subqueue != nullptr && subqueue->owned.exchange(true, std::memory_order_acquire)) subqueue = subqueue->next;
    if (subqueue == nullptr) subqueue = new_subqueue();
    if (has_key) pthread_setspecific(release_key, subqueue);
    return own_subqueue = subqueue;
  }

  // This runs when the agent is loaded rather than on first use, because before glibc 2.36, pthread_atfork waits for
  // any fork in progress.
  static bool set_up() noexcept {
    pthread_atfork(nullptr, nullptr, forget_parent);
    return pthread_key_create(&release_key, release_subqueue) == 0;
  }

  static void release_subqueue(void* subqueue) noexcept {
    own_subqueue = nullptr;
    static_cast<Subqueue*>(subqueue)->owned.store(false, std::memory_order_release);
  }

  static void forget_parent() noexcept {
    inherited_subqueues = subqueues.exchange(nullptr);
    own_subqueue = nullptr;
    held_bytes = 0;
    dropped_records = 0;
  }

  static inline thread_local Subqueue* own_subqueue = nullptr;
  static inline std::atomic<Subqueue*> subqueues{nullptr};
  static inline Subqueue* volatile inherited_subqueues = nullptr;  // Kept reachable for leak checkers.
  static inline std::atomic<std::size_t> held_bytes{0};
  static inline std::atomic<std::uint64_t> dropped_records{0};
  static inline pthread_key_t release_key{};
  static inline const bool has_key = set_up();
};

}  // namespace memtoll::agent
