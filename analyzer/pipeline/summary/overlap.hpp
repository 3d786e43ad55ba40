// Keeps a process from counting twice when both its capture and its summary were given.
#pragma once
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "analyzer/pipeline/inputs/inputs.hpp"
#include "analyzer/pipeline/summary/summary.hpp"

namespace memtoll {

// A hash that identifies a process. `file` is its capture's name, which survives the file's growth, or its fingerprint,
// which survives a rename.
std::size_t identity_of(const ProcessSummary& process, std::string file);

class Overlap {
 public:
  // Removes each capture that has an up-to-date summary written by this release.
  static void prefer_summaries(Inputs& inputs);

  void read_from_capture(const ProcessSummary& process);
  bool was_read(const Summary& summary, const Report& one) const;

 private:
  std::set<std::size_t> read_;
};

}  // namespace memtoll
