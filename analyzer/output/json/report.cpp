#include "analyzer/output/json/report.hpp"

#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/output/json/values.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

constexpr int kReportVersion = 1;

Json process_json(const ProcessSummary& process) {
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

Json straggler_json(const Straggler& straggler) {
  return {{"rank", or_null(straggler.who.rank)},  {"pid", or_null(straggler.who.pid)},
          {"host", or_null(straggler.host)},      {"delay_ns", straggler.delay},
          {"cause", word(straggler.cause)},       {"own_ns", straggler.own},
          {"median_ns", straggler.typical},       {"also_slow", straggler.also_slow},
          {"finding", or_null(straggler.finding)}};
}

}  // namespace

void write_json(const Report& report, const std::function<void(std::string_view)>& write) {
  Json sources;
  for (std::size_t at = 0; at < report.sources.size(); ++at)
    sources[std::string(word(static_cast<Source>(at)))] = word(report.sources[at]);
  const Json json{{"version", kReportVersion},
                  {"wall_ns", report.wall},
                  {"saving_ns", json_of(report.saving)},
                  {"saving_per_step_ns", report.time.loop ? json_of(report.time.step_saving) : Json()},
                  {"loop", json_of(report.time.loop)},
                  {"time", json_of(report.time.parts)},
                  {"time_of", {{"rank", or_null(report.time_of.rank)}, {"pid", or_null(report.time_of.pid)}}},
                  {"start_up_ns", report.time.loop ? Json(report.time.start_up) : Json()},
                  {"teardown_ns", report.time.loop ? Json(report.time.teardown) : Json()},
                  {"large_costs", json_of(report.time.large_costs)},
                  {"ranks", or_null(report.ranks)},
                  {"hosts", or_null(report.hosts)},
                  {"ranks_compared", report.ranks_compared},
                  {"straggler", report.straggler ? straggler_json(*report.straggler) : Json()},
                  {"totals", json_of(report.totals)},
                  {"findings", json_of(report.findings)},
                  {"not_worth_fixing", json_of(report.not_worth_fixing)},
                  {"not_seen", json_of(report.not_seen)},
                  {"sources", sources},
                  {"failed_calls", json_of(report.failed_calls)},
                  {"notes", report.notes}};
  const std::string head = dump(json, 2);
  write(std::string_view(head).substr(0, head.rfind('\n')));  // Without the closing brace.
  write(",\n  \"processes\": [");
  const char* separator = "\n    ";
  for (const ProcessSummary& process : report.processes)
    write(std::exchange(separator, ",\n    ") + dump(process_json(process), -1));
  write("\n  ]\n}\n");
}

}  // namespace memtoll
