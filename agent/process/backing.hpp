// Finds out whether an address of this process is backed by anonymous memory or by a mapped file.
#pragma once
#include <cstdint>

#include "store/records.hpp"

namespace memtoll::agent {

struct Span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool holds(std::uint64_t address) const { return address >= start && address < end; }
};

struct Mapping {
  Backing backing = Backing::unknown;
  FileName::Share file;  // This and the rest are set only if a file backs the memory.
  Span span;
  MapMode mode = MapMode::unknown;
};

// Finds the mapping of the memory that a copy has just touched. This must run on the program's thread, because the
// mapping may be gone a moment later. If the source is not in host memory, the destination is tried. The copy's
// duration adds to the time budget for reading /proc/self/maps.
Mapping find_mapping(const CallRecord& copy);

}  // namespace memtoll::agent
