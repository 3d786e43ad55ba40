// How alike two source lines are, by what they do.
#pragma once
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "analyzer/pipeline/diff/lines.hpp"

namespace memtoll::diff {

struct Likeness {
  double score = 0;
  bool same_size = false;
};

// All that one line does. A line that calls into a library can do thousands of different things.
class LineSignatures {
 public:
  void add(const LineSignature& signature);

  // That of the most alike pair of deeds, one from each line. The lines' numbers are `distance` apart.
  Likeness likeness(const LineSignatures& other, double distance, bool complete) const;

 private:
  using Signatures = std::vector<const LineSignature*>;

  const Signatures& sorted_by(unsigned traits) const;

  Signatures signatures_;
  std::set<std::string_view> kinds_;
  mutable std::map<unsigned, Signatures> sorted_;  // Each order is made when it is first needed.
};

}  // namespace memtoll::diff
