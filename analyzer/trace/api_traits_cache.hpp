#pragma once
#include <optional>
#include <vector>

#include "analyzer/trace/trace.hpp"
#include "memtoll/api.hpp"

namespace memtoll {

// Gives api_traits() for the names of a trace, and works out each only once.
class ApiTraitsCache {
 public:
  explicit ApiTraitsCache(const Trace& trace) : trace_(trace), traits_(trace.name_count()) {}

  ApiTraits of(NameId api) {
    std::optional<ApiTraits>& traits = traits_[api];
    if (!traits) traits = api_traits(trace_.name(api));
    return *traits;
  }

 private:
  const Trace& trace_;
  std::vector<std::optional<ApiTraits>> traits_;
};

}  // namespace memtoll
