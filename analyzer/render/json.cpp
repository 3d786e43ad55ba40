#include "analyzer/render/json.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "analyzer/render/phrases.hpp"
#include "analyzer/support/arithmetic.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(std::uint64_t number) { return number == 0 ? Json() : Json(number); }

Json json_of(const CopyTotal& total) { return {{"copies", total.copies}, {"bytes", total.bytes}}; }

Json json_of(const Saving& saving) {
  return {{"low", saving.low}, {"expected", saving.expected}, {"high", saving.high}};
}

Json json_of(const UmTotals& um) {
  Json by_cause = Json::object();
  for (const auto& [cause, bytes] : um.bytes_by_cause) by_cause[std::string(word(cause))] = bytes;
  return {{"htod_bytes", or_null(um.htod_bytes)},
          {"dtoh_bytes", or_null(um.dtoh_bytes)},
          {"gpu_faults", or_null(um.gpu_faults)},
          {"cpu_faults", or_null(um.cpu_faults)},
          {"htod_migrations", or_null(um.htod_migrations)},
          {"dtoh_migrations", or_null(um.dtoh_migrations)},
          {"bytes_by_cause", by_cause}};
}

Json json_of(const Totals& totals) {
  Json json = json_of(totals.all);
  for (std::size_t at = 0; at < totals.by_direction.size(); ++at) {
    const auto direction = static_cast<Direction>(at);
    if (direction == Direction::unknown && totals.by_direction[at].copies == 0) continue;
    json["by_direction"][std::string(word(direction))] = json_of(totals.by_direction[at]);
  }
  json["by_memory_kind"] = Json::object();
  for (const auto& [kinds, total] : totals.by_memory_kind) {
    json["by_memory_kind"][std::string(word(kinds.first)) + "->" + std::string(word(kinds.second))] = json_of(total);
  }
  json["pageable_copies"] = totals.pageable_copies;
  json["unknown_kind_copies"] = copies_of_unknown_kind(totals);
  json["kernels"] = totals.kernels;
  json["memsets"] = totals.memsets;
  json["api_calls"] = totals.calls;
  json["um"] = json_of(totals.um);
  return json;
}

Json json_of(const Frame& frame) {
  return {{"file", or_null(frame.file)},
          {"line", or_null(frame.line)},
          {"function", or_null(frame.function)},
          {"module", or_null(frame.module)},
          {"language", word(frame.language)}};
}

Json json_of(const NotSeen& entry) {
  Json sources = Json::array();
  for (const Source source : entry.sources) sources.push_back(word(source));
  return {{"what", entry.what},     {"sources", sources},           {"state", word(entry.state)}, {"code", entry.code},
          {"reason", entry.reason}, {"next_step", entry.next_step}, {"lost", or_null(entry.lost)}};
}

Json json_of(const ProcessSummary& process) {
  Json devices = Json::array();
  for (const auto& [number, facts] : process.devices)
    devices.push_back({{"device", number}, {"name", or_null(facts.text(fact::name))}});
  return {{"path", process.path},
          {"format", word(process.format)},
          {"pid", or_null(process.facts.number(fact::pid))},
          {"rank", or_null(process.facts.number(fact::rank))},
          {"host", or_null(process.facts.text(fact::host))},
          {"program", or_null(program_name(process))},
          {"exit_status", or_null(process.facts.number(fact::exit_status))},
          {"command_status", or_null(process.facts.number(fact::command_status))},
          {"command_signal", or_null(process.facts.number(fact::command_signal))},
          {"wall_ns", length(process.lifetime)},
          {"active_ns", length(process.active)},
          {"gpu_busy_ns", process.gpu_busy},
          {"blocked_ns", process.blocked},
          {"busy_ns", process.busy},
          {"kernels_ns", process.kernels},
          {"collective_ns", process.collective},
          {"saving_ns", json_of(process.saving)},
          {"devices", devices}};
}

Json json_of(const Spread& spread) {
  const auto point = [](const Spread::Point& at) {
    return Json{{"ns", at.time}, {"rank", or_null(at.who.rank)}, {"pid", or_null(at.who.pid)}};
  };
  return {{"least", point(spread.least)}, {"median", point(spread.median)}, {"most", point(spread.most)}};
}

Json json_of(const FindingSpread& spread) {
  return {{"blocked", json_of(spread.blocked)},
          {"saving", json_of(spread.saving)},
          {"ranks", or_null(spread.ranks)},
          {"rank_list", or_null(spread.rank_list)}};
}

Json json_of(const Straggler& straggler) {
  return {{"rank", or_null(straggler.who.rank)},  {"pid", or_null(straggler.who.pid)},
          {"host", or_null(straggler.host)},      {"delay_ns", straggler.delay},
          {"cause", word(straggler.cause)},       {"own_ns", straggler.own},
          {"median_ns", straggler.typical},       {"also_slow", straggler.also_slow},
          {"finding", or_null(straggler.finding)}};
}

Json json_of(const Site& site);
Json json_of(const Finding& finding);
Json json_of(const FailedCalls& calls);

template <class T>
Json json_of(const std::vector<T>& items) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(json_of(item));
  return array;
}

Json json_of(const Site& site) {
  return {{"file", or_null(site.file)},     {"line", or_null(site.line)}, {"function", or_null(site.function)},
          {"module", or_null(site.module)}, {"via", or_null(site.via)},   {"note", or_null(site.note)},
          {"stack", json_of(site.stack)}};
}

Json json_of(const Finding& finding) {
  Json details = Json::object();
  for (const auto& [key, detail] : finding.details)
    details[key] = std::visit([](const auto& value) { return Json(value); }, detail);
  const auto steps = static_cast<Ns>(finding.steps);
  const Saving& saving = finding.saving;
  return {
      {"rule", finding.rule},
      {"suspected", finding.suspected},
      {"count", finding.count},
      {"bytes", finding.bytes},
      {"blocked_ns", finding.blocked},
      {"waited_ns", finding.waited},
      {"saving_ns", json_of(saving)},
      {"steps", or_null(finding.steps)},
      {"saving_per_step_ns",
       steps > 0 ? json_of(Saving{saving.low / steps, saving.expected / steps, saving.high / steps}) : Json()},
      {"needs_other_fixes", finding.needs_earlier},
      {"processes", finding.processes},
      {"spread", finding.spread ? json_of(*finding.spread) : Json()},
      {"site", json_of(finding.site)},
      {"other_sites", json_of(finding.other_sites)},
      {"other_rules", finding.other_rules},
      {"range", or_null(finding.range)},
      {"what", finding.what},
      {"why", finding.why},
      {"fix", finding.fix},
      {"price", or_null(finding.price)},
      {"trap", or_null(finding.trap)},
      {"basis", or_null(finding.basis)},
      {"details", details},
      {"table",
       finding.table.rows.empty() ? Json() : Json{{"columns", finding.table.columns}, {"rows", finding.table.rows}}}};
}

Json json_of(const FailedCalls& calls) {
  return {{"api", calls.api},     {"code", calls.code},          {"error", or_null(calls.error)},
          {"count", calls.count}, {"site", json_of(calls.site)}, {"harmless", calls.harmless}};
}

// ASCII only, so that no name can steer the terminal that shows it.
std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

void write_json(const Report& report, const std::function<void(std::string_view)>& write) {
  Json sources;
  for (std::size_t at = 0; at < report.sources.size(); ++at)
    sources[std::string(word(static_cast<Source>(at)))] = word(report.sources[at]);
  const Json json{{"version", kReportVersion},
                  {"wall_ns", report.wall},
                  {"saving_ns", json_of(report.saving)},
                  {"ranks", or_null(report.ranks)},
                  {"hosts", or_null(report.hosts)},
                  {"ranks_compared", report.ranks_compared},
                  {"straggler", report.straggler ? json_of(*report.straggler) : Json()},
                  {"totals", json_of(report.totals)},
                  {"findings", json_of(report.findings)},
                  {"not_worth_fixing", json_of(report.not_worth_fixing)},
                  {"not_seen", json_of(report.not_seen)},
                  {"sources", sources},
                  {"failed_calls", json_of(report.failed_calls)},
                  {"notes", report.notes}};
  const std::string head = text_of(json, 2);
  write(std::string_view(head).substr(0, head.rfind('\n')));  // Without the closing brace.
  write(",\n  \"processes\": [");
  const char* separator = "\n    ";
  for (const ProcessSummary& process : report.processes)
    write(std::exchange(separator, ",\n    ") + text_of(json_of(process), -1));
  write("\n  ]\n}\n");
}

std::string render_json(const Report& report) {
  std::string text;
  write_json(report, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace memtoll
