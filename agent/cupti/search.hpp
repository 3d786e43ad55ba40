// Lists the places where a CUPTI library may be.
#pragma once
#include <string>
#include <vector>

namespace memtoll::agent {

// Returns names for dlopen, best first. If MEMTOLL_CUPTI is set, it is the only one. Otherwise the order is: libraries
// that the process has already loaded, those in its Python packages, those on the loader's search path, and those in
// installed toolkits. Newer versions come before older ones.
std::vector<std::string> cupti_candidates();

}  // namespace memtoll::agent
