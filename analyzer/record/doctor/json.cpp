#include <nlohmann/json.hpp>

#include "analyzer/record/doctor/diagnosis.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

using Json = nlohmann::ordered_json;

void add_facts(Json& object, const Facts& facts) {
  for (const auto& [key, text] : facts.values) {
    const bool always_text = key == fact::cpu_numa_nodes || key == fact::host;
    const std::optional<std::int64_t> number = always_text ? std::nullopt : facts.number(key);
    object[key] = number ? Json(*number) : Json(text);
  }
}

}  // namespace

std::string as_json(const Diagnosis& diagnosis) {
  Json out{{"version", 1},
           {"memtoll", MEMTOLL_VERSION},
           {"can_record", diagnosis.can_record()},
           {"machine", Json::object()},
           {"gpus", Json::array()},
           {"checks", Json::array()}};
  add_facts(out["machine"], diagnosis.machine);
  for (const auto& [ordinal, facts] : diagnosis.gpus)
    add_facts(out["gpus"].emplace_back(Json{{"device", ordinal}}), facts);
  for (const Check& check : diagnosis.checks) {
    out["checks"].push_back({{"name", check.name},
                             {"status", word(check.status)},
                             {"message", check.message},
                             {"fix", check.fix.empty() ? Json() : Json(check.fix)}});
  }
  return out.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace memtoll::doctor
