#include "analyzer/pipeline/stats/stats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::tables {
namespace {

const Spec& find_spec(const std::string& name) {
  std::string spelled = name;
  std::ranges::replace(spelled, '-', '_');
  for (const Spec& spec : all_specs()) {
    if (!name.empty() && (spec.name == spelled || spec.old_name == name)) return spec;
  }
  throw UserError(fmt::format("There is no table called '{}'. `memtoll stats --list` shows them.", name));
}

void apply_table_setting(const Spec& spec, Settings& settings, std::string_view text) {
  const std::size_t equals = std::min(text.find('='), text.size());
  const auto setting = settings.find(text.substr(0, equals));
  if (setting == settings.end()) {
    std::string known;
    for (const auto& [name, value] : settings) known += fmt::format(":{}={}", name, value);
    throw UserError(fmt::format("{0} has no setting '{1}'. With all of its settings it is {0}{2}.", spec.name,
                                text.substr(0, equals), known));
  }
  const std::string_view digits = text.substr(std::min(equals + 1, text.size()));
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    throw UserError(fmt::format("{}:{} needs a whole number, as in {}=10.", spec.name, setting->first, setting->first));
  }
  setting->second = value;
}

std::string sentence(std::string_view opening, const NotSeen& entry) {
  return fmt::format("{}. {}{}{}", opening, entry.reason, entry.next_step.empty() ? "" : " ", entry.next_step);
}

std::string why_missing(const Trace& trace, const Spec& spec) {
  for (const Source source : spec.needs) {
    if (trace.source(source).recorded()) continue;
    return sentence("Could not see " + coverage::name_sources({source}),
                    coverage::describe_reason(trace.source(source), trace.facts));
  }
  return {};
}

}  // namespace

void Result::for_each_row(const std::function<void(const Cells&)>& visit) const {
  std::uint64_t visited = 0;
  builder->rows([&](const Cells& cells) {
    visit(cells);
    return ++visited != limit;
  });
}

void StatsBuilder::request(const std::string& name, const std::vector<std::string>& settings,
                           std::optional<std::int64_t> rows) {
  const Spec& spec = find_spec(name);
  Settings values = spec.settings;
  if (rows) values["rows"] = *rows;
  for (const std::string& setting : settings) apply_table_setting(spec, values, setting);
  tables_.push_back({&spec, spec.make(values), static_cast<std::uint64_t>(values["rows"])});
  visibilities_.emplace_back();
}

void StatsBuilder::add(const Trace& trace) {
  for (std::size_t index = 0; index < tables_.size(); ++index) {
    tables_[index].builder->add(trace);
    const std::string missing = why_missing(trace, *tables_[index].spec);
    visibilities_[index].seen |= missing.empty();
    if (visibilities_[index].missing.empty()) visibilities_[index].missing = missing;
  }
  for (const auto& [name, loss] : trace.losses) {
    const auto [sum, first] = losses_.try_emplace(name, loss);
    if (!first)
      sum->second.count =
          loss.count && sum->second.count ? std::optional(*loss.count + *sum->second.count) : std::nullopt;
  }
  unfinished_ |= !trace.ended_cleanly();
}

Stats StatsBuilder::finish(std::vector<std::string> notes, bool filtered) {
  for (std::size_t index = 0; index < tables_.size(); ++index) {
    Result& table = tables_[index];
    const auto& [seen, missing] = visibilities_[index];
    table.total_rows = table.builder->seal();
    const std::string_view nothing = filtered ? "Nothing of this kind passes the filters." : table.spec->if_empty;
    if (table.total_rows == 0) table.why_empty = seen || missing.empty() ? std::string(nothing) : missing;
    if (!missing.empty() && table.why_empty != missing)
      notes.push_back(fmt::format("{} is incomplete. {}", table.spec->name, missing));
  }
  for (const auto& [name, loss] : losses_) {
    const NotSeen entry = coverage::describe_loss(name, loss);
    notes.push_back(sentence(
        fmt::format("Left out: {}{}", entry.what, loss.count ? " (" + format_count(*loss.count) + ")" : ""), entry));
  }
  if (unfinished_)
    notes.emplace_back("A process is still running, or did not end cleanly. Its last events may be missing.");
  return {std::move(tables_), std::move(notes)};
}

}  // namespace memtoll::tables
