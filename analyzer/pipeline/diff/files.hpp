// Pairs the source files of two runs, even if their checkouts lie in different folders.
#pragma once
#include <map>
#include <set>
#include <string>

namespace memtoll::diff {

// Maps paths of `before` to paths of `after`, one to one.
std::map<std::string, std::string> pair_files(const std::set<std::string>& before, const std::set<std::string>& after);

}  // namespace memtoll::diff
