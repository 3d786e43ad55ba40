#include "analyzer/pipeline/diff/diff.hpp"
#include "analyzer/base/arithmetic.hpp"
#include "analyzer/output/diff.hpp"
#include "analyzer/output/json/values.hpp"

namespace memtoll::diff {
namespace {

using memtoll::json_of;

constexpr int kDiffVersion = 1;

Json json_of(const Run& run, std::size_t runs_timed) {
  return {{"path", run.name},
          {"summary", !run.events},
          {"processes", run.report.processes.size()},
          {"runs", run.runs_in_folder},
          {"runs_timed", runs_timed},
          {"loop", json_of(run.report.time.loop)},
          {"wall_ns", run.report.wall},
          {"active_ns", run.active},
          {"blocked_ns", run.report.costs.most_blocked},
          {"pageable_bytes", run.report.costs.pageable_bytes},
          {"saving_ns", json_of(run.report.saving)},
          {"totals", json_of(run.report.totals)},
          {"not_seen", json_of(run.report.not_seen)}};
}

Json json_of(const FindingChange& change) {
  Json json{{"status", word(change.status)}, {"certain", change.certain}};
  const auto add = [&](const std::string& key, const std::vector<const Finding*>& findings) {
    json[key] = findings.empty() ? Json() : json_of(*findings.front());
    Json more = Json::array();
    for (std::size_t at = 1; at < findings.size(); ++at) more.push_back(json_of(*findings[at]));
    json["more_" + key] = more;
  };
  add("before", change.before);
  add("after", change.after);
  const Finding* unreported = change.before.empty() || change.after.empty() ? change.unreported : nullptr;
  json["unreported"] = unreported == nullptr ? Json()
                                             : Json{{"line", or_null(unreported->site.line)},
                                                    {"count", unreported->count},
                                                    {"bytes", unreported->bytes},
                                                    {"blocked_ns", unreported->blocked},
                                                    {"held_ns", unreported->held()}};
  json["predicted_saving_ns"] = json_of(change.predicted);
  json["added_ns"] = change.added;
  json["predicted_saving_per_step_ns"] = json_of(change.step_predicted);
  json["not_seen"] = brief_json_of(change.gaps);
  return json;
}

Json json_of(Agreement agreement) { return agreement == Agreement::none ? Json() : Json(word(agreement)); }

Json json_of(const Diff& diff, const Change& change) {
  return {{"of", diff.steps ? "step" : "total"},
          {"low", change.low},
          {"expected", change.expected},
          {"high", change.high},
          {"drift", change.drift}};
}

Json json_of(const StepSide& side, double step) {
  return {{"steps", side.steps},          {"mean_step_ns", to_ns(step)},  {"time", json_of(side.parts)},
          {"start_up_ns", side.start_up}, {"teardown_ns", side.teardown}, {"outlier_ns", side.outlier}};
}

Json json_of(const StepDiff& steps) {
  return {{"before", json_of(steps.before, steps.change.before)},
          {"after", json_of(steps.after, steps.change.after)},
          {"work_ratio", steps.work.ratio},
          {"saving_ns", json_of(steps.real)},
          {"predicted_saving_ns", json_of(steps.predicted)},
          {"added_ns", steps.added},
          {"recorder_ns", steps.recorder},
          {"against_prediction", json_of(steps.agreement)}};
}

Json json_of(const Diff& diff, const MeasuredSaving& real) {
  return {{"saving_ns", real.saving},
          {"recorder_ns", real.recorder},
          {"measured_on", real.start_up_ends ? "after_start_up" : "cuda_activity"},
          {"start_up_ends_at", real.start_up_ends ? Json(describe(*real.start_up_ends)) : Json()},
          {"before_ns", real.before},
          {"after_ns", real.after},
          {"against_prediction", json_of(diff.agreement)}};
}

Json json_of(const Latency& latency) {
  if (latency.calls == 0) return {};
  return {{"calls", latency.calls},
          {"total_ns", latency.total},
          {"mean_ns", latency.mean()},
          {"median_ns", or_null(latency.median)}};
}

Json json_of(const CopyCost& cost) {
  if (cost.copies == 0) return {};
  return {
      {"copies", cost.copies},
      {"bytes", cost.bytes},
      {"gpu_ns", cost.gpu},
      {"bytes_per_second", cost.gpu > 0 ? Json(bytes_a_second(static_cast<double>(cost.bytes), cost.gpu)) : Json()}};
}

Json json_of(const Machines& machines) {
  Json facts = Json::array(), apis = Json::array(), rates = Json::array();
  for (const FactChange& fact : machines.facts) {
    facts.push_back(
        {{"key", fact.key}, {"of", fact.of_gpu ? "gpu" : "machine"}, {"before", fact.before}, {"after", fact.after}});
  }
  for (const ApiChange& api : machines.apis) {
    apis.push_back({{"api", api.api}, {"before", json_of(api.before)}, {"after", json_of(api.after)}});
  }
  for (const auto& [kind, before, after] : machines.rates) {
    rates.push_back({{"direction", word(kind.direction)},
                     {"host_memory", kind.host_memory == MemoryKind::unknown ? Json() : Json(word(kind.host_memory))},
                     {"size_class", kind.size_class},
                     {"before", json_of(before)},
                     {"after", json_of(after)}});
  }
  return {{"differ", machines.differ}, {"facts", facts}, {"apis", apis}, {"bandwidth", rates}};
}

}  // namespace

std::string render_json(const Diff& diff) {
  Json findings = Json::array();
  for (const FindingChange& change : diff.changes) findings.push_back(json_of(change));
  const bool measured = diff.work.measure != WorkMeasure::none;
  return dump({{"version", kDiffVersion},
               {"verdict", word(diff.verdict)},
               {"could_not_tell", or_null(diff.doubt)},
               {"change", diff.change ? json_of(diff, *diff.change) : Json()},
               {"steps", diff.steps ? json_of(*diff.steps) : Json()},
               {"predicted_saving_ns", json_of(diff.predicted)},
               {"added_ns", diff.added},
               {"real", diff.real ? json_of(diff, *diff.real) : Json()},
               {"work", {{"ratio", diff.work.ratio}, {"by", measured ? Json(word(diff.work.measure)) : Json()}}},
               {"findings", findings},
               {"before", json_of(*diff.before, diff.runs_before)},
               {"after", json_of(*diff.after, diff.runs_after)},
               {"machines", json_of(diff.machines)},
               {"notes", diff.notes}}) +
         '\n';
}

}  // namespace memtoll::diff
