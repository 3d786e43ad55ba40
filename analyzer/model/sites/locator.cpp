#include "analyzer/model/sites/locator.hpp"

#include <utility>

namespace memtoll {

std::uint32_t Locator::index_of(const Call& call) {
  const auto [known, added] = by_stack_.try_emplace(std::uint64_t{call.stack} << 32U | call.api);
  UsualStacks::Use& use = known->second;
  if (added) {
    Location location = locate(trace_, call.stack, call.api);
    const auto next = static_cast<std::uint32_t>(locations_.size());
    // One line can run several operations, such as a clone and a sum, each with a fix of its own.
    const auto [site, is_new] = by_site_.try_emplace(site_key(location.site) + '\n' + location.site.via, next);
    if (is_new) locations_.push_back(std::move(location));
    use.place = site->second;
  }
  // A borrowed site is another thread's, and so is its stack.
  if (usual_.count(use) && !locations_[use.place].borrowed)
    locations_[use.place].site.stack = locate(trace_, call.stack, call.api).site.stack;
  return use.place;
}

}  // namespace memtoll
