// How fast copies of each size crossed the link, and how fast the link could go.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/output/html/marks.hpp"

namespace memtoll::html {

struct Bandwidth {
  struct Sizes {
    std::uint64_t copies = 0;
    double bytes = 0;
    double time = 0;
    double slowest = 0;  // Bytes a second.
    double fastest = 0;
    FindingBits findings = 0;
  };
  struct Limit {
    std::string label;
    double rate = 0;
  };

  // By paint, direction and size class. Each class is a factor of √2 wide.
  std::map<std::tuple<Paint, Direction, int>, Sizes> sizes;
  std::vector<Limit> limits;

  // A mark that is no transfer between host and GPU, or that took no time, is passed over.
  void add(const Mark& mark, const Track& track);
  void find_limits(const Trace& trace, const std::vector<Track>& tracks);
};

}  // namespace memtoll::html
