#include "analyzer/model/timeline/captured_copies.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostCapturedSizes = 4096;
constexpr std::size_t kMostCapturedOfASize = 4096;

}  // namespace

std::optional<std::uint32_t> CapturedCopies::place(const Event& event, ApiTraits api, const Shape* shape) {
  if (shape == nullptr && api.role == ApiRole::copy && event.call.result == 0 && event.call.amount > 0) {
    if (locations_.size() >= kMostCapturedSizes) return std::nullopt;
    auto& known = locations_[event.call.amount];
    const std::size_t nth = captured_[event.call.amount]++;
    const std::uint32_t location = locator_.index_of(event.call);
    if (nth < known.size() && known[nth] != location) known[nth].reset();
    if (nth == known.size() && nth < kMostCapturedOfASize) known.emplace_back(location);
    return std::nullopt;
  }
  // Work that really runs, or a wait, shows that the capture has ended.
  if (!captured_.empty() && (shape != nullptr || is_wait(api.role))) captured_.clear();
  if (api.role != ApiRole::graph_launch || shape == nullptr) return std::nullopt;
  if (event.opens_call()) replayed_.clear();
  const auto known = shape->kind == OpKind::copy ? locations_.find(event.op.bytes) : locations_.end();
  if (known == locations_.end()) return std::nullopt;
  const std::size_t nth = replayed_[event.op.bytes]++;
  return nth < known->second.size() ? known->second[nth] : std::nullopt;
}

}  // namespace memtoll
