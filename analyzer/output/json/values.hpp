// The JSON for the values that `report`, `diff` and `check` share.
#pragma once
#include <nlohmann/json.hpp>
#include <string>

#include "analyzer/findings/report.hpp"

namespace memtoll {

using Json = nlohmann::ordered_json;

// Null stands for a value that is absent, empty or 0.
template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::string& text);
Json or_null(std::uint64_t number);

Json json_of(const Saving& saving);
Json json_of(const std::vector<LargeCost>& costs);
Json json_of(const std::optional<Loop>& loop);
Json json_of(const TimeParts& parts);
Json json_of(const Totals& totals);
Json json_of(const std::optional<LibraryLine>& library);
Json json_of(const Finding& finding);
Json json_of(const std::vector<Finding>& findings);
Json json_of(const std::vector<NotSeen>& entries);
Json json_of(const std::vector<FailedCalls>& calls);
Json brief_json_of(const std::vector<NotSeen>& gaps);  // Only each entry's code and sentences.

// The text is ASCII only, so that no name can steer the terminal that shows it. An indent of -1 gives one line.
std::string dump(const Json& json, int indent = 2);

}  // namespace memtoll
