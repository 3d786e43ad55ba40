// Explains why a source has no events although it was recorded.
#pragma once
#include <array>
#include <cstdint>
#include <string>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::coverage {

class EmptySources {
 public:
  EmptySources(const Trace& trace, const Totals& totals);

  bool is_empty(Source source) const { return !any_[static_cast<std::size_t>(source)]; }

  // For an empty source. It leaves `what` and `sources` empty.
  NotSeen explain(Source source) const;

  // Extra sentences for a capture without unified-memory counters. Each starts with a space. The result may be empty.
  std::string without_counters() const;

  // Kernels reach this memory across the link, with neither copies nor faults.
  std::uint64_t mapped_bytes() const;
  NotSeen mapped_memory() const;

 private:
  NotSeen explain_copies() const;
  NotSeen explain_unified() const;
  NotSeen coherent_memory() const;
  bool any_gpu(std::string_view key, std::int64_t value) const;
  bool is_coherent() const;
  bool on_arm() const;
  bool made_no_managed_memory() const;
  std::string own_faults() const;
  std::string pageable_is_not_faulting() const;

  const Trace& trace_;
  const Totals& totals_;
  std::array<bool, kCountOf<Source>> any_{};
  bool managed_ = false;
  bool pinned_ = false;
};

}  // namespace memtoll::coverage
