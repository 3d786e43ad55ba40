// Scores how similar two source lines are, by the CUDA work that they do.
#pragma once
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "analyzer/pipeline/diff/lines.hpp"

namespace memtoll::diff {

struct Similarity {
  double score = 0;
  bool same_size = false;
};

// The signatures of one source line. A line that calls into a library can have thousands.
class LineSignatures {
 public:
  void add(const LineSignature& signature);

  // The similarity of the most similar pair of signatures, one from each line. `distance` is the difference between the
  // line numbers.
  Similarity similarity(const LineSignatures& other, double distance, bool complete) const;

 private:
  using Signatures = std::vector<const LineSignature*>;

  const Signatures& sorted_by(unsigned traits) const;

  Signatures signatures_;
  std::set<std::string_view> kinds_;
  mutable std::map<unsigned, Signatures> sorted_;  // Each order is made when it is first needed.
};

}  // namespace memtoll::diff
