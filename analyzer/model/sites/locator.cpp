#include "analyzer/model/sites/locator.hpp"

#include <utility>

namespace memtoll {

std::uint32_t Locator::index_of(const Call& call) {
  const auto [known, added] = by_stack_.try_emplace(std::uint64_t{call.stack} << 32U | call.api);
  if (!added) return known->second;
  Location location = locate(trace_, call.stack, call.api);
  const auto next = static_cast<std::uint32_t>(locations_.size());
  // One line can run several operations, such as a clone and a sum, each with a fix of its own.
  const auto [site, is_new] = by_site_.try_emplace(site_key(location.site) + '\n' + location.site.via, next);
  if (is_new) locations_.push_back(std::move(location));
  return known->second = site->second;
}

}  // namespace memtoll
