// What backs an address of this process: anonymous memory, or a mapped file.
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
  FileName::Share file;  // These two are set for a file.
  Span span;
};

// For memory that a copy has just touched. It runs on the program's thread, because the mapping may be gone a moment
// later. The destination is tried if the source is not in host memory. The call's duration earns time for a search.
Mapping find_mapping(const CallRecord& copy);

}  // namespace memtoll::agent
