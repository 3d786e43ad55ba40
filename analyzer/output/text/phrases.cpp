#include "analyzer/output/text/phrases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/output/text/time_use.hpp"
#include "analyzer/pipeline/coverage/coverage.hpp"
#include "analyzer/pipeline/coverage/light.hpp"
#include "analyzer/trace/filter.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kCallersShown = 3;

// True unless something was lost or left out, beyond the copies in graphs.
bool has_counted_all_copies(const Report& report) {
  return std::ranges::none_of(report.not_seen, [](const NotSeen& gap) {
    return gap.code != gap_code::graphs_between_windows &&
           (gap.touches(Source::copies) || gap.touches(Source::api_calls));
  });
}

std::string saving_sentence(const Report& report) {
  if (!report.time.loop)
    return report.saving.expected > 0
               ? fmt::format("About {} of that can be won back.", format_duration(report.saving.expected))
               : "";
  Ns outside = 0;
  for (const Finding& finding : report.findings) {
    if (!finding.suspected && finding.main_step_saving() == nullptr) accumulate(outside, finding.saving.expected);
  }
  const Ns each = report.time.step_saving.expected;
  if (each <= 0)
    return outside > 0 ? fmt::format("About {} can be won back, but not in every step.", format_duration(outside)) : "";
  return fmt::format("About {} a step ({}) can be won back{}.", format_duration(each),
                     format_percent(share(each, report.time.loop->mean_step())),
                     outside > 0 ? fmt::format(", and {} elsewhere", format_duration(outside)) : "");
}

std::string outcome(const Report& report) {
  if (std::string saving = saving_sentence(report); !saving.empty()) return saving;
  if (!report.findings.empty()) return "No saving is certain, but see below.";
  if (report.gap(kFilteredOut) != nullptr) return "Nothing in it matches the filters, so nothing was judged.";
  if (report.gap(gap_code::run_failed) != nullptr) return "It left work undone, so this is no clean bill of health.";
  if (report.visibility(Source::copies) == Visibility::could_not_see &&
      report.visibility(Source::um_migrations) != Visibility::seen) {
    return "memtoll could not see its copies, so this is no clean bill of health.";
  }
  if (const NotSeen* gap = first_hiding_gap(report))
    return fmt::format("memtoll could not see {}, so this is no clean bill of health.", gap->what);
  if (shows_no_gpu_work(report)) return "memtoll saw no GPU work, so there is nothing to judge.";
  return "Nothing that memtoll saw is worth fixing.";
}

std::string affected_processes_phrase(const Finding& finding) {
  const FindingSpread spread = finding.spread.value_or(FindingSpread());
  if (spread.ranks == 0 || spread.of_ranks < 2)
    return finding.processes > 1 ? fmt::format(", in {} processes", format_count(finding.processes)) : "";
  if (spread.ranks == spread.of_ranks) return fmt::format(", in all {} ranks", format_count(spread.ranks));
  if (spread.ranks == 1) return fmt::format(", in rank {} only", spread.rank_list);
  return fmt::format(", in {} of {} ranks ({})", format_count(spread.ranks), format_count(spread.of_ranks),
                     spread.rank_list);
}

std::string name_of(const Site& site) {
  if (site.function.empty() || is_named_by_operation(site)) return describe(site);
  if (!site.file.empty()) return describe(site) + " in " + site.function;
  return site.module.empty() ? describe(site) : fmt::format("{} in {}", describe(site), base_name(site.module));
}

std::string operation_phrase(const Site& site) {
  if (site.via.empty() || is_named_by_operation(site) || (site.library && site.library->function == site.via))
    return {};
  // PyTorch's `to` and `item` would read as words of the sentence.
  const bool is_a_word = std::ranges::all_of(site.via, [](char c) { return c >= 'a' && c <= 'z'; });
  return fmt::format(", through {}{}", site.via, is_a_word ? "()" : "");
}

std::string with_range_and_processes(const Finding& finding, std::string place) {
  if (!finding.range.empty()) place += fmt::format(", in range \"{}\"", finding.range);
  return place + affected_processes_phrase(finding);
}

std::string point_phrase(const Spread::Point& point) {
  const std::string time = time_or_zero(point.time), who = process_phrase(point.who);
  return who.empty() ? time : fmt::format("{} ({})", time, who);
}

std::string cause_sentence(const Straggler& straggler) {
  const std::string own = format_duration(straggler.own);
  const std::string typical = time_or_zero(straggler.typical);
  switch (straggler.cause) {
    case StragglerCause::copies:
      return fmt::format("Copies blocked it for {}, against {}.", own, typical);
    case StragglerCause::kernels:
      return fmt::format("Its kernels ran for {}, against {}.", own, typical);
    case StragglerCause::calls:
      return fmt::format("Its other CUDA work took {}, against {}.", own, typical);
    case StragglerCause::host:
      break;
  }
  return fmt::format("It spent {} in its own code or in starting CUDA, against {}.", own, typical);
}

}  // namespace

// An interpreter's script says more than the interpreter.
std::string program_name(const ProcessSummary& process) {
  std::istringstream words(process.facts.text(fact::command));
  std::string first;
  words >> first;
  for (std::string word, previous; words >> word; previous = word) {
    const bool module = previous == "-m" && base_name(first).starts_with("python");
    if (module || word.ends_with(".py") || word.ends_with(".jl")) return std::string(base_name(word));
  }
  if (first.empty()) first = process.facts.text(fact::executable);
  return std::string(base_name(first));
}

std::string verdict_sentence(const Report& report) {
  if (report.processes.empty()) return "No process was recorded.";
  std::string who = program_name(report.processes.front());  // Ranks come first.
  if (report.processes.size() > 1) {
    const bool same = std::ranges::all_of(report.processes, [&](const ProcessSummary& other) {
      const bool is_launcher = report.ranks > 1 && !other.facts.number(fact::rank) && other.busy == 0;
      return is_launcher || program_name(other) == who;
    });
    std::string many =
        report.ranks > 1 ? counted(report.ranks, "rank") : counted(report.processes.size(), "process", "processes");
    if (report.hosts > 1) many += " on " + counted(report.hosts, "host");
    who = same ? fmt::format("{} ({})", who, many) : many;
  }
  if (who.empty() || who.front() == ' ') who.insert(0, "The program");
  const std::string_view failed = report.gap(gap_code::run_failed) != nullptr ? " and failed" : "";
  if (report.wall <= 0) return fmt::format("{}: no time was recorded. {}", who, outcome(report));
  const std::string steps = report.time.loop
                                ? fmt::format(", with {}{}{}", coverage::is_estimated(report) ? "about " : "",
                                              steps_phrase(*report.time.loop), failed.empty() ? "" : ",")
                                : "";
  return fmt::format("{} ran {}{}{}. {}", who, format_duration(report.wall), steps, failed, outcome(report));
}

std::string totals_sentence(const Report& report) {
  const Totals& totals = report.totals;
  const std::uint64_t migrated = totals.um.htod_bytes.value_or(0) + totals.um.dtoh_bytes.value_or(0);
  if (totals.all.copies + totals.kernels + migrated == 0) return {};
  std::string text = counted(totals.all.copies, "copy", "copies");
  if (totals.all.copies > 0) {
    const std::uint64_t unknown = copies_of_unknown_kind(totals);
    text += fmt::format(" ({}{}", report.gap(loss::copy_sizes) != nullptr ? "at least " : "",
                        format_bytes(totals.all.bytes));
    if (totals.pageable_copies > 0 || unknown == 0)
      text += fmt::format(", {} pageable", format_count(totals.pageable_copies));
    if (unknown > 0) text += fmt::format(", {} of an unknown kind of memory", format_count(unknown));
    text += ')';
  }
  if (migrated > 0) text += fmt::format(", {} of unified memory migrated", format_bytes(migrated));
  text += coverage::is_estimated(report) && has_counted_all_copies(report) ? ", all counted, and " : " and ";
  if (coverage::is_estimated(report)) text += report.time.loop ? "about " : "at least ";
  text += counted(totals.kernels, "kernel");
  std::set<std::string> gpus;
  for (const ProcessSummary& process : report.processes) {
    for (const auto& [number, facts] : process.devices) gpus.insert(facts.text(fact::name));
  }
  gpus.erase("");
  for (const std::string& gpu : gpus) text += (gpu == *gpus.begin() ? " on " : ", ") + gpu;
  return text + '.';
}

std::string failed_calls_sentence(const Report& report) {
  constexpr std::size_t kNamed = 4;
  const std::vector<FailedCalls>& all = report.failed_calls;
  std::string text;
  for (std::size_t at = 0; at < std::min(all.size(), kNamed); ++at)
    text +=
        fmt::format("{}{}{}.", at > 0 ? " " : "", describe(all[at]), all[at].harmless ? ", which lost no work" : "");
  if (all.size() > kNamed) text += fmt::format(" --format json lists {} more.", format_count(all.size() - kNamed));
  return text;
}

std::string range_of(const Saving& saving, std::string_view unit) {
  return fmt::format("~{}{} ({} to {})", format_duration(saving.expected), unit, time_or_zero(saving.low),
                     format_duration(saving.high));
}

std::string saving_phrase(const Finding& finding) {
  const Saving* each = finding.main_step_saving();
  const bool by_step = each != nullptr;
  const Saving& saving = by_step ? *each : finding.saving;
  const std::string_view unit = by_step ? " a step" : "";
  std::string text = "no saving that can be priced";
  if (saving.high > 0 && finding.suspected) {
    text = fmt::format("suspected: could save up to {}{}", format_duration(saving.high), unit);
  } else if (saving.high > 0) {
    text = "saves " + range_of(saving, unit);
    if (by_step) text += ", " + format_percent(finding.step_share().value_or(0));
    if (by_step && finding.saving.expected != saving.expected)
      text += fmt::format("; {} in this run",
                          finding.saving.expected > 0 ? format_duration(finding.saving.expected) : "nothing yet");
  }
  const std::string when = when_phrase(finding);
  return when.empty() ? text : text + ", " + when;
}

std::string when_phrase(const Finding& finding) {
  const std::string_view once = finding.once ? "once, " : "";
  if (finding.phase == Phase::start_up) return fmt::format("{}before the loop", once);
  if (finding.phase == Phase::teardown) return fmt::format("{}after the loop", once);
  return finding.once ? "once" : "";
}

std::string own_line_phrase(const Finding& finding) {
  const Site& site = finding.site;
  return with_range_and_processes(finding, name_of(site) + (site.library ? "" : operation_phrase(site)));
}

std::string library_line_phrase(const Site& site) {
  if (!site.library) return {};
  return fmt::format("{} in {}{}", describe(*site.library), site.library->function, operation_phrase(site));
}

std::string where_phrase(const Finding& finding) {
  const Site& site = finding.site;
  if (!site.library) return own_line_phrase(finding);
  return with_range_and_processes(finding, fmt::format("{}, inside {}", name_of(site), library_line_phrase(site)));
}

std::string callers_phrase(const Site& site) {
  const auto own = std::ranges::find_if(
      site.stack, [&](const Frame& frame) { return frame.file == site.file && frame.line == site.line; });
  if (site.file.empty() || own == site.stack.end()) return {};
  std::string text;
  std::size_t shown = 0;
  for (auto frame = own + 1; frame != site.stack.end() && shown < kCallersShown; ++frame) {
    if (frame->file.empty() || frame->line == 0) continue;
    text += fmt::format("{}{}:{}", shown++ == 0 ? "called from " : " < ", base_name(frame->file), frame->line);
  }
  return text;
}

std::string other_sites_phrase(const Finding& finding) {
  std::vector<std::string> places;
  for (const Site& site : finding.other_sites) {
    const std::string place = describe_both_lines(site);
    if (site.pooled == 0 && place != describe_both_lines(finding.site) && std::ranges::count(places, place) == 0)
      places.push_back(place);
  }
  std::string text;
  for (const std::string& place : places) text += (text.empty() ? "also " : ", ") + place;
  return text;
}

std::vector<std::string> pooled_places_phrases(const Finding& finding) {
  const auto detail = finding.details.find("pooled_ns");
  const Ns* all = detail == finding.details.end() ? nullptr : std::get_if<std::int64_t>(&detail->second);
  if (all == nullptr) return {};
  std::vector<std::string> phrases;
  Ns listed = 0;
  const auto list = [&](Ns time, const std::string& place) {
    if (time <= 0) return;
    accumulate(listed, time);
    phrases.push_back(fmt::format("{:>3} at {}", format_percent(share(time, *all)), place));
  };
  list(finding.site.pooled, describe_both_lines(finding.site) + operation_phrase(finding.site));
  for (const Site& site : finding.other_sites) list(site.pooled, describe_both_lines(site) + operation_phrase(site));
  if (listed < *all) list(*all - listed, "other places");
  return phrases;
}

std::string not_seen_sentence(const NotSeen& entry) {
  return fmt::format("{} ({}). {} {}", entry.what,
                     entry.state == Visibility::could_not_see ? "could not see" : "nothing happened", entry.reason,
                     entry.next_step);
}

std::string process_phrase(const ProcessId& who) {
  if (who.rank) return fmt::format("rank {}", *who.rank);
  return who.pid ? fmt::format("process {}", *who.pid) : "";
}

std::string spread_sentence(const Finding& finding) {
  if (!finding.spread || finding.processes < 2) return {};
  const FindingSpread& all = *finding.spread;
  const bool waits = 20 * finding.waited > finding.blocked, blocks = finding.blocked > 0;
  const Spread& spread = waits ? all.held : blocks ? all.blocked : all.saving;
  if (spread.most.time <= 0) return {};
  const std::string_view verb = waits ? "was held for" : blocks ? "was blocked for" : "would save";
  if (format_duration(spread.least.time) == format_duration(spread.most.time))
    return fmt::format("Each {} {}.", verb, format_duration(spread.most.time));
  const std::string median = finding.processes > 2 ? ", with a median of " + point_phrase(spread.median) : "";
  return fmt::format("Each {} {} to {}{}.", verb, point_phrase(spread.least), point_phrase(spread.most), median);
}

std::string straggler_sentence(const Report& report) {
  if (!report.straggler) return report.ranks_compared ? "No rank holds the others up, as far as CUDA shows." : "";
  const Straggler& straggler = *report.straggler;
  std::string text = fmt::format("The straggler is {}{}, {} behind the median rank. {}", process_phrase(straggler.who),
                                 report.hosts > 1 && !straggler.host.empty() ? " on " + straggler.host : "",
                                 format_duration(straggler.delay), cause_sentence(straggler));
  if (straggler.finding && *straggler.finding < report.findings.size()) {
    const Finding& finding = report.findings[*straggler.finding];
    text += fmt::format(" See finding {}, {} at {}.", *straggler.finding + 1, finding.rule,
                        describe_both_lines(finding.site));
  }
  if (straggler.also_slow > 0)
    text += fmt::format(" {} at least half as far behind.",
                        counted(straggler.also_slow, "other rank is", "other ranks are"));
  return text;
}

}  // namespace memtoll
