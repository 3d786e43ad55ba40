// The memory that CUPTI writes its records into, from the loan until the writer has read it.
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
  bool queued = false;        // It counts against the bound until it is recycled.
  bool within_pause = false;  // It was lent and came back in one pause.
  // Copies of the names that its records point to, by CUPTI's own address.
  std::unordered_map<const char*, std::string> names;
  std::size_t name_bytes = 0;

  std::size_t held_bytes() const { return capacity + name_bytes; }
};

// Its lock is held only to move a pointer, and never across a call to CUPTI.
class Buffers {
 public:
  // Small, since a running kernel holds back all records in its buffer, and each thread has a buffer of its own.
  // It is also below the size from which freeing a block retunes the program's malloc.
  static constexpr std::size_t kSize = 120 << 10;

  // It has no bound: refusing a buffer crashes CUPTI before 12.9.
  std::uint8_t* lend();
  // Absent if it is empty. A buffer that another client lent is left alone.
  std::optional<FullBuffer> take_back(std::uint8_t* bytes, std::size_t size);
  // For the writer to take. If there is no room it returns the records, for the caller to count.
  std::optional<FullBuffer> queue(FullBuffer buffer);

  // For the writer.
  std::deque<FullBuffer> take_full();
  void recycle(FullBuffer buffer);

  struct State {
    std::size_t lent = 0;       // With CUPTI now.
    std::uint64_t loans = 0;    // Ever.
    std::size_t waiting = 0;    // Bytes that the writer has not read.
    std::uint64_t foreign = 0;  // Buffers that came back although another client lent them.
  };
  State state();
  // For how long CUPTI has had the buffer that it has had longest.
  Ns longest_loan();
  void set_paused(bool paused);
  // With CUPTI, or waiting for the writer.
  bool has_records_from_before_pause();
  // The buffers now with CUPTI no longer count as lent. Their records are still taken if they come after all.
  void write_off();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<std::uint8_t[]>> spare_;
  std::unordered_map<std::uint8_t*, Ns> lent_;  // With the time of the loan.
  std::unordered_map<std::uint8_t*, Ns> written_off_;
  std::deque<FullBuffer> full_;
  std::size_t waiting_ = 0;
  std::size_t unread_ = 0;  // Queued buffers, but for those from within a pause.
  std::uint64_t loans_ = 0;
  std::uint64_t foreign_ = 0;
  std::optional<Ns> paused_since_;
};

}  // namespace memtoll::agent
