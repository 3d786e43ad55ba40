#include <fmt/core.h>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/paging.hpp"
#include "reports/common/pinning.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// With this much read for each major fault, read-ahead already keeps the disk streaming.
constexpr std::uint64_t kStreamingRead = 4 << 20;
// Large reads in order, from a SATA disk up to an NVMe one.
constexpr Estimate<double> kSequentialDisk{0.4e9, 1.5e9, 3e9};

constexpr Advice kReadFirst{.example = "read_first",
                            .fix =
                                "Read the file once, in order and in large pieces, before you copy from it. The copies "
                                "then find its pages in the page cache.",
                            .trap = "Pinning does not help: the same pages must still be read."};
constexpr Advice kSendNothing{.example = "send_nothing",
                              .fix = "If it holds only zeros, send nothing: clear the memory on the GPU."};

std::string memory_of(const RuleInput& input, const SiteCalls& site_calls) {
  const NameId file = site_calls.sums.paging.file;
  return file != 0 ? "a mapping of " + input.trace.name(file) : "memory that was swapped out or mapped from a file";
}

void propose_reading_first(const RuleInput& input, const SiteCalls& site_calls, const PagingTime& time,
                           Proposal& proposal) {
  const PagingSums& paging = site_calls.sums.paging;
  const std::uint64_t read = paging.disk_bytes > 0 ? paging.disk_bytes : paging.bytes;  // Network mounts count none.
  const bool streaming = read / std::max<std::uint64_t>(paging.major_faults, 1) >= kStreamingRead;
  for (const Bound bound : kBounds) {
    const Ns reading = streaming ? time.disk : std::min(time.disk, time_at_rate(read, kSequentialDisk[bound]));
    const Cost faster{.scale = 1 - share(time.disk - reading, site_calls.sums.own)};
    edit(proposal.edits[bound], site_calls.groups, {.call = faster, .op = faster});
  }
  Finding& finding = proposal.finding;
  finding.what += fmt::format(" The source is {}: the thread waited {} for the disk, which gave {} at {}.",
                              memory_of(input, site_calls), format_duration(time.disk), format_bytes(read),
                              format_rate(bytes_a_second(read, site_calls.sums.own)));
  if (streaming) {
    finding.why =
        "The disk is the limit, not the link. Read-ahead already keeps it busy, so only a faster disk or a warm page "
        "cache helps.";
    finding.fix = "Keep the file in the page cache between runs, or move it to a faster disk.";
    return;
  }
  finding.why = fmt::format(
      "The copy stops at each page that is not in memory ({}), so the disk gets small reads, one at a time.",
      counted(paging.major_faults, "major fault"));
  advise(input, site_calls, kReadFirst, finding);
  finding.price = fmt::format("Up to {} of host memory while it loads.", format_bytes(read));
  finding.basis = fmt::format("The reading that remains is taken at {}, which this disk may not reach.",
                              format_rate(kSequentialDisk.expected));
}

void propose_warm_buffer(const RuleInput& input, const SiteCalls& site_calls, const PagingTime& time,
                         Proposal& proposal) {
  const PagingSums& paging = site_calls.sums.paging;
  const bool upload = site_calls.lead->direction == Direction::htod;
  const bool mapped = paging.file != 0;
  const Pinning for_mapped = feeds_a_training_loop(input, site_calls) ? Pinning::by_loader : Pinning::staged;
  propose_pinning(input, site_calls, mapped ? for_mapped : Pinning::one_buffer, proposal);
  Finding& finding = proposal.finding;
  finding.what +=
      fmt::format(" The {} {}: {} fell inside the copies and took about {}.", upload ? "source" : "destination",
                  mapped ? "is " + memory_of(input, site_calls) : "had never been touched",
                  counted(paging.minor_faults + paging.major_faults, "host page fault"), format_duration(time.faults));
  finding.why = mapped
                    ? "Linux maps a file's pages one fault at a time, while the copy waits."
                    : "Fresh memory has no pages yet. Linux supplies them one fault at a time, while the copy waits.";
  if (upload && !mapped) finding.fix += further_advice(input, framework_of(input, site_calls), kSendNothing);
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const SiteCalls& site_calls : large_pageable_copies(input.timeline)) {
    const PagingTime time = paging_time(input, site_calls);
    if (time.bottleneck == Bottleneck::staging) continue;
    Proposal proposal = proposal_for(input, site_calls);
    Finding& finding = proposal.finding;
    const PagingSums& paging = site_calls.sums.paging;
    finding.what = fmt::format("{}, at {}.", describe_copies(site_calls),
                               format_rate(bytes_a_second(site_calls.sums.bytes, site_calls.blocked())));
    (time.bottleneck == Bottleneck::disk ? propose_reading_first : propose_warm_buffer)(input, site_calls, time,
                                                                                        proposal);
    explain_mapped_file(input, site_calls, finding);
    finding.details["limit"] = time.bottleneck == Bottleneck::disk ? "disk" : "faults";
    finding.details["minor_faults"] = static_cast<std::int64_t>(paging.minor_faults);
    finding.details["major_faults"] = static_cast<std::int64_t>(paging.major_faults);
    finding.details["fault_ns"] = time.faults;
    finding.details["disk_ns"] = time.disk;
    if (paging.file != 0) finding.details["file"] = input.trace.name(paging.file);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule demand_paged_copy() {
  return {"demand-paged-copy",
          "Copies slowed by host page faults or by the disk behind them",
          {Source::copies, Source::api_calls, Source::host_faults},
          propose,
          {.needs_memory_kinds = true, .pageable_memory = true}};
}

}  // namespace memtoll::rules
