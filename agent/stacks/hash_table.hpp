// A small hash table for the fast path, where a stack is already known. A look-up takes one multiplication and usually
// touches one cache line.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace memtoll::stacks {

// Folds one more value into a hash.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  const auto product = static_cast<__uint128_t>(hash ^ value ^ 0x2D358DCCAA6C78A5) * 0x9E3779B97F4A7C15;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

// Maps results of mix() to ids above 0. Keys with equal hashes count as equal. A process has at most a million keys, so
// the chance of any collision is below 1 in 10^7.
class HashTable {
 public:
  // Returns 0 if the hash is not in the table.
  std::uint32_t find(std::uint64_t hash) const { return cells_[position(hash)].id; }

  void set(std::uint64_t hash, std::uint32_t id) {
    if (2 * size_ >= cells_.size()) grow();
    Cell& cell = cells_[position(hash)];
    if (cell.id == 0) ++size_;
    cell = {hash, id};
  }

  std::size_t size() const { return size_; }

 private:
  struct Cell {
    std::uint64_t hash = 0;
    std::uint32_t id = 0;
  };

  std::size_t position(std::uint64_t hash) const {
    const std::size_t mask = cells_.size() - 1;
    std::size_t at = hash & mask;
    while (cells_[at].id != 0 && cells_[at].hash != hash) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    std::vector<Cell> old(2 * cells_.size());
    old.swap(cells_);
    for (const Cell& cell : old) {
      if (cell.id != 0) cells_[position(cell.hash)] = cell;
    }
  }

  std::vector<Cell> cells_ = std::vector<Cell>(16);
  std::size_t size_ = 0;
};

}  // namespace memtoll::stacks
