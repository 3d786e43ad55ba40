#include "cupti/buffers.hpp"

#include <algorithm>
#include <utility>

#include "process/clock.hpp"

namespace memtoll::agent {
namespace {

constexpr std::size_t kMaxWaitingBytes = 24 << 20;
constexpr std::size_t kMaxSpares = 48;

FullBuffer new_buffer(std::size_t size) { return {std::make_unique_for_overwrite<std::uint8_t[]>(size), size, size}; }

}  // namespace

std::uint8_t* Buffers::lend() {
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) spare_.push_back(new_buffer(kSize).bytes);
  lent_.emplace(spare_.back().get(), read_clock(CLOCK_MONOTONIC));
  std::uint8_t* bytes = spare_.back().release();
  spare_.pop_back();
  ++loans_;
  return bytes;
}

std::optional<FullBuffer> Buffers::take_back(std::uint8_t* bytes, std::size_t size) {
  bool within_pause = false;
  {
    const std::lock_guard lock(mutex_);
    const auto loan = lent_.contains(bytes) ? lent_.extract(bytes) : written_off_.extract(bytes);
    if (!loan) {
      foreign_ += size != 0 ? 1 : 0;
      return std::nullopt;
    }
    within_pause = paused_since_ && loan.mapped() > *paused_since_;
  }
  FullBuffer buffer{std::unique_ptr<std::uint8_t[]>(bytes), kSize, std::min(size, kSize)};
  // Move the records of a mostly empty buffer into a smaller one. Otherwise, in a program with many threads, a single
  // flush would use up kMaxWaitingBytes.
  if (buffer.size < kSize / 2) {
    FullBuffer compact = new_buffer(buffer.size);
    std::copy_n(bytes, buffer.size, compact.bytes.get());
    recycle(std::exchange(buffer, std::move(compact)));
  }
  if (buffer.size == 0) return std::nullopt;
  buffer.within_pause = within_pause;
  return buffer;
}

std::optional<FullBuffer> Buffers::queue(FullBuffer buffer) {
  const std::lock_guard lock(mutex_);
  if (waiting_ + buffer.held_bytes() > kMaxWaitingBytes) return buffer;
  waiting_ += buffer.held_bytes();
  unread_ += buffer.within_pause ? 0 : 1;
  buffer.queued = true;
  full_.push_back(std::move(buffer));
  return std::nullopt;
}

std::deque<FullBuffer> Buffers::take_full() {
  const std::lock_guard lock(mutex_);
  return std::exchange(full_, {});
}

void Buffers::recycle(FullBuffer buffer) {
  const std::lock_guard lock(mutex_);
  if (buffer.queued) waiting_ -= buffer.held_bytes();
  if (buffer.queued && !buffer.within_pause) --unread_;
  if (buffer.capacity == kSize && spare_.size() < kMaxSpares) spare_.push_back(std::move(buffer.bytes));
}

Ns Buffers::longest_loan() {
  const std::lock_guard lock(mutex_);
  const Ns time = read_clock(CLOCK_MONOTONIC);
  Ns longest = 0;
  for (const auto& [bytes, since] : lent_) longest = std::max(longest, time - since);
  return longest;
}

void Buffers::set_paused(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_since_ = paused ? std::optional(read_clock(CLOCK_MONOTONIC)) : std::nullopt;
}

bool Buffers::has_records_from_before_pause() {
  const std::lock_guard lock(mutex_);
  return unread_ != 0 ||
         std::ranges::any_of(lent_, [&](const auto& loan) { return !paused_since_ || loan.second <= *paused_since_; });
}

void Buffers::write_off() {
  const std::lock_guard lock(mutex_);
  written_off_.merge(lent_);
}

Buffers::State Buffers::state() {
  const std::lock_guard lock(mutex_);
  return {lent_.size(), loans_, waiting_, foreign_};
}

}  // namespace memtoll::agent
