#include "host/stack_store.hpp"

namespace memtoll::host {
namespace {

constexpr std::size_t kDoublings = 12;                     // Of the sightings that a stack needs, as the room fills.
constexpr std::size_t kMaxCounted = std::size_t{1} << 16;  // 2 MiB.
// What a new stack or line uses of the room, beside the stack's depth. So the catalog's limits on their numbers leave
// enough for the stacks of calls.
constexpr std::size_t kEntryCost = 8;

}  // namespace

StackStore::Stored StackStore::store(const SampledStack& stack) {
  parts_.clear();
  for (const SampledFrame& frame : stack) {
    if (frame.source == nullptr) continue;
    parts_.push_back({frame.source.get(), stacks::mix(parts_.empty() ? 0 : parts_.back().hash, frame.source->hash)});
  }
  if (parts_.empty()) return {};
  if (const std::uint32_t id = stack_ids_.find(parts_.back().hash)) return {id};
  const std::size_t frequent = is_full() ? 0 : count_sighting();
  for (std::size_t depth = parts_.size(); depth > 0; --depth) {
    std::uint32_t id = stack_ids_.find(parts_[depth - 1].hash);
    if (id == 0 && depth == frequent) id = add(depth);
    if (id != 0) return {id, depth == parts_.size()};
  }
  return {.is_whole = false};
}

// Returns the depth of the longest outer part that has now been seen often enough.
std::size_t StackStore::count_sighting() {
  if (sightings_.size() + parts_.size() >= kMaxCounted) sightings_ = {};
  const std::uint32_t needed = 1U << (used_ * kDoublings / room_);
  std::size_t frequent = 0;
  for (std::size_t depth = 1; depth <= parts_.size(); ++depth) {
    const std::uint64_t hash = parts_[depth - 1].hash;
    const std::uint32_t count = std::min(sightings_.find(hash) + 1, needed);
    sightings_.set(hash, count);
    if (count == needed) frequent = depth;
  }
  return frequent;
}

std::uint32_t StackStore::add(std::size_t depth) {
  std::vector<std::uint32_t> frames;
  for (std::size_t at = depth; at-- > 0;) {
    const SourceLine& source = *parts_[at].innermost;
    std::uint32_t frame = frame_ids_.find(source.hash);
    if (frame == 0) {
      frame = catalog_.python_frame(source.line);
      if (frame != 0) frame_ids_.set(source.hash, frame);
      used_ += kEntryCost;
    }
    frames.push_back(frame);
  }
  const std::uint32_t id = catalog_.stack(catalog_.chain({}), catalog_.chain(frames));
  used_ = id != 0 ? used_ + depth + kEntryCost : room_;
  if (id != 0) stack_ids_.set(parts_[depth - 1].hash, id);
  return id;
}

}  // namespace memtoll::host
