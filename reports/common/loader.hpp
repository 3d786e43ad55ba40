// What PyTorch's DataLoader would keep pinned.
#pragma once
#include <cstdint>

#include "reports/common/site_calls.hpp"

namespace memtoll {

struct BatchesInFlight {
  std::uint64_t workers = 0;
  bool workers_seen = false;  // Otherwise their number is assumed.
  std::uint64_t batches = 0;
  std::uint64_t bytes = 0;  // Of all those batches.
};

// `site_calls` are the uploads of the loader's batches.
BatchesInFlight batches_in_flight(const RuleInput& input, const SiteCalls& site_calls);

}  // namespace memtoll
