// Finds the call that put a copy into a CUDA graph.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analyzer/model/sites/locator.hpp"
#include "analyzer/trace/events.hpp"
#include "memtoll/api.hpp"

namespace memtoll {

// While a stream is being captured, a copy call succeeds and the GPU does nothing. The nth copy of some size in a graph
// is then taken to be the nth such call of that size. If captures disagree about its line, it is not placed.
class CapturedCopies {
 public:
  explicit CapturedCopies(Locator& locator) : locator_(locator) {}

  // Call this for each event in order. It returns the location of a copy that a graph's launch made, if that is known.
  std::optional<std::uint32_t> place(const Event& event, ApiTraits api, const Shape* shape);

 private:
  Locator& locator_;
  std::map<std::uint64_t, std::vector<std::optional<std::uint32_t>>> locations_;  // By size, and then in order.
  std::map<std::uint64_t, std::size_t> captured_;                                 // In this capture, by size.
  std::map<std::uint64_t, std::size_t> replayed_;                                 // In this launch, by size.
};

}  // namespace memtoll
