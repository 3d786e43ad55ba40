#include "analyzer/findings/finding.hpp"

#include <iterator>
#include <sstream>
#include <utility>

namespace memtoll {
namespace {

constexpr const char* kSwitch = "switch";
constexpr const char* kFormerRules = "former_rules";
constexpr const char* kIdleForInput = "idle_for_input_ns";

template <class T>
std::optional<T> take(Details& details, const char* key) {
  auto entry = details.extract(key);
  T* value = entry ? std::get_if<T>(&entry.mapped()) : nullptr;
  return value != nullptr ? std::optional(std::move(*value)) : std::nullopt;
}

}  // namespace

Details Finding::published_details() const {
  Details all = details;
  if (!library_switch.empty()) all[kSwitch] = library_switch;
  if (idle_for_input) all[kIdleForInput] = *idle_for_input;
  std::string ids;
  for (const std::string& id : former_rules) ids += ids.empty() ? id : ' ' + id;
  if (!ids.empty()) all[kFormerRules] = ids;
  return all;
}

void Finding::set_published_details(Details all) {
  library_switch = take<std::string>(all, kSwitch).value_or("");
  idle_for_input = take<std::int64_t>(all, kIdleForInput);
  std::istringstream ids(take<std::string>(all, kFormerRules).value_or(""));
  former_rules.assign(std::istream_iterator<std::string>(ids), {});
  details = std::move(all);
}

}  // namespace memtoll
