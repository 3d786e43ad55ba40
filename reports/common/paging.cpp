#include "reports/common/paging.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/rates.hpp"
#include "reports/common/pinning.hpp"
#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

// Faults or the disk count as the bottleneck once they take this share of the calls' time.
constexpr double kSetsTheSpeed = 0.3;
// No minor fault takes longer than clearing a huge page. System time beyond that has another cause.
constexpr double kSlowestFault = 500 * kMicrosecond;
// A fault on one small page takes at most this long.
constexpr double kSmallFault = 4 * kMicrosecond;

}  // namespace

PagingTime paging_time(const RuleInput& input, const SiteCalls& site_calls) {
  Sums faulted;
  for (const GroupId id : site_calls.groups) {
    if (input.timeline.groups[id].faulted) faulted += input.timeline.groups[id].sums;
  }
  const PagingSums& paging = faulted.paging;
  PagingTime time;
  if (paging.disk_bytes > 0 || paging.major_faults > 0) time.disk = paging.off_cpu;

  // The faults' time is the larger of two estimates. System time shows huge pages being cleared, but in a virtual
  // machine it can miss most of the cost of small pages. The slowdown against copies of resident pages shows that cost,
  // and is capped at what the number of faults can explain.
  const auto faults = static_cast<double>(paging.minor_faults + paging.major_faults);
  const Rate resident = resident_rate(input.trace, input.timeline, site_calls.lead->device, site_calls.lead->direction);
  const Ns on_cpu = faulted.own - time.disk;
  const Ns slowdown =
      std::max<Ns>(0, on_cpu - time_at_rate(faulted.bytes, resident.measured ? resident.high : resident.expected));
  const Ns in_kernel = std::min({paging.system, to_ns(faults * kSlowestFault), resident.measured ? slowdown : on_cpu});
  time.faults = std::max(in_kernel, std::min(slowdown, to_ns(faults * kSmallFault)));

  if (share(time.disk + time.faults, site_calls.sums.own) >= kSetsTheSpeed) {
    time.bottleneck = time.disk > time.faults ? Bottleneck::disk : Bottleneck::faults;
  }
  return time;
}

void explain_mapped_file(const RuleInput& input, const SiteCalls& site_calls, Finding& finding) {
  if (site_calls.lead->direction != Direction::htod || link_of(input, site_calls) != LinkKind::integrated ||
      !comes_from_a_file(input, site_calls))
    return;
  const MapMode mode = site_calls.sums.paging.mode;
  if (mode != MapMode::unknown && mode != MapMode::private_writable) {
    finding.why += fmt::format(
        " The file is mapped {}, so Linux duplicates none of its pages, as a user of DGX Spark saw it do in a private, "
        "writable mapping. No cause is known for slow copies from this kind.",
        mode == MapMode::private_read_only ? "read-only" : "shared");
    return;
  }
  finding.why += fmt::format(
      " {} On DGX Spark, a user's trace shows the driver faulting the pages of such a mapping as if to write them, so "
      "that Linux duplicates each. Another user reports 0.25 GB/s straight from a mapped file, and 27 GB/s through two "
      "pinned buffers. NVIDIA has confirmed no cause.",
      mode == MapMode::unknown ? "The capture does not say whether the mapping is private and writable."
                               : "The mapping is private and writable.");
  // A warm page cache or a faster disk leaves the copies that the users saw.
  if (paging_time(input, site_calls).bottleneck == Bottleneck::disk) {
    finding.fix +=
        " On this GPU, also stop copying from the mapping: read the file into two pinned buffers in turn, and send "
        "each while you fill the other.";
    finding.trap =
        "Do not pin the whole file, for that takes the GPU's own memory. Wait for a copy before you refill "
        "its buffer.";
  }
}

std::vector<SiteCalls> large_pageable_copies(const Timeline& timeline) {
  return calls_by_site(timeline, [&](const Group& group) {
    return is_own_link_copy(timeline, group) && group.host_memory == MemoryKind::pageable && !group.small;
  });
}

}  // namespace memtoll
