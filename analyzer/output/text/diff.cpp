// A comparison for the terminal.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/base/text_layout.hpp"
#include "analyzer/output/diff.hpp"
#include "analyzer/output/text/diff_timing.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::diff {
namespace {

constexpr std::size_t kRowsShown = 8;

// In the order of DiffStatus.
constexpr std::string_view kHeadings[] = {"Fixed", "Shrank", "Changed rule",  "Remains",
                                          "Grew",  "New",    "Could not tell"};
constexpr std::string_view kCounts[] = {"fixed",  "smaller", "under another rule", "unchanged",
                                        "larger", "new",     "that cannot be told"};

std::string_view heading_of(const FindingChange& change) {
  return change.cause_fixed ? "Fixed, leaving a smaller finding" : kHeadings[static_cast<std::size_t>(change.status)];
}

std::string_view count_of(const FindingChange& change) {
  return change.cause_fixed ? "fixed (leaving a smaller finding)" : kCounts[static_cast<std::size_t>(change.status)];
}

std::string findings_sentence(const Diff& diff) {
  std::string text;
  for (auto first = diff.changes.begin(); first != diff.changes.end() && !first->is_suspected();) {
    const auto last = std::find_if(first, diff.changes.end(), [&](const FindingChange& change) {
      return change.is_suspected() || count_of(change) != count_of(*first);
    });
    text += fmt::format("{}{} {}", text.empty() ? "Findings: " : ", ", last - first, count_of(*first));
    first = last;
  }
  return text + (text.empty() ? "Neither run has a finding." : ".");
}

std::string title_of(const FindingChange& change) {
  const Finding& own = change.latest();
  std::string text = fmt::format("{} at {}", own.rule, where_phrase(own));
  const std::string when = when_phrase(own);
  if (!when.empty() && change.before.size() < 2 && change.after.size() < 2) text += ", " + when;
  if (change.before.empty() || change.after.empty()) return text;
  const Finding& was = *change.before.front();
  const bool moved = describe(was.site) != describe(own.site) || was.site.function != own.site.function;
  if (was.rule == own.rule && !moved) return text;
  text += " (was";
  if (was.rule != own.rule) text += " " + was.rule;
  if (moved) text += " at " + describe(was.site);
  if (was.site.function != own.site.function && !was.site.file.empty()) text += " in " + was.site.function;
  return text + ')';
}

std::string figures_of(const std::vector<const Finding*>& findings, bool priced = true) {
  Finding sum;
  Ns held = 0;
  Saving each_step;
  for (const Finding* finding : findings) {
    sum.count += finding->count;
    sum.bytes += finding->bytes;
    // Processes wait side by side, so their sum can be longer than the run.
    accumulate(held, finding->spread ? finding->spread->held.most.time : finding->held());
    sum.processes = std::max(sum.processes, finding->processes);
    if (const Saving* each = finding->main_step_saving()) {
      each_step += *each;
    } else {
      sum.saving += finding->saving;
    }
  }
  std::string text = counted(sum.count, "time");
  if (sum.bytes > 0) text += ", " + format_bytes(sum.bytes);
  if (held > 0) text += ", host held " + format_duration(held);
  if (held > 0 && sum.processes > 1) text += " in the worst process";
  if (!priced) return text + ", not reported";
  if (each_step.expected > 0) text += ", worth " + range_of(each_step, " a step");
  if (sum.saving.expected > 0) text += (each_step.expected > 0 ? " and " : ", worth ") + range_of(sum.saving);
  std::string others;
  for (const Finding* finding : findings) {
    const std::string place = describe_both_lines(finding->site);
    if (place != describe_both_lines(findings.front()->site)) others += (others.empty() ? ", with " : ", ") + place;
  }
  return text + others;
}

void draw_change(TextLayout& layout, const FindingChange& change) {
  layout.paragraph("- ", title_of(change));
  for (const auto& [lead, side] : {std::pair("  Before  ", &change.before), std::pair("  After   ", &change.after)}) {
    if (!side->empty()) {
      layout.paragraph(lead, figures_of(*side));
    } else if (change.unreported != nullptr) {
      layout.paragraph(
          lead, fmt::format("{}: {}", describe(change.unreported->site), figures_of({change.unreported}, false)));
    }
    if (!side->empty()) continue;
    for (const NotSeen& gap : change.gaps) layout.paragraph(lead, not_seen_sentence(gap));
  }
  if (change.status == DiffStatus::appeared || change.status == DiffStatus::changed_rule) {
    layout.paragraph("  Fix     ", change.after.front()->fix);
  }
  if (!change.certain)
    layout.paragraph("  Unsure  ", "Its site does not identify it. It was matched by order or likeness.");
}

void draw_changes(TextLayout& layout, const Diff& diff) {
  std::string_view last;
  for (const FindingChange& change : diff.changes) {
    const std::string_view heading = change.is_suspected() ? "Only suspected" : heading_of(change);
    if (heading != std::exchange(last, heading)) {
      layout.blank_line();
      layout.heading("", heading);
    }
    if (change.is_suspected()) {
      layout.paragraph("- ", fmt::format("{}: {}", heading_of(change), title_of(change)));
    } else {
      draw_change(layout, change);
    }
  }
}

std::string ratio_of(double before, double after) {
  if (before <= 0 || after <= 0) return {};
  const double ratio = after / before;
  return ratio < 0.1 ? fmt::format("{:.2g}x", ratio) : fmt::format("{:.2f}x", ratio);
}

void draw_totals(TextLayout& layout, const Diff& diff) {
  constexpr std::string_view kPageable = "Pageable";
  Table table{.columns = {"Totals", "Before", "After"}};
  const auto row = [&](std::string_view name, Source source, auto value, auto format) {
    if (value(*diff.before) == 0 && value(*diff.after) == 0) return;
    std::vector<std::string>& cells = table.rows.emplace_back(1, std::string(name));
    for (const Run* run : {diff.before, diff.after}) {
      const Gaps gaps = name == kPageable ? gaps_in_pageable_bytes(*run) : gaps_in(*run, {source});
      const bool blind = value(*run) == 0 && !gaps.empty();
      cells.push_back(blind ? "not seen" : format(value(*run)));
    }
  };
  const auto um = [](const Run& run) -> const UmTotals& { return run.report.totals.um; };
  row(
      "Whole run", Source::copies, [](const Run& run) { return run.report.wall; }, format_duration);
  row(
      "CUDA activity", Source::copies, [](const Run& run) { return run.active; }, format_duration);
  row(
      "Blocked in copies", Source::api_calls, [](const Run& run) { return run.report.costs.most_blocked; },
      format_duration);
  row(
      "Copies", Source::copies, [](const Run& run) { return run.report.totals.all.copies; }, format_count);
  row(
      "Copied", Source::copies, [](const Run& run) { return run.report.totals.all.bytes; }, format_bytes);
  row(
      kPageable, Source::copies, [](const Run& run) { return run.report.costs.pageable_bytes; }, format_bytes);
  row(
      "Kernels", Source::kernels, [](const Run& run) { return run.report.totals.kernels; }, format_count);
  row(
      "Migrated", Source::um_migrations,
      [&](const Run& run) { return um(run).htod_bytes.value_or(0) + um(run).dtoh_bytes.value_or(0); }, format_bytes);
  row(
      "GPU faults", Source::um_gpu_faults, [&](const Run& run) { return um(run).gpu_faults.value_or(0); },
      format_count);
  row(
      "CPU faults", Source::um_cpu_faults, [&](const Run& run) { return um(run).cpu_faults.value_or(0); },
      format_count);
  if (table.rows.empty()) return;
  layout.blank_line();
  layout.table(0, table);
}

std::string values_of(const std::string& key, const std::vector<std::string>& values) {
  std::string text;
  for (const std::string& value : values) {
    std::uint64_t number = 0;
    const bool is_number = std::from_chars(value.data(), value.data() + value.size(), number).ec == std::errc();
    const bool is_rate = key.ends_with("_rate") || key == fact::memory_bandwidth;
    const bool is_size = key == fact::memory_bytes || key == fact::page_size || key == fact::memlock_limit;
    if (!text.empty()) text += ", ";
    text += is_number && is_rate   ? format_rate(static_cast<double>(number))
            : is_number && is_size ? format_bytes(number)
                                   : value;
  }
  return text.empty() ? "unknown" : text;
}

void draw_table(TextLayout& layout, const std::string& title, Table table, std::size_t most = kRowsShown) {
  if (table.rows.empty()) return;
  const std::size_t hidden = table.rows.size() - std::min(table.rows.size(), most);
  table.rows.resize(table.rows.size() - hidden);
  layout.blank_line();
  layout.heading("", title);
  layout.table(2, table);
  if (hidden > 0) layout.paragraph("  ", fmt::format("--format json has {} more.", hidden));
}

void draw_facts(TextLayout& layout, const Diff& diff) {
  Table table{.columns = {"Fact", "Before", "After"}};
  const ProcessList &was = diff.before->report.processes, &now = diff.after->report.processes;
  const bool one_tool = !was.empty() && !now.empty() && was.front().format == now.front().format;
  for (const FactChange& fact : diff.machines.facts) {
    const bool one_sided = fact.before.empty() || fact.after.empty();
    if (fact.key == fact::uuid || (one_sided && (!one_tool || !diff.machines.differ))) continue;
    table.rows.push_back(
        {(fact.of_gpu ? "GPU " : "") + fact.key, values_of(fact.key, fact.before), values_of(fact.key, fact.after)});
  }
  const std::size_t all = table.rows.size();
  draw_table(layout, diff.machines.differ ? "The machines differ" : "The setup differs", std::move(table), all);
}

void draw_rates(TextLayout& layout, const Machines& machines) {
  Table table{.columns = {"Copies", "Each", "Before", "After", "Speed"}};
  for (const auto& [kind, before, after] : machines.rates) {
    const auto rate = [](const CopyCost& cost) { return bytes_a_second(static_cast<double>(cost.bytes), cost.gpu); };
    const auto cell = [&](const CopyCost& cost) {
      return cost.copies == 0 ? "none" : fmt::format("{} ({})", format_rate(rate(cost)), format_count(cost.copies));
    };
    const bool crosses = kind.direction == Direction::htod || kind.direction == Direction::dtoh;
    table.rows.push_back({fmt::format("{} {}", word(kind.direction), crosses ? word(kind.host_memory) : ""),
                          fmt::format("{} to {}", format_bytes(kind.size_class), format_bytes(2 * kind.size_class)),
                          cell(before), cell(after), ratio_of(rate(before), rate(after))});
  }
  draw_table(layout, "Bandwidth at like sizes (and copies)", std::move(table));
}

void draw_latencies(TextLayout& layout, const Diff& diff) {
  Table table{.columns = {"Call", "Before", "After", "Time"}};
  for (const auto& [api, before, after] : diff.machines.apis) {
    const auto time = [](const Latency& latency) { return latency.median.value_or(latency.mean()); };
    const auto cell = [&](const Latency& latency) {
      return latency.calls == 0 ? "none"
                                : fmt::format("{} ({})", format_duration(time(latency)), format_count(latency.calls));
    };
    table.rows.push_back({api, cell(before), cell(after),
                          ratio_of(static_cast<double>(time(before)), static_cast<double>(time(after)))});
  }
  const char* average = diff.before->events && diff.after->events ? "Median" : "Mean";
  draw_table(layout, fmt::format("{} latency, without waiting for the GPU (and calls)", average), std::move(table));
}

void draw_notes(TextLayout& layout, const Diff& diff) {
  std::vector<std::string> notes = diff.notes;
  for (const auto& [run, side] : {std::pair(diff.before, "BEFORE"), std::pair(diff.after, "AFTER")}) {
    for (const NotSeen& gap : gaps_in_times(*run)) notes.push_back(fmt::format("{}: {}", side, not_seen_sentence(gap)));
  }
  if (notes.empty()) return;
  layout.blank_line();
  layout.heading("", "Notes");
  for (const std::string& note : notes) layout.paragraph("- ", note);
}

}  // namespace

std::string render_text(const Diff& diff, const TextStyle& style) {
  TextLayout layout(style);
  layout.heading("", verdict_line(diff));
  layout.paragraph("", findings_sentence(diff));
  draw_timing(layout, diff);
  draw_changes(layout, diff);
  draw_totals(layout, diff);
  draw_facts(layout, diff);
  draw_rates(layout, diff.machines);
  draw_latencies(layout, diff);
  draw_notes(layout, diff);
  return layout.take();
}

}  // namespace memtoll::diff
