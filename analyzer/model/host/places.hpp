// Names what a host thread was doing, from its state and its stack.
#pragma once
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/model/host/host_use.hpp"

namespace memtoll {

class HostPlaces {
 public:
  HostPlaces(const Trace& trace, std::vector<HostPlace>& places) : trace_(trace), places_(places) {}

  // The index of the stretch's place in `places`, to which it is added if it is new.
  HostPlaceId index_of(const HostStretch& stretch);

 private:
  const Trace& trace_;
  std::vector<HostPlace>& places_;
  std::map<std::tuple<StackId, HostState, HostCause>, HostPlaceId> by_sample_;
  std::map<std::tuple<HostActivity, std::string, std::string>, HostPlaceId> by_name_;
};

}  // namespace memtoll
