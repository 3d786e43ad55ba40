// Where a process's time went, whether or not anything can be won.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/base/loop.hpp"
#include "analyzer/findings/finding.hpp"
#include "memtoll/words.hpp"

namespace memtoll {

// Each moment belongs to the first of these that fits it. The GPU counts as idle only while none of the process's
// works.
enum class TimePart : std::uint8_t {
  kernels,          // Memsets and whole graphs count too.
  copies,           // A copy ran, and no kernel hid it.
  untimed,          // Work without usable times may have run.
  not_recorded,     // The recorder was paused, or a filter left the time out.
  idle_after_wait,  // The GPU idled while the host did work that it could have done earlier, had it not waited.
  idle_host,        // The GPU idled while the host did other work.
};
constexpr auto words_of(TimePart /*tag*/) {
  return std::array{"kernels", "copies", "untimed", "not_recorded", "idle_after_wait", "idle_host"};
}

struct TimeParts {
  std::array<Ns, kCountOf<TimePart>> times{};

  Ns& operator[](TimePart part) { return times[static_cast<std::size_t>(part)]; }
  Ns operator[](TimePart part) const { return times[static_cast<std::size_t>(part)]; }
};

enum class CallPurpose : std::uint8_t { pinning, allocating, uploading, downloading, launching, other };
constexpr auto words_of(CallPurpose /*tag*/) {
  return std::array{"pinning", "allocating", "uploading", "downloading", "launching", "other"};
}

// CUDA calls that took much of the host's time, and that no finding covers.
struct LargeCost {
  std::optional<Phase> phase;
  CallPurpose purpose = CallPurpose::other;
  Ns time = 0;  // Without waiting for earlier GPU work.
  std::uint64_t calls = 0;
  std::string api;  // This and `site` are of the calls that took longest.
  Site site;
};

struct TimeUse {
  std::optional<Loop> loop;
  Saving step_saving;  // Of the loop's findings together.
  Ns start_up = 0;     // The CUDA activity before the loop, and after it.
  Ns teardown = 0;
  TimeParts parts;  // They add up to the loop's duration, or to the CUDA activity where there is no loop.
  std::vector<LargeCost> large_costs;  // The largest first.
};

}  // namespace memtoll
