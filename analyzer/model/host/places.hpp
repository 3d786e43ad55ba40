// Names what a host thread was doing, from its state and its stack.
#pragma once
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/model/host/host_use.hpp"
#include "analyzer/model/sites/usual_stacks.hpp"

namespace memtoll {

// Whether the thread stands in Python's own code for threads, futures or queues. It then waits for another of the
// program's threads, and not for a library's helper.
bool waits_in_python(const Stack& stack);

class HostPlaces {
 public:
  HostPlaces(const Trace& trace, std::vector<HostPlace>& places) : trace_(trace), places_(places) {}

  // The index of the stretch's place in `places`, to which it is added if it is new.
  HostPlaceId index_of(const HostStretch& stretch);

 private:
  HostPlaceId find_or_add(const HostStretch& stretch);

  const Trace& trace_;
  std::vector<HostPlace>& places_;
  std::map<std::tuple<StackId, HostState, HostCause>, UsualStacks::Use> by_sample_;
  UsualStacks usual_;
  std::map<std::tuple<HostActivity, std::string, std::string>, HostPlaceId> by_name_;
};

}  // namespace memtoll
