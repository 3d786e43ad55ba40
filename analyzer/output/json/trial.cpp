#include "analyzer/output/trial.hpp"

#include "analyzer/output/json/values.hpp"

namespace memtoll::trial {
namespace {

constexpr int kTrialVersion = 1;

Json runs_json(const Runs& runs) {
  Json all = Json::array();
  for (const Measurement& run : runs.all) {
    all.push_back({{"whole_ns", run.whole},
                   {"start_up_ns", or_null(run.start_up)},
                   {"peak_memory_bytes", run.peak_memory},
                   {"page_faults", run.page_faults}});
  }
  return {{"peak_memory_bytes", or_null(runs.peak_memory)}, {"page_faults", or_null(runs.page_faults)}, {"runs", all}};
}

Json change_json(const std::optional<diff::Change>& change) {
  if (!change) return {};
  return {{"without_ns", to_ns(change->before)},
          {"with_ns", to_ns(change->after)},
          {"expected", change->expected},
          {"low", change->low},
          {"high", change->high}};
}

Json candidate_json(const Candidate& candidate) {
  Json json{{"name", candidate.name},
            {"variables", candidate.variables},
            {"line", candidate.line},
            {"evidence", candidate.evidence},
            {"trap", or_null(candidate.trap)},
            {"verdict", word(candidate.verdict)},
            {"judged_by", candidate.whole ? Json(word(candidate.judged_by)) : Json()},
            {"whole", change_json(candidate.whole)},
            {"from_gpu_open", change_json(candidate.from_gpu_open)}};
  json.update(runs_json(candidate.runs));
  return json;
}

}  // namespace

std::string render_json(const Trial& trial) {
  Json settings = Json::array(), skipped = Json::array();
  for (const Candidate& candidate : trial.candidates) settings.push_back(candidate_json(candidate));
  for (const Skipped& one : trial.skipped) skipped.push_back({{"name", one.name}, {"reason", one.reason}});
  return dump({{"version", kTrialVersion},
               {"command", trial.command},
               {"ending", word(trial.ending)},
               {"rounds", trial.rounds},
               {"best", trial.best ? Json(trial.candidates[*trial.best].name) : Json()},
               {"baseline", runs_json(trial.baseline)},
               {"settings", settings},
               {"skipped", skipped},
               {"other_findings", trial.other_findings},
               {"not_seen", trial.not_seen},
               {"notes", trial.notes}}) +
         '\n';
}

}  // namespace memtoll::trial
