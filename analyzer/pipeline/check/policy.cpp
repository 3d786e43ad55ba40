#include "analyzer/pipeline/check/policy.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/settings.hpp"
#include "reports/rule.hpp"

namespace memtoll::check {
namespace {

using Factor = std::pair<std::string_view, double>;

constexpr double kKiB = 1024;
constexpr Factor kSizes[] = {{"", 1},
                             {"b", 1},
                             {"kb", 1e3},
                             {"mb", 1e6},
                             {"gb", 1e9},
                             {"tb", 1e12},
                             {"k", kKiB},
                             {"m", kKiB* kKiB},
                             {"g", kKiB* kKiB* kKiB},
                             {"kib", kKiB},
                             {"mib", kKiB* kKiB},
                             {"gib", kKiB* kKiB* kKiB},
                             {"tib", kKiB* kKiB* kKiB* kKiB}};
constexpr Factor kCounts[] = {{"", 1}};
constexpr double kLargest = 9e18;

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first));
}

bool fits(const std::string& pattern, const char* text) {
  return pattern == text || fnmatch(pattern.c_str(), text, FNM_NOESCAPE) == 0;
}

// A checkout can lie anywhere, so a pattern may start at any folder of the path.
bool fits_path(std::string pattern, std::string path) {
  std::ranges::replace(pattern, '\\', '/');
  std::ranges::replace(path, '\\', '/');
  if (pattern.starts_with("./")) pattern.erase(0, 2);
  if (pattern.ends_with('/')) pattern += '*';
  for (std::size_t at = 0; at < path.size(); ++at) {
    if ((at == 0 || path[at - 1] == '/') && fits(pattern, &path[at])) return true;
  }
  return false;
}

}  // namespace

Unit unit_of(Budget budget) {
  switch (budget) {
    case Budget::blocked_time:
    case Budget::saving:
    case Budget::step_time:
    case Budget::step_blocked_time:
    case Budget::step_saving:
      return Unit::ns;
    case Budget::pageable_bytes:
    case Budget::step_pageable_bytes:
      return Unit::bytes;
    default:
      return Unit::count;
  }
}

std::string_view summary_of(Budget budget) {
  constexpr std::string_view kSummaries[] = {"The time for which copies block the host, in the worst process",
                                             "The bytes copied to or from pageable memory",
                                             "The unified-memory faults of GPU and CPU together",
                                             "The host's page faults inside copies",
                                             "The time that fixing the findings would save",
                                             "The number of times that the host waits for the GPU",
                                             "The mean time of one step of the loop",
                                             "The time for which copies block the host in one step",
                                             "The bytes copied to or from pageable memory in one step",
                                             "The copies in one step",
                                             "The number of times that the host waits for the GPU in one step",
                                             "The time that fixing the findings would save in one step",
                                             "The findings that the baseline does not have"};
  return kSummaries[static_cast<std::size_t>(budget)];
}

std::string format_amount(Budget budget, std::uint64_t amount) {
  if (unit_of(budget) == Unit::ns) return format_duration(static_cast<Ns>(amount));
  return unit_of(budget) == Unit::bytes ? format_bytes(amount) : format_count(amount);
}

Limit parse_limit(Budget budget, std::string_view text, std::string_view name) {
  const Unit unit = unit_of(budget);
  if (unit == Unit::ns) {
    const std::optional<Ns> time = setting::parse_time_with_unit(text);
    if (time && *time >= 0) return {static_cast<std::uint64_t>(*time)};
  }
  if (budget == Budget::step_time)
    throw UserError(fmt::format("{} needs a time with a unit, such as 1.5s or 200ms, not '{}'.", name, text));
  const std::string whole = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(whole.data(), whole.data() + whole.size(), number);
  std::string suffix = trimmed(std::string_view(end, whole.data() + whole.size()));
  if (unit == Unit::bytes) {
    std::ranges::transform(suffix, suffix.begin(), [](unsigned char letter) { return std::tolower(letter); });
  }
  if (error == std::errc() && !std::signbit(number) && number <= kLargest) {
    if (unit == Unit::ns && suffix == "%" && number <= 100) return {.share = number / 100};
    using Factors = std::span<const Factor>;
    for (const auto& [word, factor] : unit == Unit::bytes ? kSizes : unit == Unit::count ? kCounts : Factors()) {
      // "1.000" may mean a thousand.
      const bool is_whole = factor > 1 || number == 0 || (number == std::floor(number) && !whole.ends_with(".000"));
      if (suffix != word || !is_whole || number * factor > kLargest) continue;
      return {static_cast<std::uint64_t>(std::llround(number * factor))};
    }
  }
  constexpr std::string_view kForms[] = {"a time with a unit, such as 1.5s or 200ms, or a share such as 5%",
                                         "a size, such as 4096, 100MB or 1.5GiB", "a whole number, such as 0 or 5000"};
  throw UserError(fmt::format("{} needs {}, not '{}'.", name, kForms[static_cast<std::size_t>(unit)], text));
}

bool Suppression::covers(std::string_view rule_id) const {
  return rule.empty() || fits(rule, std::string(rule_id).c_str());
}

bool Suppression::covers(const Site& site) const {
  const std::string path = site.file.empty() ? site.module.substr(0, site.module.rfind("+0x")) : site.file;
  const auto fits_place = [&](const std::string& in_file, const std::string& in_function) {
    return (file.empty() || fits_path(file, in_file)) && (function.empty() || fits(function, in_function.c_str()));
  };
  if (fits_place(path, site.function)) return true;
  // A call on a framework's own thread is shown at the line where the user's thread stood. The frame that made it was
  // the site in earlier releases.
  if (site.line != 0 && !site.stack.empty() && site.stack.front().language == Language::native) {
    const Frame& own = site.stack.front();
    if (own.line == 0 && fits_place(own.file.empty() ? own.module : own.file, own.function)) return true;
  }
  if (!site.library) return false;
  // "utils.py" means the user's own, so a pattern must name the package. But where a PyTorch trace has stripped the
  // path, the library's line was the site in earlier releases, and what suppressed it then still does.
  const LibraryLine& library = *site.library;
  const bool is_meant =
      file.find(library.package + '/') != std::string::npos || library.file.starts_with(library.package);
  return is_meant && fits_place(library.file, library.function);
}

std::string Suppression::describe() const {
  std::string text = rule.empty() ? "everything" : rule;
  if (!function.empty()) text += " in " + function;
  if (!file.empty()) text += (function.empty() ? " in " : " of ") + file;
  return text;
}

void Suppression::validate(std::string_view name) const {
  if (rule.empty() && file.empty() && function.empty()) {
    throw UserError(fmt::format("{} needs a rule, a file or a function.", name));
  }
  if (trimmed(reason).empty()) throw UserError(fmt::format("{} needs a reason.", name));
  if (std::ranges::none_of(all_rules(), [&](const Rule& known) { return covers(known.id); })) {
    throw UserError(fmt::format("{} names no rule: '{}'. `memtoll explain` lists the rules.", name, rule));
  }
}

Suppression parse_suppression(std::string_view text) {
  const auto cut = [](std::string_view& rest, char separator) {
    const std::size_t at = std::min(rest.find(separator), rest.size());
    std::string head = trimmed(rest.substr(0, at));
    rest.remove_prefix(std::min(at + 1, rest.size()));
    return head;
  };
  std::string_view reason = text;
  const std::string place = cut(reason, '=');
  std::string_view rest = place;
  Suppression suppression{
      .rule = cut(rest, ':'), .file = cut(rest, ':'), .function = trimmed(rest), .reason = trimmed(reason)};
  suppression.validate(fmt::format("--suppress '{}', as RULE:FILE:FUNCTION=REASON,", text));
  return suppression;
}

}  // namespace memtoll::check
