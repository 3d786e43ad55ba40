#include "reports/parts/pinning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/support/arithmetic.hpp"
#include "analyzer/support/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/parts/advice.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll {
namespace {

constexpr double kBlockingCall = 8 * kMicrosecond;
constexpr double kTransferStart = 1.5 * kMicrosecond;

constexpr std::uint64_t kBatchesInFlight = 4;  // With two workers and PyTorch's default prefetch.
constexpr std::int64_t kStagingThreads = 4;
constexpr std::uint64_t kStagingPiece = 16 << 20;  // Larger copies are staged in pieces.
// Threads that stage share the memory's bandwidth and wait for their own copies, so they fall short of their number.
constexpr Estimate<double> kStagingEfficiency{0.5, 0.75, 1.0};

constexpr Advice kPinUploads{.example = "pin_uploads",
                             .fix = "Allocate the host buffer once, in pinned memory, and keep it.",
                             .trap =
                                 "Pinning just before one copy costs more than it saves. Do not refill the buffer "
                                 "while an async copy still reads it."};
constexpr Advice kPinDownloads{
    .example = "pin_downloads",
    .fix = "Allocate the destination once, in pinned memory, and copy into it each time.",
    .trap =
        "Each copy overwrites the one before. After an async copy, wait for its stream before you read the buffer."};
constexpr Advice kPinInLoader{.example = "pin_in_loader",
                              .fix = "Let the data loader pin each batch, on a thread of its own."};
constexpr Advice kStageUploads{.example = "stage_uploads"};
constexpr Advice kStageDownloads{.example = "stage_downloads"};

Footprint footprint_of(const Timeline& timeline, const Cause& cause) {
  Footprint footprint;
  for (const GroupId id : cause.groups) footprint.add(timeline.groups[id].footprint);
  return footprint;
}

double staging_threads(const Subject& subject) {
  return std::clamp<std::int64_t>(subject.trace.facts.number(fact::cpus).value_or(kStagingThreads), 1, kStagingThreads);
}

// Whether the fixed call returns without waiting. Only an upload can, and only where the advice makes it async.
bool becomes_async(const Subject& subject, const Cause& cause, Outlook outlook) {
  if (cause.sums.count < kLoop || !cause.lead->traits.async) return false;
  if (cause.wait_sums.count < kLoop) return outlook != Outlook::low;
  return cause.lead->direction == Direction::htod && framework_of(subject, cause) == Framework::pytorch &&
         outlook != Outlook::low;
}

void copy_from_pinned(const Subject& subject, const Cause& cause, double rate, Outlook outlook, Change& change) {
  Edit copy{.call = Cost::at_rate(rate, kBlockingCall), .op = Cost::at_rate(rate, kTransferStart)};
  const bool async = becomes_async(subject, cause, outlook);
  if (async || (cause.lead->traits.async && cause.wait_sums.count * 2 > cause.sums.count)) {
    copy.call = {.scale = 0, .fixed = kAsyncCall};
    copy.waiting = Waiting::skip;
  }
  edit(change, cause.groups, copy);
  if (async) edit(change, cause.waits, {.waiting = Waiting::skip, .removed = true});
}

void copy_through_staging(const Subject& subject, const Cause& cause, double rate, Outlook outlook, Change& change) {
  const double speed_up = std::max(1.0, staging_threads(subject) * kStagingEfficiency[outlook]);
  const double link_bound = share(time_at_rate(cause.sums.bytes, rate), cause.sums.own);
  const double scale = std::clamp(link_bound, 1 / speed_up, 1.0);
  edit(change, cause.groups, {.call = {.scale = scale}, .op = {.scale = scale}});
}

std::uint64_t locked_bytes(const Subject& subject, const Cause& cause, Pinning how, const Footprint& footprint) {
  if (how == Pinning::in_place) return footprint.bytes();
  if (how == Pinning::staged)
    return std::min(cause.sums.largest, kStagingPiece) * static_cast<std::uint64_t>(staging_threads(subject));
  return cause.sums.largest * (how == Pinning::by_loader ? kBatchesInFlight : 1);
}

void advise_pinning(const Subject& subject, const Cause& cause, Pinning how, Finding& finding) {
  const bool upload = cause.lead->direction == Direction::htod;
  if (how != Pinning::staged) {
    advise(subject, cause, how == Pinning::by_loader ? kPinInLoader : upload ? kPinUploads : kPinDownloads, finding);
    return;
  }
  finding.fix = fmt::format(
      "This memory is copied so seldom that pinning it would cost more than it saves. Synchronize the GPU, then share "
      "the copies among {:.0f} threads, each with a small pinned buffer of its own. Each thread {}.{}",
      staging_threads(subject),
      !upload ? "copies into its buffer, waits for that, and moves the data on from there"
      : comes_from_a_file(subject, cause)
          ? "reads its part of the file into its buffer, sends that, and waits for the copy"
          : "fills its buffer, sends that, and waits for the copy",
      further_advice(subject, framework_of(subject, cause), upload ? kStageUploads : kStageDownloads));
  finding.trap =
      "On one thread, staging wins nothing: the driver already does just that. A new thread starts on GPU 0, so select "
      "the right one in each.";
}

}  // namespace

bool comes_from_a_file(const Subject& subject, const Cause& cause) {
  const std::string& path = subject.trace.name(cause.sums.paging.file);
  return !path.empty() && !path.starts_with("/dev/shm/torch_") && !path.starts_with("/memfd:");
}

bool feeds_a_training_loop(const Subject& subject, const Cause& cause) {
  if (framework_of(subject, cause) != Framework::pytorch || cause.lead->direction != Direction::htod) return false;
  if (cause.sums.count < kLoop || comes_from_a_file(subject, cause)) return false;
  // Loading a model can also run a kernel a tensor, to convert it, but on the line that copies.
  return std::ranges::any_of(subject.timeline.groups, [&](const Group& group) {
    return group.has_op && group.kind == OpKind::kernel && group.location != cause.lead->location &&
           group.sums.count >= kLoop && share(overlap(group.sums.span, cause.sums.span), length(cause.sums.span)) > 0.5;
  });
}

Pinning pinning_for_resident_data(const Subject& subject, const Cause& cause) {
  const Rate pinning = pinning_rate(subject.trace, subject.timeline, cause.lead->device);
  const Rate pinned = pinned_rate(subject.trace, subject.timeline, cause.lead->device, cause.lead->direction);
  const Ns in_place = time_at_rate(footprint_of(subject.timeline, cause).bytes(), pinning.expected) +
                      time_at_rate(cause.sums.bytes, pinned.expected);
  const bool pays = share(in_place, cause.sums.own) < 0.8;
  const bool from_workers = cause.sums.paging.file != 0;
  if ((!pays || from_workers) && feeds_a_training_loop(subject, cause)) return Pinning::by_loader;
  return pays || cause.sums.count < kLoop ? Pinning::in_place : Pinning::staged;
}

void propose_pinning(const Subject& subject, const Cause& cause, Pinning how, Proposal& proposal) {
  const Rate pinned = pinned_rate(subject.trace, subject.timeline, cause.lead->device, cause.lead->direction);
  const Rate pinning = pinning_rate(subject.trace, subject.timeline, cause.lead->device);
  const Footprint footprint = footprint_of(subject.timeline, cause);
  const bool guessed = how == Pinning::in_place && footprint.guessed() && cause.sums.count > 1;
  const std::uint64_t locked = locked_bytes(subject, cause, how, footprint);
  for (const Outlook outlook : kOutlooks) {
    Change& change = proposal.change[outlook];
    (how == Pinning::staged ? copy_through_staging : copy_from_pinned)(subject, cause, pinned[outlook], outlook,
                                                                       change);
    change.cost = time_at_rate(guessed && outlook == Outlook::low ? cause.sums.bytes : locked, pinning[outlook]);
  }

  Finding& finding = proposal.finding;
  advise_pinning(subject, cause, how, finding);
  finding.price =
      fmt::format("{} of host memory stays locked. Pinning it takes about {}, once; the saving is net of that.",
                  format_bytes(locked), format_duration(proposal.change.expected.cost));
  finding.basis = describe_pinned_rate(pinned);
  if (guessed) finding.basis += " The capture has no addresses, so copies of one size are taken to reuse one buffer.";
  finding.details["pinned_bytes"] = static_cast<std::int64_t>(locked);
}

}  // namespace memtoll
