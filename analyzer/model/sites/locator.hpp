// Numbers the places from which a process calls CUDA.
#pragma once
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/model/sites/locate.hpp"

namespace memtoll {

// Locates each stack once. Stacks that lead to the same line and operation share a number.
class Locator {
 public:
  Locator(const Trace& trace, std::vector<Location>& locations) : trace_(trace), locations_(locations) {}

  // The index of the call's place in `locations`, to which it is added if it is new.
  std::uint32_t index_of(const Call& call);

 private:
  const Trace& trace_;
  std::vector<Location>& locations_;
  std::unordered_map<std::uint64_t, std::uint32_t> by_stack_;
  std::unordered_map<std::string, std::uint32_t> by_site_;
};

}  // namespace memtoll
