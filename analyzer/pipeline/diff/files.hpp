// Tells which source file of one run is which of another, though the checkouts lie in different folders.
#pragma once
#include <map>
#include <set>
#include <string>

namespace memtoll::diff {

// From a path of `before` to its path in `after`. No two share one.
std::map<std::string, std::string> pair_files(const std::set<std::string>& before, const std::set<std::string>& after);

}  // namespace memtoll::diff
