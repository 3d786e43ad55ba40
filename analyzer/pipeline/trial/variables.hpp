// Adds a setting to the environment that the user already has. Some variables hold a list of keys, and are merged.
#pragma once
#include <map>
#include <string>

namespace memtoll::trial {

using Variables = std::map<std::string, std::string>;

// The user's own assignment, or entry of a list, that `name=value` would override. Empty if there is none.
std::string overridden_by(const Variables& environment, const std::string& name, const std::string& value);

// The variables that must change for `name=value` to hold, with their whole new values. A list keeps its other keys.
// The result is empty if it holds already.
Variables changes_for(const Variables& environment, const std::string& name, const std::string& value);

}  // namespace memtoll::trial
