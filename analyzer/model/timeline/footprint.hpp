#pragma once
#include <cstdint>
#include <map>

namespace memtoll {

// How much distinct host memory some copies used, in bounded space.
class Footprint {
 public:
  // With address 0 (unknown), copies of one size are taken to use one buffer.
  void add(std::uint64_t address, std::uint64_t bytes);
  void add(const Footprint& other);

  std::uint64_t bytes() const { return tracked_ + untracked_; }
  bool guessed() const { return guessed_; }

 private:
  void cover(std::uint64_t start, std::uint64_t end);

  std::map<std::uint64_t, std::uint64_t> ranges_;  // Start to end, disjoint.
  std::uint64_t tracked_ = 0;
  std::uint64_t untracked_ = 0;
  bool guessed_ = false;
};

}  // namespace memtoll
