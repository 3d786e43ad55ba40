#include "analyzer/output/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace memtoll::trial {
namespace {

std::string listed(const std::vector<std::string>& items) {
  constexpr std::size_t kMostItems = 4;
  std::string text;
  for (std::size_t at = 0; at < std::min(items.size(), kMostItems); ++at) text += (at == 0 ? "" : ", ") + items[at];
  return items.size() > kMostItems ? fmt::format("{} and {} more", text, items.size() - kMostItems) : text;
}

std::string size_in_percent(double change) {
  return fmt::format("{:.{}f}%", 100 * std::abs(change), std::abs(change) < 0.0995 ? 1 : 0);
}

std::string less_or_more(double change) { return size_in_percent(change) + (change < 0 ? " less" : " more"); }

// "3.10 s to 1.62 s: 48% less (44% less to 52% less)"
std::string change_in_words(const diff::Change& change) {
  const bool falls = change.high < 0;
  return fmt::format("{} to {}: {} ({} to {})", format_duration(to_ns(change.before)),
                     format_duration(to_ns(change.after)), less_or_more(change.expected),
                     less_or_more(falls ? change.high : change.low), less_or_more(falls ? change.low : change.high));
}

std::string verdict_in_words(const Candidate& candidate) {
  if (!candidate.whole) return "could not tell: too few runs";
  const diff::Change& change = candidate.judged();
  const std::string amount = format_duration(to_ns(std::abs(change.after - change.before)));
  const std::string_view span = candidate.judged_by == Span::whole ? "" : " once the GPU is open";
  switch (candidate.verdict) {
    case Verdict::gain:
      return fmt::format("a gain of {}{}", amount, span);
    case Verdict::loss:
      return fmt::format("a loss of {}{}", amount, span);
    case Verdict::no_gain:
      return fmt::format("no gain{}{}", span, change.low < 0 ? ", or at most " + size_in_percent(change.low) : "");
    default:
      return candidate.start_up_offsets ? "could not tell: the start-up changes the other way"
                                        : "could not tell: the runs vary too much";
  }
}

std::string memory_in_words(const Runs& without, const Runs& with) {
  const bool grows = with.peak_memory >= without.peak_memory;
  const std::uint64_t by = grows ? with.peak_memory - without.peak_memory : without.peak_memory - with.peak_memory;
  return fmt::format("{} to {}: {}", format_bytes(without.peak_memory), format_bytes(with.peak_memory),
                     by * 100 < without.peak_memory ? "the same" : format_bytes(by) + (grows ? " more" : " less"));
}

bool any_is(const Trial& trial, Verdict verdict) {
  return std::ranges::count(trial.candidates, verdict, &Candidate::verdict) > 0;
}

std::string headline(const Trial& trial) {
  if (trial.ending == Ending::not_recorded) return "Could not pick a setting, because no CUDA work was recorded.";
  if (trial.candidates.empty()) {
    if (!trial.skipped.empty()) return "None of the settings that fit can be tried here.";
    if (!trial.other_findings.empty()) return "No setting fits the findings, so none was tried.";
    return trial.not_seen.empty() ? "The recording has no finding, so no setting was tried."
                                  : "What could be recorded has no finding, so no setting was tried.";
  }
  if (trial.best) {
    const Candidate& best = trial.candidates[*trial.best];
    if (best.judged_by == Span::whole)
      return fmt::format("{} makes the command faster: {}.", best.name, verdict_in_words(best));
    return fmt::format("{} gives {}. The whole command shows no clear gain.", best.name, verdict_in_words(best));
  }
  if (any_is(trial, Verdict::could_not_tell)) return "Could not tell whether a setting makes the command faster.";
  if (trial.candidates.size() > 1) return "No setting makes the command faster.";
  if (!any_is(trial, Verdict::loss)) return "The setting does not make the command faster.";
  return trial.candidates.front().judged_by == Span::whole ? "The setting makes the command slower."
                                                           : "The setting makes it slower once the GPU is open.";
}

void add_figures(TextLayout& layout, const Trial& trial, const Candidate& candidate) {
  if (!candidate.effect.empty()) {
    layout.paragraph("   What           ",
                     fmt::format("It {}. Picked for {}.", candidate.effect, listed(candidate.evidence)));
  }
  if (trial.rounds == 0) return;
  layout.paragraph("   Whole command  ", candidate.whole ? change_in_words(*candidate.whole)
                                                         : fmt::format("{} to {}, in one run each",
                                                                       format_duration(trial.baseline.all[0].whole),
                                                                       format_duration(candidate.runs.all[0].whole)));
  if (candidate.from_gpu_open) layout.paragraph("   From GPU open  ", change_in_words(*candidate.from_gpu_open));
  layout.paragraph("   Peak memory    ", memory_in_words(trial.baseline, candidate.runs));
  if (trial.baseline.page_faults > 0) {
    layout.paragraph("   Page faults    ", fmt::format("{} to {}", format_count(trial.baseline.page_faults),
                                                       format_count(candidate.runs.page_faults)));
  }
  if (candidate.verdict == Verdict::gain) layout.paragraph("   Trap           ", candidate.trap);
}

void add_list(TextLayout& layout, std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  layout.blank_line();
  layout.heading("", title);
  for (const std::string& item : items) layout.paragraph("- ", item);
}

std::vector<std::string> notes_on(const Trial& trial) {
  std::vector<std::string> notes = trial.notes;
  if (!trial.other_findings.empty()) {
    notes.push_back(
        fmt::format("No setting is known for {}. `memtoll run` says what to edit.", listed(trial.other_findings)));
  }
  if (trial.candidates.empty()) {
    notes.emplace_back("--env NAME=VALUE tries a setting of your own, and needs no recording.");
    return notes;
  }
  const Candidate& first = trial.candidates.front();
  if (!first.whole) return notes;
  notes.push_back(fmt::format(
      "Each figure goes from {} without a setting to {} with it. The intervals hold all together with 95% "
      "confidence.{}",
      counted(trial.rounds, "run"), trial.rounds,
      any_is(trial, Verdict::could_not_tell) ? fmt::format(" --runs {} would about halve them.", 4 * trial.rounds)
                                             : ""));
  if (first.from_gpu_open)
    notes.emplace_back("\"From GPU open\" leaves out what comes before the command opens the GPU, such as imports.");
  notes.emplace_back("Peak memory is the host's, over all the command's processes. GPU memory is not measured.");
  return notes;
}

}  // namespace

std::string render_text(const Trial& trial, const TextStyle& style) {
  TextLayout layout(style);
  std::string text;
  if (trial.ending == Ending::interrupted || trial.ending == Ending::run_failed) {
    const std::string_view why = trial.ending == Ending::interrupted ? "Interrupted" : "Stopped by a failed run";
    if (trial.rounds == 0) return fmt::format("{} before a round was complete, so there is no result.\n", why);
    layout.paragraph("", fmt::format("{} after {} of {} rounds.", why, trial.rounds, trial.planned_rounds));
  }
  layout.heading("", headline(trial));
  for (std::size_t index = 0; index < trial.candidates.size(); ++index) {
    const Candidate& candidate = trial.candidates[index];
    layout.blank_line();
    layout.heading(fmt::format("{}. ", index + 1), candidate.name + "   " + verdict_in_words(candidate));
    add_figures(layout, trial, candidate);
    // The line must be pasted whole, so it is not wrapped.
    if (candidate.verdict == Verdict::gain)
      text += std::exchange(layout, TextLayout(style)).take() + "   To use it:\n     " + candidate.line + '\n';
  }
  std::vector<std::string> skipped;
  for (const Skipped& one : trial.skipped) skipped.push_back(one.name + ". " + one.reason);
  add_list(layout, "Not tried", skipped);
  add_list(layout, "Not seen", trial.not_seen);
  add_list(layout, "Notes", notes_on(trial));
  return text + layout.take();
}

}  // namespace memtoll::trial
