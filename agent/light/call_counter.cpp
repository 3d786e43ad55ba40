#include "light/call_counter.hpp"

#include <algorithm>
#include <utility>

namespace memtoll::agent {
namespace {

bool is_on_host(MemoryKind kind) { return kind == MemoryKind::pageable || kind == MemoryKind::pinned; }

Direction direction_between(MemoryKind src, MemoryKind dst) {
  if (src == MemoryKind::unknown || dst == MemoryKind::unknown) return Direction::unknown;
  if (is_on_host(src)) return is_on_host(dst) ? Direction::htoh : Direction::htod;
  return is_on_host(dst) ? Direction::dtoh : Direction::dtod;
}

}  // namespace

void CallCounter::flush(Ns drained_at, bool last) {
  if (waiting_.empty()) return;
  if (!memory_) memory_.emplace();
  memory_->begin_round(state_.resumed_at, state_.reset_at, state_.is_exiting);
  std::ranges::stable_sort(waiting_, {}, MemoryMap::effective_time);
  const auto later =
      last ? waiting_.end() : std::ranges::lower_bound(waiting_, drained_at, {}, MemoryMap::effective_time);
  std::for_each(waiting_.begin(), later, [this](const CallRecord& call) { count(call); });
  waiting_.erase(waiting_.begin(), later);
  state_.step = step_.guess(drained_at);
  table_.flush(drained_at);
}

void CallCounter::count(const CallRecord& call) {
  const ApiRole role = call.api->traits.role;
  if (call.result == 0) memory_->add(call);
  if (role == ApiRole::copy || role == ApiRole::graph_launch || is_synchronization(role))
    step_.add(call.stack, call.start);
  table_.add(call, role == ApiRole::copy && call.result == 0 ? kind_of(call) : std::nullopt);
}

// A call that copies 0 bytes makes no copy. A call whose arguments the agent cannot read has neither size nor
// direction.
std::optional<CopyKind> CallCounter::kind_of(const CallRecord& copy) {
  const bool is_read = copy.direction != Direction::unknown || copy.destination != 0;
  if (is_read && copy.amount == 0) return std::nullopt;
  if (!is_read) return CopyKind{};
  const auto kind_at = [&](std::uint64_t address) {
    return memory_->kind_at(address, copy.direction != Direction::unknown, copy.start);
  };
  // CUDA also takes pinned or managed memory where a call asks for the GPU's.
  const auto on_gpu = [&](std::uint64_t address) {
    return memory_->known_kind(address, copy.start).value_or(MemoryKind::device);
  };
  CopyKind kind{.src = copy.direction == Direction::dtod ? on_gpu(copy.address) : kind_at(copy.address),
                .dst = on_gpu(copy.gpu_side)};
  if (copy.direction == Direction::dtoh) std::swap(kind.src, kind.dst);
  if (copy.destination != 0) kind.dst = kind_at(copy.destination);
  kind.direction = direction_between(kind.src, kind.dst);
  if (kind.direction == Direction::unknown || kind.src == MemoryKind::managed || kind.dst == MemoryKind::managed)
    kind.direction = copy.direction;
  if (kind.direction == Direction::dtod && copy.api->name.find("Peer") != std::string_view::npos)
    kind.direction = Direction::ptop;
  // The address is that of the batch's first copy, and says nothing of the others' memory. And a 3D copy
  // with an array gives its size in elements, of a size that only CUDA knows.
  const bool has_array =
      copy.api->name.find("3D") != std::string_view::npos && copy.gpu_side == 0 && copy.destination == 0;
  if (copy.api->traits.batch || (has_array && !copy.api->traits.driver)) kind.src = kind.dst = MemoryKind::unknown;
  return kind;
}

}  // namespace memtoll::agent
