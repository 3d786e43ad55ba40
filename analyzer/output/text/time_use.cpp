#include "analyzer/output/text/time_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analyzer/output/text/phrases.hpp"
#include "analyzer/pipeline/coverage/light.hpp"

namespace memtoll {
namespace {

// A GPU that runs kernels for this share of the time leaves little to win elsewhere.
constexpr double kGpuBound = 0.8;
constexpr double kMostUntimed = 0.1;
constexpr double kStarved = 0.4;

Ns counted_time(const TimeParts& parts) {
  Ns total = 0;
  for (const Ns time : parts.times) accumulate(total, time);
  return total - parts[TimePart::not_recorded];
}

// Findings of several processes are left out, because the parts of a step are those of one.
Ns idle_for_input(const Report& report) {
  Ns idle = 0;
  for (const Finding& finding : report.findings) {
    if (finding.processes <= 1) accumulate(idle, std::clamp<Ns>(finding.idle_for_input.value_or(0), 0, kLongest));
  }
  return idle;
}

// A cost in the loop is given for one step. `whole` is the time of which it is a share, or 0.
std::string cost_phrase(const LargeCost& cost, std::uint64_t steps, Ns whole) {
  constexpr std::array kDoing{"pinning and unpinning memory",
                              "allocating and freeing GPU memory",
                              "copying to the GPU",
                              "copying from the GPU",
                              "launching kernels",
                              "in other CUDA calls"};
  std::string time = format_duration(cost.time / static_cast<Ns>(steps));
  if (whole >= cost.time) time += fmt::format(" ({})", format_percent(share(cost.time, whole)));
  const std::uint64_t each = (cost.calls + steps / 2) / steps;
  if (cost.purpose == CallPurpose::launching && each > 0)
    return fmt::format("{} in {}", time, counted(each, "launch", "launches"));
  const std::string place = describe(cost.site);
  const bool has_place = place != cost.api && place != describe(Site());
  return fmt::format("{} {} ({}{}{})", time, kDoing[static_cast<std::size_t>(cost.purpose)],
                     cost.calls > 1 ? "most in " : "", cost.api, has_place ? " at " + place : "");
}

// `lead`, and then "1.20 s pinning ..., and 300 ms copying ...". Empty if the phase has no large cost.
std::string costs_in(const TimeUse& use, std::optional<Phase> phase, std::string_view lead) {
  const bool in_loop = use.loop && phase == Phase::loop;
  const Ns whole = in_loop || !use.loop ? counted_time(use.parts) : 0;
  std::string text;
  for (const LargeCost& cost : use.large_costs) {
    if (!use.loop || cost.phase == phase)
      text +=
          fmt::format("{} {}", text.empty() ? lead : ", and", cost_phrase(cost, in_loop ? use.loop->steps : 1, whole));
  }
  return text.empty() ? text : text + '.';
}

std::string longest_step_sentence(const Loop& loop) {
  const Ns excess = loop.longest_step - loop.median_step;
  if (excess < 4 * loop.median_step || excess < loop.recorded_time() / 5) return {};
  return fmt::format(" One step took {}, which weighs on these figures. --from or --to can leave it out.",
                     format_duration(loop.longest_step));
}

std::string nesting_sentence(const Loop& loop) {
  if (loop.inner.empty() || loop.steps == 0) return {};
  const LoopLevel& inner = loop.inner.front();
  return fmt::format(" Each step holds {}{} of {}.", inner.steps % loop.steps == 0 ? "" : "about ",
                     counted((inner.steps + loop.steps / 2) / loop.steps, "inner step"),
                     format_duration(inner.median_step));
}

}  // namespace

std::string_view label_of(TimePart part) {
  constexpr std::array kLabels{"Kernels",
                               "Copies that nothing hid",
                               "GPU work without times",
                               "Left out by the filters",
                               "GPU idle after a wait",
                               "GPU idle, host at work"};
  return kLabels[static_cast<std::size_t>(part)];
}

std::vector<TimeRow> time_rows(const Report& report) {
  const TimeUse& use = report.time;
  const Ns counted = counted_time(use.parts);
  if (counted <= use.parts[TimePart::idle_host] + use.parts[TimePart::idle_after_wait]) return {};
  const Ns steps = use.loop ? std::max<Ns>(1, static_cast<Ns>(use.loop->steps)) : 1;
  TimeParts parts = use.parts;
  // A pause belongs to no step. The time that a filter leaves out of a step does.
  parts[TimePart::not_recorded] = use.loop ? std::max<Ns>(0, parts[TimePart::not_recorded] - use.loop->paused)
                                  : coverage::is_estimated(report) ? parts[TimePart::not_recorded]
                                                                   : 0;
  std::vector<TimeRow> rows;
  for (std::size_t at = 0; at < parts.times.size(); ++at) {
    const auto part = static_cast<TimePart>(at);
    if (parts[part] == 0 && (part == TimePart::untimed || part == TimePart::not_recorded)) continue;
    rows.push_back(
        {part,
         part == TimePart::not_recorded && coverage::is_estimated(report) ? "Missed by the windows" : label_of(part),
         parts[part] / steps, share(parts[part], counted + parts[TimePart::not_recorded])});
  }
  return rows;
}

Table time_table(const Report& report) {
  const TimeUse& use = report.time;
  Table table{.columns = {use.loop ? "In a step" : "While CUDA was in use", "Time", "Share"}};
  for (const TimeRow& row : time_rows(report))
    table.rows.push_back({std::string(row.label), time_or_zero(row.time), format_percent(row.share)});
  return table;
}

std::string steps_phrase(const Loop& loop) {
  const Ns mean = loop.mean_step();
  const bool is_uneven = std::abs(mean - loop.median_step) > mean / 10;
  return fmt::format("{} of {}{}", counted(loop.steps, "step"), format_duration(mean),
                     is_uneven ? fmt::format(" on average (median {})", format_duration(loop.median_step)) : "");
}

std::string limit_sentence(const Report& report) {
  const TimeUse& use = report.time;
  const std::vector<TimeRow> rows = time_rows(report);
  if (rows.empty()) return {};
  std::array<double, kCountOf<TimePart>> shares{};
  for (const TimeRow& row : rows) shares[static_cast<std::size_t>(row.part)] = row.share;
  const auto of = [&](TimePart part) { return shares[static_cast<std::size_t>(part)]; };
  const std::string_view what = use.loop ? "this loop" : "this program", whole = use.loop ? "each step" : "the time";
  const double kernels = of(TimePart::kernels),
               most = std::max({of(TimePart::copies), of(TimePart::idle_after_wait), of(TimePart::idle_host)});
  const auto [subject, effect] = most == of(TimePart::copies) ? std::pair("Copies limit", "they alone occupy the GPU")
                                 : most == of(TimePart::idle_after_wait)
                                     ? std::pair("Waits limit", "they leave the GPU idle")
                                     : std::pair("The host limits", "its work leaves the GPU idle");
  std::string text;
  if (report.visibility(Source::kernels) == Visibility::could_not_see && kernels == 0) {
    text = fmt::format("memtoll could not see kernels, so it cannot tell what limits {}.", what);
  } else if (coverage::is_estimated(report) && of(TimePart::not_recorded) > 0) {
    text = fmt::format("The windows account for only {} of {}, so memtoll cannot tell what limits {}.",
                       format_percent(1 - of(TimePart::not_recorded)), whole, what);
  } else if (of(TimePart::untimed) > kMostUntimed) {
    text = fmt::format("Too much GPU work has no times to tell what limits {}.", what);
  } else if (const double starved = share(idle_for_input(report), counted_time(use.parts)); starved > kStarved) {
    text = fmt::format("The input limits {}: the GPU idles for {} of {} while it comes.", what,
                       format_percent(std::min(1.0, starved)), whole);
  } else if (kernels >= kGpuBound * (1 - of(TimePart::not_recorded))) {
    // Kernels that take turns needlessly keep the GPU busy without limiting the loop.
    const bool can_overlap = use.loop && share(use.step_saving.expected, use.loop->mean_step()) > 2 * (1 - kGpuBound);
    text = can_overlap ? "Kernels run" : fmt::format("The GPU limits {}: kernels run", what);
    text += fmt::format(" for {} of {}{}.", format_percent(kernels), whole,
                        can_overlap ? ", but need not take that long" : "");
  } else if (kernels > 0.5) {
    text = fmt::format("Kernels fill {} of {}. {} the rest: {} for {}.", format_percent(kernels), whole, subject,
                       effect, format_percent(most));
  } else {
    text = fmt::format("{} {}: {} for {} of {}.", subject, what, effect, format_percent(most), whole);
  }
  if (use.loop) text += longest_step_sentence(*use.loop) + nesting_sentence(*use.loop);
  if (report.processes.size() > 1 && (report.time_of.rank || report.time_of.pid))
    text += fmt::format(" These times are those of {}.", process_phrase(report.time_of));
  return text;
}

std::vector<std::string> large_cost_sentences(const TimeUse& use) {
  if (!use.loop) return {costs_in(use, std::nullopt, "The host spent")};
  const auto one_off = [&](Phase phase, std::string_view name, Ns time) -> std::string {
    const std::string costs = costs_in(use, phase, ", of which the host spent");
    if (costs.empty() && time < std::max(kMillisecond, use.loop->duration / 50)) return {};
    return fmt::format("{} took {}{}", name, format_duration(time), costs.empty() ? "." : costs);
  };
  const std::string before = one_off(Phase::start_up, "From the first CUDA call, start-up", use.start_up);
  const std::string after = one_off(Phase::teardown, "Teardown", use.teardown);
  return {costs_in(use, Phase::loop, "In each step the host spends"),
          before + (before.empty() || after.empty() ? "" : " ") + after};
}

}  // namespace memtoll
