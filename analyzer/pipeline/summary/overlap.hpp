#pragma once
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "analyzer/pipeline/inputs/inputs.hpp"
#include "analyzer/pipeline/summary/summary.hpp"

namespace memtoll {

// Tells a process from others. `file` is its capture's name, which stays when that grows, or its fingerprint, which
// stays when it is renamed.
std::size_t identity_of(const ProcessSummary& process, std::string file);

// Keeps a process from counting twice where both its capture and its summary were given.
class Overlap {
 public:
  // Removes the captures that a summary of this release stands for, as they are now.
  static void prefer_summaries(Inputs& inputs);

  void read_from_capture(const ProcessSummary& process);
  bool was_read(const Summary& summary, const Report& one) const;

 private:
  std::set<std::size_t> read_;
};

}  // namespace memtoll
