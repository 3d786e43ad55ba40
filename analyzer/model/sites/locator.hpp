// Numbers the places from which a process calls CUDA.
#pragma once
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/model/sites/locate.hpp"
#include "analyzer/model/sites/usual_stacks.hpp"

namespace memtoll {

// Stacks that lead to the same line and operation share a number, and the place shows the one with the most calls.
class Locator {
 public:
  Locator(const Trace& trace, std::vector<Location>& locations) : trace_(trace), locations_(locations) {}

  // The index of the call's place in `locations`, to which it is added if it is new.
  std::uint32_t index_of(const Call& call);

 private:
  const Trace& trace_;
  std::vector<Location>& locations_;
  std::unordered_map<std::uint64_t, UsualStacks::Use> by_stack_;
  UsualStacks usual_;
  std::unordered_map<std::string, std::uint32_t> by_site_;
};

}  // namespace memtoll
