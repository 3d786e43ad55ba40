// How alike two source lines are, by what they do.
#pragma once
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "analyzer/compare/lines.hpp"

namespace memtoll::compare {

struct Likeness {
  double score = 0;
  bool same_size = false;
};

// All that one line does. A line that calls into a library can do thousands of different things.
class LineDeeds {
 public:
  void add(const Deed& deed);

  // That of the most alike pair of deeds, one from each line. The lines' numbers are `distance` apart.
  Likeness likeness(const LineDeeds& other, double distance, bool complete) const;

 private:
  using Deeds = std::vector<const Deed*>;

  const Deeds& sorted_by(unsigned traits) const;

  Deeds deeds_;
  std::set<std::string_view> kinds_;
  mutable std::map<unsigned, Deeds> sorted_;  // Each order is made when it is first needed.
};

}  // namespace memtoll::compare
