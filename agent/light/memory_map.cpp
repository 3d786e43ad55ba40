#include "light/memory_map.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace memtoll::agent {
namespace {

constexpr std::size_t kMostBlocks = 1 << 17;

std::optional<MemoryKind> kind_made_by(const Api& api) {
  if (api.traits.role == ApiRole::pin) return MemoryKind::pinned;
  if (api.traits.role == ApiRole::allocate)
    return api.name.ends_with("Managed") ? MemoryKind::managed : MemoryKind::device;
  return api.name == "cuMemMap" ? std::optional(MemoryKind::device) : std::nullopt;
}

}  // namespace

MemoryMap::MemoryMap() {
  if (void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
    get_attributes_ = dlsym(driver, "cuPointerGetAttributes");
}

void MemoryMap::begin_round(Ns resumed_at, Ns reset_at, bool is_exiting) {
  resumed_at_ = resumed_at;
  reset_at_ = reset_at;
  is_exiting_ = is_exiting;
  answers_.clear();
}

Ns MemoryMap::effective_time(const CallRecord& call) { return kind_made_by(*call.api) ? call.end : call.start; }

void MemoryMap::add(const CallRecord& call) {
  const ApiRole role = call.api->traits.role;
  const std::uint64_t end = call.address + std::max<std::uint64_t>(call.amount, 1);
  if (const std::optional<MemoryKind> kind = kind_made_by(*call.api); kind && call.amount != 0) {
    erase(call.address, end, call.end);
    if (blocks_.size() == kMostBlocks) overflowed_ = true;
    if (blocks_.size() < kMostBlocks) blocks_[call.address] = {end, call.end, *kind};
  } else if (role == ApiRole::free || role == ApiRole::unpin || call.api->name == "cuMemUnmap") {
    erase(call.address, end, call.start);
  }
}

// A slow free can arrive after another thread has been given the same address, so it spares newer blocks.
void MemoryMap::erase(std::uint64_t start, std::uint64_t end, Ns made_before) {
  auto block = blocks_.upper_bound(start);
  if (block != blocks_.begin() && std::prev(block)->second.end > start) --block;
  while (block != blocks_.end() && block->first < end)
    block = block->second.since <= made_before ? blocks_.erase(block) : std::next(block);
}

std::optional<MemoryKind> MemoryMap::known_kind(std::uint64_t address, Ns time) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return std::nullopt;
  const Block& block = std::prev(after)->second;
  const auto lies_between = [&](Ns event) { return block.since < event && event <= time; };
  if (address >= block.end || lies_between(reset_at_) || lies_between(resumed_at_)) return std::nullopt;
  return block.kind;
}

// Memory that no traced call made is nearly always pageable. But it can also be a module's variable, or belong to
// another process.
MemoryKind MemoryMap::kind_at(std::uint64_t address, bool is_host, Ns time) {
  if (const std::optional<MemoryKind> kind = known_kind(address, time)) return *kind;
  const bool knows_all = resumed_at_ == 0 && !overflowed_ && CallQueue::dropped() == 0;
  if (knows_all && is_host) return MemoryKind::pageable;
  const auto [answer, is_new] = answers_.try_emplace(address);
  if (is_new && !is_exiting_) answer->second = ask_driver(address);
  return answer->second.value_or(knows_all ? MemoryKind::pageable : MemoryKind::unknown);
}

// For memory that CUDA does not know, the call succeeds and gives zeros.
std::optional<MemoryKind> MemoryMap::ask_driver(std::uint64_t address) {
  unsigned type = 0, managed = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 2> values{&type, &managed};
  const auto get = reinterpret_cast<decltype(&cuPointerGetAttributes)>(get_attributes_);
  if (get == nullptr || get(names.size(), names.data(), values.data(), address) != CUDA_SUCCESS) return std::nullopt;
  if (managed != 0) return MemoryKind::managed;
  return type == 0 ? MemoryKind::pageable : type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::device;
}

}  // namespace memtoll::agent
