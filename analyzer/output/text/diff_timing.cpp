#include "analyzer/output/text/diff_timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "analyzer/output/text/time_use.hpp"

namespace memtoll::diff {
namespace {

std::string signed_percent(double fraction) {
  return fmt::format("{:+.{}f}%", fraction * 100, std::abs(fraction) < 0.1 ? 1 : 0);
}

// Whether no finding and no change of machine can explain a difference in time.
bool is_unexplained(const Diff& diff) {
  const auto same = [](const FindingChange& change) {
    return change.is_suspected() || change.status == DiffStatus::remains;
  };
  return !diff.machines.differ && std::ranges::all_of(diff.changes, same);
}

bool has_moved(const Diff& diff) { return diff.verdict == Verdict::faster || diff.verdict == Verdict::slower; }

std::string_view agreement_clause(const Diff& diff, Ns saving) {
  const Agreement agreement = diff.steps ? diff.steps->agreement : diff.agreement;
  const Saving& predicted = diff.steps ? diff.steps->predicted : diff.predicted;
  if (agreement == Agreement::below) return ", which is below the predicted range";
  if (agreement == Agreement::above) return ", which is above the predicted range";
  if (agreement == Agreement::none) return "";
  if (predicted.low <= saving && saving <= predicted.high) return ", which is within the predicted range";
  return ", which is outside the predicted range, but near enough to fit it";
}

std::string real_sentence(const Diff& diff) {
  const Ns saving = to_ns(diff.change->before - diff.change->after);
  const std::string amount = format_duration(std::abs(saving)) + (diff.steps ? " a step" : "");
  std::string text = saving == 0 ? "No difference" : amount + (saving < 0 ? " more" : " less");
  if (diff.machines.differ) return text + ". The machines differ, so this says nothing of a fix.";
  if (!has_moved(diff)) {
    const bool fell_short = diff.steps && diff.steps->agreement == Agreement::below;
    return fmt::format("{}{}.{}", text, saving != 0 && diff.doubt.empty() ? ", which can be chance" : "",
                       fell_short ? " The predicted saving did not come." : "");
  }
  text = amount + (saving < 0 ? " lost" : " saved");
  if (is_unexplained(diff)) return text + ", but no finding accounts for that.";
  return fmt::format("{}{}.", text, agreement_clause(diff, saving));
}

std::string recorder_sentence(Ns recorder, std::string_view unit) {
  return fmt::format(
      " Recording costs time in each call, and AFTER makes {}: without it, the saving can be up to {}{} {}.",
      recorder > 0 ? "fewer" : "more", format_duration(std::abs(recorder)), unit, recorder > 0 ? "less" : "more");
}

std::string totals_measured(const Diff& diff) {
  const MeasuredSaving& real = *diff.real;
  std::string text = fmt::format("{} before and {} after, ", format_duration(to_ns(diff.change->before)),
                                 format_duration(to_ns(diff.change->after * diff.work.ratio)));
  text += real.start_up_ends
              ? fmt::format("from the end of the start-up that both share ({}) to the last CUDA event.",
                            describe(*real.start_up_ends))
              : std::string("from the first CUDA event to the last. To leave start-up out, ") +
                    (diff.before->events && diff.after->events ? "give --nvtx." : "compare the captures.");
  const bool loop_before = diff.before->loop() != nullptr, loop_after = diff.after->loop() != nullptr;
  if (loop_before != loop_after) text += fmt::format(" Only {} shows a loop.", loop_before ? "BEFORE" : "AFTER");
  if (loop_before && loop_after) text += " Their main loops differ, so steps cannot be compared.";
  if (diff.mostly_start_up) {
    text +=
        " That does not test the prediction: the times take in start-up or other work that is longer than the "
        "predicted saving.";
  }
  if (diff.work.ratio != 1) {
    text +=
        fmt::format(" AFTER did {:.3g} times the work, by {}, so its times are divided by that.", diff.work.ratio,
                    diff.work.measure == WorkMeasure::given ? "--steps" : "its kernel launches (else give --steps)");
  } else if (diff.work.measure == WorkMeasure::none) {
    text += " Nothing shows that both did the same work. If they did not, give --steps.";
  }
  const bool recorder_matters = std::abs(real.recorder) > std::max(kMillisecond, std::abs(real.saving) / 10);
  return recorder_matters ? text + recorder_sentence(real.recorder, "") : text;
}

std::string steps_measured(const Diff& diff) {
  const StepDiff& steps = *diff.steps;
  std::string text = fmt::format("{} of {} before, and {} of {} after.", counted(steps.before.steps, "step"),
                                 format_duration(to_ns(steps.change.before)), format_count(steps.after.steps),
                                 format_duration(to_ns(steps.change.after * steps.work.ratio)));
  if (steps.work.ratio != 1) {
    text += fmt::format(" A step of AFTER does {:.3g} times the work{}, so its times are divided by that.",
                        steps.work.ratio,
                        diff.work.measure == WorkMeasure::given ? ", by --steps" : " (else give --steps)");
  } else if (steps.work.launches) {
    text += fmt::format(" A step of AFTER launches {:.3g} times the kernels. If that is not the fix, give --steps.",
                        *steps.work.launches);
  }
  for (const auto& [side, name] : {std::pair(&steps.before, "BEFORE"), std::pair(&steps.after, "AFTER")}) {
    if (side->outlier > 0)
      text += fmt::format(" That leaves out a single stall of {} in {}.", format_duration(side->outlier), name);
  }
  const bool recorder_matters = has_moved(diff) && std::abs(steps.recorder) > std::abs(steps.real.expected) / 10;
  return recorder_matters ? text + recorder_sentence(steps.recorder, " a step") : text;
}

std::string runs_sentence(const Diff& diff) {
  const std::string drift = format_percent(diff.change->drift);
  std::string text =
      diff.runs_before + diff.runs_after == 2
          ? fmt::format("One on each side. The interval assumes that runs differ by up to {} by chance.", drift)
          : fmt::format("{} before and {} after. From their spread, the interval allows {} for chance.",
                        diff.runs_before, diff.runs_after, drift);
  for (const auto& [run, timed, name] :
       {std::tuple(diff.before, diff.runs_before, "BEFORE"), std::tuple(diff.after, diff.runs_after, "AFTER")}) {
    if (const std::size_t left_out = run->runs_in_folder - timed; left_out > 0)
      text += fmt::format(" Left out {} of {} that did other work than its newest, or lacked data.",
                          counted(left_out, "run"), name);
  }
  if (diff.before->runs_in_folder + diff.after->runs_in_folder > 2) text += " The findings are of the newest runs.";
  return text;
}

void draw_prediction(TextLayout& layout, const Diff& diff) {
  Saving elsewhere = diff.steps ? Saving() : diff.predicted;
  Ns added_elsewhere = diff.steps ? 0 : diff.added;
  for (const FindingChange& change : diff.changes) {
    if (diff.steps && change.step_predicted.expected == 0) elsewhere += change.predicted;
    if (diff.steps && change.step_added == 0) accumulate(added_elsewhere, change.added);
  }
  const auto both = [&](const std::string& each, const std::string& rest) {
    if (rest.empty()) return each;
    return fmt::format("{}{}{}{}", each, each.empty() ? "" : " and ", rest, diff.steps ? " outside the steps" : "");
  };
  const Saving each = diff.steps ? diff.steps->predicted : Saving();
  const Ns added = diff.steps ? diff.steps->added : 0;
  const std::string won =
      both(each.expected > 0 ? range_of(each, " a step") : "", elsewhere.expected > 0 ? range_of(elsewhere) : "");
  const std::string lost = both(added > 0 ? fmt::format("~{} a step", format_duration(added)) : "",
                                added_elsewhere > 0 ? "~" + format_duration(added_elsewhere) : "");
  if (!won.empty()) layout.paragraph("Predicted  ", won + " for what was fixed.");
  if (!lost.empty()) layout.paragraph("Added      ", lost + " by findings that are new or grew.");
}

void draw_other_phases(TextLayout& layout, const StepDiff& steps) {
  for (const auto& [lead, phase] :
       {std::pair("Start-up   ", &StepSide::start_up), std::pair("Teardown   ", &StepSide::teardown)}) {
    const Ns before = steps.before.*phase, after = steps.after.*phase;
    if (std::max(before, after) < kMillisecond) continue;
    layout.paragraph(lead, fmt::format("{} before and {} after, which is no part of the verdict.", time_or_zero(before),
                                       time_or_zero(after)));
  }
}

void draw_parts(TextLayout& layout, const StepDiff& steps) {
  Table table{.columns = {"One step", "Before", "After"}};
  const Ns slight = to_ns(std::max(steps.change.before, steps.change.after) / 200);
  for (std::size_t at = 0; at < kCountOf<TimePart>; ++at) {
    const auto part = static_cast<TimePart>(at);
    if (part != TimePart::not_recorded && std::max(steps.before.parts[part], steps.after.parts[part]) > slight)
      table.rows.push_back(
          {std::string(label_of(part)), time_or_zero(steps.before.parts[part]), time_or_zero(steps.after.parts[part])});
  }
  if (table.rows.empty()) return;
  layout.blank_line();
  layout.table(0, table);
}

}  // namespace

std::string verdict_line(const Diff& diff) {
  if (!diff.doubt.empty() || !diff.change) return "Could not tell: " + diff.doubt;
  // In the order of Verdict.
  constexpr std::string_view kOpenings[] = {"AFTER is faster", "AFTER is slower", "AFTER takes the same time",
                                            "Could not tell"};
  const Change& change = *diff.change;
  return fmt::format("{}{}: {} changed by {} ({} to {}).", kOpenings[static_cast<std::size_t>(diff.verdict)],
                     diff.machines.differ && has_moved(diff) ? ", on another machine" : "",
                     diff.steps ? "the time of a step" : "the total time", signed_percent(change.expected),
                     signed_percent(change.low), signed_percent(change.high));
}

void draw_timing(TextLayout& layout, const Diff& diff) {
  layout.blank_line();
  draw_prediction(layout, diff);
  if (!diff.change) {
    if (!diff.real) return layout.paragraph("Real       ", "Unknown: see the notes.");
    return layout.paragraph("Measured   ", fmt::format("{} before, and {} after.", steps_phrase(*diff.before->loop()),
                                                       steps_phrase(*diff.after->loop())));
  }
  layout.paragraph("Real       ", real_sentence(diff));
  layout.paragraph("Measured   ", diff.steps ? steps_measured(diff) : totals_measured(diff));
  if (diff.steps) draw_other_phases(layout, *diff.steps);
  layout.paragraph("Runs       ", runs_sentence(diff));
  if (diff.verdict == Verdict::could_not_tell && diff.doubt.empty() && !diff.machines.differ) {
    layout.paragraph("Next       ",
                     "Record both versions a few more times, in turn, each with `memtoll run -o` and its own folder. "
                     "Then compare the two folders: more runs narrow the interval.");
  }
  if (diff.steps) draw_parts(layout, *diff.steps);
}

}  // namespace memtoll::diff
