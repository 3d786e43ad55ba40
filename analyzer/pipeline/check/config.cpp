// The config file: JSON, with comments.
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/pipeline/check/policy.hpp"

namespace memtoll::check {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kConfigVersion = 1;
constexpr std::size_t kLargestFile = 1 << 20;
constexpr int kDeepest = 8;

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) throw UserError(fmt::format("it cannot be read: {}.", std::strerror(errno)));
  text.resize(file.gcount());
  if (text.size() > kLargestFile) throw UserError("it is over 1 MiB, which is too large for a config file.");
  // The parser would take a NUL for the end, and pass over the rest.
  if (text.find('\0') != std::string::npos) throw UserError("it is not UTF-8 text. Save it as UTF-8.");
  return text;
}

Json parse_config(const std::string& text) {
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepest) throw UserError("it is nested too deeply for a config file.");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
      throw UserError(fmt::format("the key {} stands twice.", parsed.dump()));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, true, true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    constexpr std::size_t kLongest = 300;
    throw UserError(fmt::format("it is not valid JSON: {}.", message.substr(message.find("] ") + 2, kLongest)));
  }
}

std::string required_text(const Json& value, const std::string& name) {
  if (value.is_string() && !value.get_ref<const std::string&>().empty()) return value.get<std::string>();
  throw UserError(
      fmt::format("{} needs text in quotes, not {}.", name, value.is_structured() ? value.type_name() : value.dump()));
}

Suppression suppression_of(const Json& json, const std::string& name) {
  if (!json.is_object()) throw UserError(name + R"( must look like {"rule": "...", "reason": "..."}.)");
  static const std::map<std::string, std::string Suppression::*> kParts{{"rule", &Suppression::rule},
                                                                        {"file", &Suppression::file},
                                                                        {"function", &Suppression::function},
                                                                        {"reason", &Suppression::reason}};
  Suppression suppression;
  for (const auto& [key, value] : json.items()) {
    const auto part = kParts.find(key);
    if (part == kParts.end()) {
      throw UserError(
          fmt::format("{} has the unknown key \"{}\". Its keys are rule, file, function and reason.", name, key));
    }
    suppression.*part->second = required_text(value, fmt::format("\"{}\" of {}", key, name));
  }
  suppression.validate(name);
  return suppression;
}

void apply_setting(const std::string& key, const Json& value, Policy& policy) {
  const std::string name = '"' + key + '"';
  const Budget* budget = std::ranges::find_if(kBudgetsWithLimits, [&](Budget one) { return word(one) == key; });
  if (budget != std::end(kBudgetsWithLimits)) {
    policy.limits[*budget] = parse_limit(*budget, value.is_string() ? value.get<std::string>() : value.dump(), name);
  } else if (key == word(Budget::new_findings)) {
    policy.baseline = required_text(value, name);
  } else if (key == "suppress") {
    if (!value.is_array()) throw UserError(name + " needs a list in square brackets.");
    for (const Json& item : value) {
      policy.suppressions.push_back(
          suppression_of(item, fmt::format("suppression {}", policy.suppressions.size() + 1)));
    }
  } else if (key != "version") {
    std::string known;
    for (const Budget one : kBudgetsWithLimits) known += fmt::format("{}, ", word(one));
    throw UserError(fmt::format("the key {} is unknown. The keys are {}baseline, suppress and version.", name, known));
  }
}

}  // namespace

Policy read_policy(const std::string& path) {
  try {
    const Json json = parse_config(contents_of(path));
    if (!json.is_object()) throw UserError(R"(it must hold one object, such as {"max-pageable-bytes": "1GiB"}.)");
    if (const auto version = json.find("version"); version != json.end() && *version != kConfigVersion) {
      throw UserError(fmt::format("its version is {}, and this memtoll needs the number {} there.", version->dump(),
                                  kConfigVersion));
    }
    Policy policy;
    for (const auto& [key, value] : json.items()) apply_setting(key, value, policy);
    if (!policy.baseline.empty()) policy.baseline = std::filesystem::path(path).parent_path() / policy.baseline;
    return policy;
  } catch (const UserError& error) {
    throw UserError(fmt::format("config file {}: {}", path, error.what()));
  }
}

}  // namespace memtoll::check
