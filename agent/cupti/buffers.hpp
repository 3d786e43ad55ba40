// The pool of buffers that the agent lends to CUPTI for its activity records. It tracks each buffer until the writer
// has read it.
#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll::agent {

struct FullBuffer {
  std::unique_ptr<std::uint8_t[]> bytes;
  std::size_t capacity = 0;
  std::size_t size = 0;
  bool queued = false;        // A queued buffer counts against the memory limit until it is recycled.
  bool within_pause = false;  // The buffer was lent and returned during a single pause.
  // Copies of the names that the records point to, keyed by the address of CUPTI's original.
  std::unordered_map<const char*, std::string> names;
  std::size_t name_bytes = 0;

  std::size_t held_bytes() const { return capacity + name_bytes; }
};

// The lock is held only to move a pointer, and never across a call to CUPTI.
class Buffers {
 public:
  // Buffers are small, because a running kernel holds back all records in its buffer, and each thread has its own
  // buffer. The size is also below glibc's mmap threshold: freeing a larger block would raise that threshold for the
  // program's malloc too.
  static constexpr std::size_t kSize = 120 << 10;

  // There is no limit on lending, because CUPTI before 12.9 crashes if it is refused a buffer.
  std::uint8_t* lend();
  // Takes a buffer back from CUPTI. Returns nothing if the buffer is empty, or if another client lent it, in which case
  // it is left untouched.
  std::optional<FullBuffer> take_back(std::uint8_t* bytes, std::size_t size);
  // Queues a buffer for the writer. If the queue is full, returns the buffer so that the caller can count the lost
  // records.
  std::optional<FullBuffer> queue(FullBuffer buffer);

  // The writer thread calls these two.
  std::deque<FullBuffer> take_full();
  void recycle(FullBuffer buffer);

  struct State {
    std::size_t lent = 0;       // Buffers that CUPTI holds now.
    std::uint64_t loans = 0;    // Buffers lent since the process began.
    std::size_t waiting = 0;    // Bytes that the writer has not read.
    std::uint64_t foreign = 0;  // Buffers that came back although another client lent them.
  };
  State state();
  // Returns the age of the oldest buffer that CUPTI still holds.
  Ns longest_loan();
  void set_paused(bool paused);
  // Whether a buffer from before the pause is still held by CUPTI or still waiting for the writer.
  bool has_records_from_before_pause();
  // Stops counting the buffers that CUPTI holds now as lent. If one comes back after all, its records are still
  // accepted.
  void write_off();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<std::uint8_t[]>> spare_;
  std::unordered_map<std::uint8_t*, Ns> lent_;  // Maps each buffer to the time when it was lent.
  std::unordered_map<std::uint8_t*, Ns> written_off_;
  std::deque<FullBuffer> full_;
  std::size_t waiting_ = 0;
  std::size_t unread_ = 0;  // Counts the queued buffers, except those marked `within_pause`.
  std::uint64_t loans_ = 0;
  std::uint64_t foreign_ = 0;
  std::optional<Ns> paused_since_;
};

}  // namespace memtoll::agent
