#include "analyzer/pipeline/coverage/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/timeline/group.hpp"
#include "analyzer/pipeline/coverage/caveats.hpp"
#include "analyzer/pipeline/coverage/empty_sources.hpp"
#include "analyzer/pipeline/coverage/failures.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/api.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"

namespace memtoll {
namespace {

using coverage::EmptySources;
using Entries = std::vector<NotSeen>;

std::size_t index_of(Source source) { return static_cast<std::size_t>(source); }

bool recorded_nothing(const Trace& trace) {
  return std::ranges::none_of(all_sources(),
                              [&](Source source) { return source != Source::nvtx && trace.source(source).recorded(); });
}

NotSeen whole_process(const Trace& trace, const SourceStatus& status) {
  constexpr std::size_t kLongestCommand = 120;
  NotSeen entry = coverage::describe_reason(status, trace.facts);
  entry.what = kEverything;
  entry.sources = all_sources();
  const std::string command = trace.facts.text(fact::command), pid = trace.facts.text(fact::pid);
  if (!command.empty() && !pid.empty()) {
    entry.reason += fmt::format(" The process was {}, `{}{}`.", pid, command.substr(0, kLongestCommand),
                                command.size() > kLongestCommand ? "..." : "");
  }
  return entry;
}

NotSeen pauses(const Trace& trace, Ns paused) {
  Ns recorded = 0;
  for (const Interval& window : trace.windows) accumulate(recorded, length(window));
  return {.what = "the time while recording was paused",
          .sources = all_sources(),
          .code = "partly_paused",
          .reason = fmt::format("It was paused for {}. The figures cover {}, in {}.", format_duration(paused),
                                format_duration(recorded), counted(trace.windows.size(), "window")),
          .next_step = "To see another part of the run, record that part."};
}

NotSeen unclean_end(const Trace& trace, std::optional<std::int64_t> cuda_error, bool exited) {
  NotSeen entry{.what = "the end of the run",
                .sources = {Source::copies, Source::kernels, Source::api_calls},
                .code = "unclean_end",
                .reason = "The process did not end cleanly: "};
  if (cuda_error) {
    entry.reason += fmt::format(
        "CUDA failed with error {}, after which all work in that context fails. What was on the GPU then may be "
        "missing{}.",
        *cuda_error, exited ? "" : ", and so may the process's last second");
    entry.next_step = "What came before is sound. Mend the error, and record again.";
  } else if (exited) {
    entry.reason = "The run was interrupted, by Ctrl-C or another request to end.";
    entry.next_step = "What came before is sound. To see the end too, let the run finish.";
  } else {
    entry.reason +=
        "it was killed, crashed, or left by _exit or exec, as Python's workers do. Its last second may be missing, or "
        "more if the disk had stalled, and "
        "so may GPU work that CUPTI held behind a running kernel.";
    entry.next_step = "To see the end too, let the process exit normally.";
  }
  // `memtoll run` merges the log into the capture when it stores how the command ended.
  const bool merged = trace.facts.number(fact::command_status) || trace.facts.number(fact::command_signal);
  if (!exited && trace.lacks_log && !merged) {
    entry.reason += " No -wal file lies beside the capture. Such a process leaves its newest records there, often all.";
    entry.next_step.insert(0, "If the capture was copied or moved, bring its -wal file too. ");
  }
  return entry;
}

void add_still_running(Entries& entries, const Trace& trace) {
  constexpr Ns kNotableSilence = 3 * kSecond;  // The agent commits several times a second, even while it is paused.
  const std::vector sources{Source::copies, Source::kernels, Source::api_calls};
  entries.push_back({.what = "the rest of the run",
                     .sources = sources,
                     .code = "still_recording",
                     .reason = "The process is still running. This is what it has written so far.",
                     .next_step = "Run `memtoll report` again when it has ended."});
  const bool explained = trace.losses.contains(loss::write_failed) || trace.losses.contains(loss::kept_open);
  if (trace.unwritten_for < kNotableSilence || explained) return;
  entries.push_back(
      {.what = "the last seconds",
       .sources = sources,
       .code = "writer_silent",
       .reason = fmt::format("The agent has written nothing for {} s or more.", kNotableSilence / kSecond),
       .next_step = "See whether the process is suspended, its disk hangs, or a program has locked the capture."});
}

void add_losses(Entries& entries, const Trace& trace) {
  for (const auto& [name, loss] : trace.losses) entries.push_back(coverage::describe_loss(name, loss));
}

void add_early_end(Entries& entries, const Trace& trace) {
  const std::optional<std::int64_t> error = trace.facts.number(fact::cuda_error);
  const bool exited = trace.ended_cleanly();
  if (trace.live) {
    add_still_running(entries, trace);
  } else if (error || !exited || coverage::was_interrupted(trace.facts)) {
    entries.push_back(unclean_end(trace, error, exited));
  }
}

// The entries for caveats, losses, pauses and an early end. Each names the sources that it may have affected.
Entries recording_gaps(const Trace& trace) {
  Entries entries = coverage::caveats(trace);
  add_losses(entries, trace);
  if (const Ns paused = trace.facts.number(fact::paused_ns).value_or(0); paused > 0) {
    entries.push_back(pauses(trace, paused));
  }
  add_early_end(entries, trace);
  return entries;
}

// Explains a capture with no records. If it says "paused", a request to start may still have failed, be yet to come, or
// have been lost with the end of the run. So losses and an early end are listed too.
Entries why_nothing(const Trace& trace) {
  const SourceStatus& status = trace.source(Source::copies);
  if (status.reason != reason::paused) return {whole_process(trace, status)};
  Entries entries{whole_process(trace, trace.losses.empty() ? status : SourceStatus{status.reason})};
  add_losses(entries, trace);
  if (!trace.losses.empty()) entries.front().next_step = entries.back().next_step;
  add_early_end(entries, trace);
  if (entries.size() > 1) {
    std::string& reason = entries.front().reason;
    reason = "As far as the capture tells, " + (static_cast<char>(std::tolower(reason.front())) + reason.substr(1));
  }
  return entries;
}

// Another tool can record the calls and lose all the GPU's records. The agent counts such a loss itself.
void add_copies_without_records(Entries& entries, const Trace& trace, const Totals& totals) {
  if (trace.format == Format::memtoll || trace.filtered || totals.all.copies > 0) return;
  if (!trace.source(Source::copies).recorded()) return;
  std::uint64_t calls = 0;
  trace.calls.for_each([&](const Call& call) {
    calls += call.result == 0 && api_traits(trace.name(call.api)).role == ApiRole::copy ? 1 : 0;
  });
  if (calls == 0) return;
  entries.push_back({.what = "the copies of " + counted(calls, "call"),
                     .sources = {Source::copies},
                     .code = "calls_without_copies",
                     .reason = "The file has the calls, but no record of any copy on the GPU.",
                     .next_step = "Record again with the GPU's activity turned on, or with `memtoll run`."});
}

bool ran_nccl(const Trace& trace) {
  for (ShapeId id = 1; id < trace.shape_count(); ++id) {
    if (is_collective(trace.name(trace.shape(id).name))) return true;
  }
  return false;
}

// Data that kernels move themselves, and that no recorder sees as a copy.
void add_kernel_traffic(Entries& entries, const Trace& trace, const EmptySources& empty) {
  if (ran_nccl(trace)) {
    entries.push_back({.what = "NCCL's own traffic",
                       .code = "nccl_traffic",
                       .reason = "NCCL moves data inside its kernels and over the network, so it is in no copy total.",
                       .next_step = "Run with NCCL_DEBUG=INFO to see which links it uses."});
  }
  constexpr std::uint64_t kWorthMentioning = 1 << 20;  // Libraries map a few pages for flags.
  NotSeen mapped = empty.mapped_memory();
  if (empty.mapped_bytes() < kWorthMentioning || std::ranges::count(entries, mapped.code, &NotSeen::code) > 0) return;
  mapped.what = "traffic through mapped host memory";
  mapped.state = Visibility::could_not_see;
  entries.push_back(std::move(mapped));
}

// Detects that CUPTI refused torch.profiler because the agent held it. CUPTI does not report that. But torch.profiler
// waits for the GPU when it stops, and that call has a stack only if the agent held CUPTI's subscription.
void add_refused_profiler(Entries& entries, const Trace& trace) {
  const auto stops_profiler = [](const Frame& frame) {
    return frame.function.ends_with("stop_trace") && frame.file.ends_with("torch/profiler/profiler.py");
  };
  if (trace.format != Format::memtoll || trace.losses.contains(loss::cupti_taken_over)) return;
  for (StackId id = 1; id < trace.stack_count(); ++id) {
    if (std::ranges::none_of(trace.stack(id), stops_profiler)) continue;
    return entries.push_back(
        {.what = "the GPU work in torch.profiler's own trace",
         .code = "other_profiler_refused",
         .reason = "It ran while memtoll held CUPTI, which serves one at a time. memtoll lost nothing by it.",
         .next_step = "To give it the GPU's records, pause memtoll first, with `memtoll stop` or memtoll_stop()."});
  }
}

void add_cupti_leak(Entries& entries, const Trace& trace) {
  constexpr std::int64_t kWorthMentioning = 16 << 20;
  const std::int64_t leaked = trace.facts.number(fact::cupti_leaked_bytes).value_or(0);
  if (leaked < kWorthMentioning) return;
  entries.push_back(
      {.what = "the program's own use of host memory",
       .code = "cupti_leak",
       .reason =
           fmt::format("CUPTI added at least {} to it. Releases 13.0 to 13.2 leak in each launch of a thread that "
                       "has made a CUDA graph, until the process ends. No record was lost.",
                       format_bytes(leaked)),
       .next_step = "For a long run, put off the first start until the graphs are made: use --paused or --delay."});
}

SourceStatus with_all_details(const Trace& trace, const std::string& reason) {
  SourceStatus all{reason};
  for (const Source source : all_sources()) {
    const SourceStatus& status = trace.source(source);
    if (status.reason != reason || all.detail.find(status.detail) != std::string::npos) continue;
    if (!all.detail.empty()) all.detail += coverage::ends_sentence(all.detail) ? " " : "; ";
    all.detail += status.detail;
  }
  return all;
}

// Sources with one reason share one entry.
void add_for_source(Entries& entries, NotSeen entry, Source source) {
  auto same = std::ranges::find(entries, entry.code, &NotSeen::code);
  if (same == entries.end()) same = entries.insert(same, std::move(entry));
  same->sources.push_back(source);
  same->what = coverage::name_sources(same->sources);
}

Entries assess(const Trace& trace, const Totals& totals, const std::optional<NotSeen>& failure, const Entries& own,
               std::array<Visibility, kCountOf<Source>>& visibilities) {
  const bool any_record = !recorded_nothing(trace);
  Entries missing = any_record ? recording_gaps(trace) : why_nothing(trace);
  if (failure) missing.insert(missing.begin(), *failure);
  if (!any_record) {
    visibilities.fill(Visibility::could_not_see);
    return missing;
  }
  add_copies_without_records(missing, trace, totals);
  const EmptySources empty(trace, totals);
  Entries entries;
  for (const Source source : all_sources()) {
    Visibility& visibility = visibilities[index_of(source)];
    const auto touches_it = [&](const NotSeen& gap) { return gap.touches(source); };
    if (!trace.source(source).recorded()) {
      NotSeen entry = coverage::describe_reason(with_all_details(trace, trace.source(source).reason), trace.facts);
      if (coverage::is_unified(source)) entry.reason += empty.without_counters();
      add_for_source(entries, std::move(entry), source);
      visibility = Visibility::could_not_see;
    } else if (!empty.is_empty(source)) {
      visibility = Visibility::seen;
    } else if (std::ranges::any_of(missing, touches_it) || std::ranges::any_of(own, touches_it)) {
      visibility = Visibility::could_not_see;  // It may all have been in what was lost.
    } else {
      const NotSeen entry = empty.explain(source);
      add_for_source(entries, entry, source);
      visibility = entry.state;
    }
  }
  add_kernel_traffic(entries, trace, empty);
  add_refused_profiler(entries, trace);
  add_cupti_leak(entries, trace);
  missing.insert(missing.end(), entries.begin(), entries.end());
  return missing;
}

}  // namespace

std::vector<Source> all_sources() {
  std::vector<Source> sources(kCountOf<Source>);
  for (std::size_t index = 0; index < sources.size(); ++index) sources[index] = static_cast<Source>(index);
  return sources;
}

bool shows_no_gpu_work(const Report& report) {
  const Totals& totals = report.totals;
  const auto visibility = [&](Source source) { return report.sources[index_of(source)]; };
  const bool any_unified = std::ranges::any_of(all_sources(), [&](Source source) {
    return coverage::is_unified(source) && visibility(source) == Visibility::seen;
  });
  // A graph that was recorded whole is in no total, but counts as a kernel that was seen.
  const bool no_kernels = visibility(Source::kernels) == Visibility::nothing_happened || totals.calls == 0;
  return totals.all.copies + totals.kernels + totals.memsets == 0 && !any_unified && no_kernels;
}

int severity(const NotSeen& entry) {
  if (entry.state == Visibility::nothing_happened) return entry.touches(Source::copies) ? 2 : 0;
  if (entry.what.starts_with(kEverything)) return 4;
  return entry.touches(Source::copies) || entry.touches(Source::api_calls) ? 3 : 1;
}

Coverage assess_coverage(const Trace& trace, const Totals& totals, const std::vector<FailedCalls>& failed_calls,
                         std::vector<NotSeen> own) {
  Coverage all{.not_seen = std::move(own)};
  for (NotSeen& entry :
       assess(trace, totals, coverage::failure_of(trace, totals, failed_calls), all.not_seen, all.sources))
    all.not_seen.push_back(std::move(entry));
  std::ranges::stable_sort(all.not_seen, std::greater(), severity);
  return all;
}

NotSeen unreadable_captures(const std::vector<std::string>& sentences) {
  constexpr std::size_t kNamed = 5;
  std::string reason;
  for (std::size_t at = 0; at < std::min(sentences.size(), kNamed); ++at) reason += (at > 0 ? " " : "") + sentences[at];
  if (sentences.size() > kNamed) reason += fmt::format(" There are {} more.", format_count(sentences.size() - kNamed));
  return {.what = fmt::format("{} in {}", kEverything, counted(sentences.size(), "file")),
          .sources = all_sources(),
          .code = std::string(gap_code::unreadable_capture),
          .reason = std::move(reason),
          .next_step = "If such a file is no part of the run, move it away, or name the other files one by one."};
}

}  // namespace memtoll
