#include "reports/common/pinning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/loader.hpp"
#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

constexpr double kBlockingCall = 8 * kMicrosecond;
constexpr double kTransferStart = 1.5 * kMicrosecond;

constexpr std::int64_t kStagingThreads = 4;
constexpr std::uint64_t kBuffersInTurn = 2;
constexpr std::uint64_t kStagingPiece = 16 << 20;  // Larger copies are staged in pieces.
// Staging threads share the memory's bandwidth and wait for their own copies, so N threads are less than N times as
// fast.
constexpr Estimate<double> kStagingEfficiency{0.5, 0.75, 1.0};

constexpr Advice kPinOneBuffer{
    .fix =
        "The program is done with each piece before it copies the next, for it reuses the memory. Pass all pieces "
        "through one pinned buffer of the largest size.",
    .trap =
        "Each copy overwrites the one before. After an async copy, wait for its stream before you touch the buffer.",
    .edits_the_call = true};
constexpr Advice kSaveThroughBuffer{.fix = "Pass the tensors of the checkpoint through one pinned buffer.",
                                    .edits_the_call = true};
constexpr Advice kPinInLoader{.example = "pin_in_loader",
                              .fix = "Let the data loader pin each batch, on a thread of its own."};
constexpr Advice kPinForLibrary{.example = "pin_once",
                                .fix = "Keep the data in one pinned buffer, and fill that in place.",
                                .trap = "Wait for the copy to end before you refill the buffer."};
constexpr Advice kReadIntoBuffers{
    .fix =
        "Do not copy straight from the mapped file. Read it in pieces into two pinned buffers in turn, and send each "
        "while you fill the other.",
    .trap =
        "Do not pin the whole file, for that takes the GPU's own memory. Wait for a copy before you refill its "
        "buffer."};
constexpr Advice kStageUploads{.example = "stage_uploads"};
constexpr Advice kStageDownloads{.example = "stage_downloads"};

Footprint footprint_of(const Timeline& timeline, const SiteCalls& site_calls) {
  Footprint footprint;
  for (const GroupId id : site_calls.groups) footprint.add(timeline.groups[id].footprint);
  return footprint;
}

double staging_threads(const RuleInput& input) {
  return std::clamp<std::int64_t>(input.trace.facts.number(fact::cpus).value_or(kStagingThreads), 1, kStagingThreads);
}

const std::optional<LibraryLine>& library_of(const RuleInput& input, const SiteCalls& site_calls) {
  return input.timeline.location(*site_calls.lead).site.library;
}

// Whether the fixed call returns without waiting. Only an upload can, and only where the advice makes it async.
bool becomes_async(const RuleInput& input, const SiteCalls& site_calls, Bound bound) {
  if (!site_calls.in_loop || !site_calls.lead->traits.async) return false;
  if (site_calls.wait_sums.count < std::min(kLoop, site_calls.sums.count)) return bound != Bound::low;
  return site_calls.lead->direction == Direction::htod && framework_of(input, site_calls) == Framework::pytorch &&
         bound != Bound::low && !library_of(input, site_calls);
}

void copy_from_pinned(const RuleInput& input, const SiteCalls& site_calls, double rate, Bound bound,
                      TimelineEdits& edits) {
  Edit copy{.call = Cost::at_rate(rate, kBlockingCall), .op = Cost::at_rate(rate, kTransferStart), .pinned = true};
  const bool async = becomes_async(input, site_calls, bound);
  if (async || (site_calls.lead->traits.async && site_calls.wait_sums.count * 2 > site_calls.sums.count)) {
    copy.call = {.scale = 0, .fixed = kAsyncCall};
    copy.waiting = Waiting::skip;
  }
  edit(edits, site_calls.groups, copy);
  if (async) edit(edits, site_calls.waits, {.waiting = Waiting::skip, .removed = true});
}

void copy_through_staging(const RuleInput& input, const SiteCalls& site_calls, double rate, Bound bound,
                          TimelineEdits& edits) {
  const double speed_up = std::max(1.0, staging_threads(input) * kStagingEfficiency[bound]);
  const double link_bound = share(time_at_rate(site_calls.sums.bytes, rate), site_calls.sums.own);
  const double scale = std::clamp(link_bound, 1 / speed_up, 1.0);
  edit(edits, site_calls.groups, {.call = {.scale = scale}, .op = {.scale = scale}});
}

std::uint64_t locked_bytes(const RuleInput& input, const SiteCalls& site_calls, Pinning how,
                           const Footprint& footprint) {
  if (how == Pinning::in_place) return footprint.bytes();
  if (how == Pinning::read_into_buffers) return std::min(site_calls.sums.largest, kStagingPiece) * kBuffersInTurn;
  if (how == Pinning::staged)
    return std::min(site_calls.sums.largest, kStagingPiece) * static_cast<std::uint64_t>(staging_threads(input));
  return how == Pinning::by_loader ? batches_in_flight(input, site_calls).bytes : site_calls.sums.largest;
}

std::string what_stays_locked(const RuleInput& input, const SiteCalls& site_calls, Pinning how) {
  if (how != Pinning::by_loader) return "";
  const BatchesInFlight loader = batches_in_flight(input, site_calls);
  return fmt::format(": {} {} {} in flight, each rounded up to a power of two", counted(loader.workers, "worker"),
                     !loader.workers_seen  ? "would have"
                     : loader.workers == 1 ? "has"
                                           : "have",
                     counted(loader.batches, "batch", "batches"));
}

void drop_sentence_with(std::string_view word, std::string& text) {
  const std::size_t at = text.find(word);
  const std::size_t start = at == std::string::npos ? at : text.rfind(". ", at);
  if (start != std::string::npos) text.erase(start, std::min(text.find(". ", at), text.size() - 1) - start);
}

// The user cannot change how a library sends its data, only the memory that it is handed.
void advise_pinned_uploads(const RuleInput& input, const SiteCalls& site_calls, Pinning how, Finding& finding) {
  const Framework framework = framework_of(input, site_calls);
  const std::optional<LibraryLine>& library = library_of(input, site_calls);
  const bool by_library = library && framework != Framework::julia;  // Julia's advice leaves the call as it is.
  const bool by_loader = how == Pinning::by_loader;
  advise(input, site_calls, by_loader ? kPinInLoader : by_library ? kPinForLibrary : kPinUploads, finding);
  if (!finding.library_switch.empty()) return;
  if (by_library && !by_loader) {
    finding.fix =
        fmt::format("{} makes this call itself, so pin what you hand to it. {}", library->package, finding.fix);
    if (framework == Framework::pytorch)
      finding.fix += " Or, if a loader makes the batches:" + further_advice(input, framework, kPinInLoader);
  }
  if (by_library) drop_sentence_with("non_blocking", finding.fix);
  if (by_loader && batches_in_flight(input, site_calls).workers_seen) drop_sentence_with("num_workers", finding.fix);
}

void advise_pinning(const RuleInput& input, const SiteCalls& site_calls, Pinning how, Finding& finding) {
  const bool upload = site_calls.lead->direction == Direction::htod;
  if (how == Pinning::read_into_buffers) return advise(input, site_calls, kReadIntoBuffers, finding);
  if (purpose_of(input, *site_calls.lead) == sites::CallPurpose::checkpoint)
    return advise(input, site_calls, kSaveThroughBuffer, finding);
  if (how != Pinning::staged && !site_calls.repeats) return advise(input, site_calls, kPinOneBuffer, finding);
  if (how != Pinning::staged) {
    if (upload) return advise_pinned_uploads(input, site_calls, how, finding);
    return advise(input, site_calls, kPinDownloads, finding);
  }
  const bool sends_a_model = upload && purpose_of(input, *site_calls.lead) == sites::CallPurpose::weights;
  // A library's switch is less work than threads, and a library's own loop over its tensors is not the user's to share.
  advise(input, site_calls, {.edits_the_call = !sends_a_model}, finding);
  if (!finding.fix.empty()) return;
  finding.fix = fmt::format(
      "{} copied so seldom that pinning would cost more than it saves. Synchronize the GPU, then share "
      "the copies among {:.0f} threads, each with a small pinned buffer of its own. Each thread {}.{}",
      sends_a_model ? "These are a model's weights. They are" : "This memory is", staging_threads(input),
      !upload ? "copies into its buffer, waits for that, and moves the data on from there"
      : comes_from_a_file(input, site_calls)
          ? "reads its part of the file into its buffer, sends that, and waits for the copy"
          : "fills its buffer, sends that, and waits for the copy",
      further_advice(input, framework_of(input, site_calls), upload ? kStageUploads : kStageDownloads));
  finding.trap =
      "On one thread, staging wins nothing: the driver already does just that. A new thread starts on GPU 0, so select "
      "the right one in each.";
}

// What pinning wins was measured over PCIe only. On another link it takes a measured rate, and a fix that does not rest
// on how the driver stages pageable memory, to promise anything.
void doubt_on_other_links(const RuleInput& input, const SiteCalls& site_calls, Pinning how, const Rate& pinned,
                          Proposal& proposal) {
  const LinkKind link = link_of(input, site_calls);
  if (link == LinkKind::pcie) return;
  Finding& finding = proposal.finding;
  if (link == LinkKind::integrated && !finding.price.empty())
    finding.price += " The GPU cannot use that memory for anything else.";
  if (pinned.measured && how != Pinning::staged && how != Pinning::read_into_buffers) return;
  finding.suspected = true;
  proposal.edits.low = {};
  finding.basis += pinned.measured ? " This fix has not been measured on such a GPU, so no saving is promised."
                                   : " Nothing has measured this machine, so no saving is promised. Run `memtoll "
                                     "doctor` on it, and record again.";
}

}  // namespace

bool comes_from_a_file(const RuleInput& input, const SiteCalls& site_calls) {
  const std::string& path = input.trace.name(site_calls.sums.paging.file);
  return !path.empty() && !path.starts_with("/dev/shm/torch_") && !path.starts_with("/memfd:");
}

bool feeds_a_training_loop(const RuleInput& input, const SiteCalls& site_calls) {
  if (framework_of(input, site_calls) != Framework::pytorch || site_calls.lead->direction != Direction::htod)
    return false;
  if (!site_calls.in_loop || comes_from_a_file(input, site_calls)) return false;
  // Loading a model can also run one kernel per tensor, to convert it. But that kernel comes from the line that copies.
  return std::ranges::any_of(input.timeline.groups, [&](const Group& group) {
    return group.has_op && group.kind == OpKind::kernel && group.location != site_calls.lead->location &&
           group.repeats && group.loop == site_calls.lead->loop;
  });
}

Pinning pinning_for_resident_data(const RuleInput& input, const SiteCalls& site_calls) {
  const Rate pinning = pinning_rate(input.trace, input.timeline, site_calls.lead->device);
  const Rate pinned = pinned_rate(input.trace, input.timeline, site_calls.lead->device, site_calls.lead->direction);
  const Ns in_place = time_at_rate(footprint_of(input.timeline, site_calls).bytes(), pinning.expected) +
                      time_at_rate(site_calls.sums.bytes, pinned.expected);
  const bool pays = share(in_place, site_calls.sums.own) < 0.8;
  const bool from_workers = site_calls.sums.paging.file != 0;
  if ((!pays || from_workers) && feeds_a_training_loop(input, site_calls)) return Pinning::by_loader;
  return pays || site_calls.sums.count < kLoop ? Pinning::in_place : Pinning::staged;
}

void propose_pinning(const RuleInput& input, const SiteCalls& site_calls, Pinning how, Proposal& proposal) {
  const Rate pinned = pinned_rate(input.trace, input.timeline, site_calls.lead->device, site_calls.lead->direction);
  const Rate pinning = pinning_rate(input.trace, input.timeline, site_calls.lead->device);
  const Footprint footprint = footprint_of(input.timeline, site_calls);
  const bool reuses_memory = 2 * footprint.bytes() <= site_calls.sums.bytes;
  const bool from_file = site_calls.lead->direction == Direction::htod && comes_from_a_file(input, site_calls);
  if (from_file && link_of(input, site_calls) == LinkKind::integrated) how = Pinning::read_into_buffers;
  const bool in_pieces = how == Pinning::staged || how == Pinning::read_into_buffers;
  // Data that is copied once, and may be kept, cannot share a buffer. Pinning all of it costs as much as it saves.
  if (!site_calls.repeats && !in_pieces && (!reuses_memory || footprint.guessed())) {
    if (site_calls.lead->direction != Direction::htod || site_calls.sums.count < kLoop) return;
    how = Pinning::staged;
  }
  if (!site_calls.repeats && how == Pinning::in_place) how = Pinning::one_buffer;
  proposal.cost_grows = how == Pinning::in_place && !reuses_memory;
  const bool guessed = how == Pinning::in_place && footprint.guessed() && site_calls.sums.count > 1;
  const std::uint64_t locked = locked_bytes(input, site_calls, how, footprint);
  for (const Bound bound : kBounds) {
    TimelineEdits& edits = proposal.edits[bound];
    (how == Pinning::staged ? copy_through_staging : copy_from_pinned)(input, site_calls, pinned[bound], bound, edits);
    edits.cost = time_at_rate(guessed && bound == Bound::low ? site_calls.sums.bytes : locked, pinning[bound]);
  }

  Finding& finding = proposal.finding;
  finding.price = fmt::format(
      "{} of host memory stays locked{}. Pinning it takes about {}, once; the saving {}is net of that.",
      format_bytes(locked), what_stays_locked(input, site_calls, how), format_duration(proposal.edits.expected.cost),
      finding.phase == Phase::loop && !proposal.cost_grows ? "in this run " : "");
  advise_pinning(input, site_calls, how, finding);
  finding.basis = describe_pinned_rate(pinned);
  if (guessed) finding.basis += " The capture has no addresses, so copies of one size are taken to reuse one buffer.";
  finding.details["pinned_bytes"] = static_cast<std::int64_t>(locked);
  doubt_on_other_links(input, site_calls, how, pinned, proposal);
}

}  // namespace memtoll
