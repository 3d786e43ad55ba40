// What differs between the machines of two runs, and how fast each does the same thing.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

struct FactChange {
  std::string key;  // From memtoll/facts.hpp.
  bool of_gpu = false;
  std::vector<std::string> before;  // Each value that a process has. Empty if unknown.
  std::vector<std::string> after;
};

struct Latency {
  std::uint64_t calls = 0;
  Ns total = 0;
  std::optional<Ns> median;  // Only where both runs have events.

  Ns mean() const { return calls == 0 ? 0 : total / static_cast<Ns>(calls); }
};

struct ApiChange {
  std::string api;
  Latency before;
  Latency after;
};

struct RateChange {
  CopyKind kind;
  CopyCost before;
  CopyCost after;
};

struct Machines {
  bool differ = false;  // The hardware differs, or the runs were on different machines.
  std::vector<FactChange> facts;
  std::vector<ApiChange> apis;    // Those that take the most time first. Waits are left out.
  std::vector<RateChange> rates;  // Those that take the most GPU time first.
};

Machines compare_machines(const Run& before, const Run& after);

}  // namespace memtoll::diff
