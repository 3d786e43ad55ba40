#include "stacks/native_cache.hpp"

#include <pthread.h>

#include <algorithm>

#include "stacks/own_memory.hpp"

namespace memtoll::stacks {
namespace {

constexpr std::size_t kWord = sizeof(std::uintptr_t);
constexpr std::size_t kMaxSlots = 260'000;  // This many slots, plus one more stack, take 4 MiB.
constexpr std::size_t kMaxEntries = std::size_t{1} << 15;
constexpr std::size_t kFiberReach = std::size_t{64} << 10;

// If the stack size is unlimited, glibc counts all the space below the main stack as part of it, although fiber stacks
// may be allocated there later.
constexpr std::size_t kMaxOwnStack = std::size_t{1} << 30;

// Replaces the value in a branch key when the next stack has this slot at a different offset, because some frame has a
// variable size.
constexpr std::uintptr_t kOtherLayout = 0;

std::uint64_t root_key(std::uintptr_t anchor) { return mix(0, anchor); }

std::uint64_t branch_key(std::uint32_t entry, std::uint32_t mismatch, std::uintptr_t value) {
  return mix(mix(1, std::uint64_t{entry} << 32 | mismatch), value);
}

// The word may belong to any variable by now, which sanitizers would object to.
__attribute__((no_sanitize("address", "thread"))) inline std::uintptr_t word_at(const std::byte* place) {
  using AnyWord [[gnu::may_alias]] = std::uintptr_t;
  return *reinterpret_cast<const AnyWord*>(place);
}

}  // namespace

NativeCache::NativeCache() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* low = nullptr;
  std::size_t size = 0;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
    high_ = reinterpret_cast<std::uintptr_t>(low) + size;
    low_ = high_ - std::min(size, kMaxOwnStack);
  }
  pthread_attr_destroy(&attributes);
}

std::size_t NativeCache::reach(std::uintptr_t anchor) const {
  return on_own_stack(anchor) ? high_ - anchor : kFiberReach;
}

// The end of a fiber's stack is unknown, so the kernel copies it.
std::span<const std::byte> NativeCache::copy_of_stack(std::uintptr_t anchor, std::size_t bytes) {
  if (copy_.size() < bytes) copy_.resize(bytes);
  return {copy_.data(), copy_safely(copy_.data(), anchor, bytes)};
}

NativeCache::Lookup NativeCache::find(std::uintptr_t anchor) {
  std::uint32_t number = links_.find(root_key(anchor));
  if (number == 0) return {};
  const std::span<const std::byte> memory = on_own_stack(anchor)
                                                ? std::span(reinterpret_cast<const std::byte*>(anchor), high_ - anchor)
                                                : copy_of_stack(anchor, entries_[number - 1].extent);
  if (memory.empty()) return {};
  const std::byte* const base = memory.data();
  const std::size_t size = memory.size();
  while (true) {
    const Entry& entry = entries_[number - 1];
    const Slot* const slots = slots_.data() + entry.first;
    std::uint32_t at = entry.shared;
    std::uintptr_t value = kOtherLayout;
    for (; at < entry.count; ++at) {
      value = slots[at].offset + kWord <= size ? word_at(base + slots[at].offset) : kOtherLayout;
      if (value != slots[at].value) break;
    }
    if (at == entry.count) return {.id = entry.id};
    std::uint32_t next = links_.find(branch_key(number, at, value));
    if (next == 0) next = links_.find(branch_key(number, at, kOtherLayout));
    if (next == 0) return {.entry = number, .mismatch = at};
    number = next;
  }
}

void NativeCache::add(std::uintptr_t anchor, const Lookup& miss, std::span<const Slot> slots, std::uint32_t id) {
  Entry entry{
      .id = id, .first = static_cast<std::uint32_t>(slots_.size()), .count = static_cast<std::uint32_t>(slots.size())};
  std::uint64_t key = root_key(anchor);
  if (miss.entry != 0) {
    const Entry& parent = entries_[miss.entry - 1];
    const auto checked = std::span(slots_).subspan(parent.first, miss.mismatch);
    entry.shared = static_cast<std::uint32_t>(std::ranges::mismatch(checked, slots).in1 - checked.begin());
    const bool same_place =
        miss.mismatch < slots.size() && slots[miss.mismatch].offset == slots_[parent.first + miss.mismatch].offset;
    key = branch_key(miss.entry, miss.mismatch, same_place ? slots[miss.mismatch].value : kOtherLayout);
  }
  slots_.insert(slots_.end(), slots.begin(), slots.end());
  entries_.push_back(entry);
  links_.set(key, static_cast<std::uint32_t>(entries_.size()));
  Entry& root = entries_[links_.find(root_key(anchor)) - 1];
  root.extent = std::max(root.extent, slots.empty() ? kWord : slots.back().offset + kWord);
}

bool NativeCache::full() const { return slots_.size() >= kMaxSlots || entries_.size() >= kMaxEntries; }

void NativeCache::clear() {
  links_ = {};
  entries_.clear();
  slots_.clear();
}

}  // namespace memtoll::stacks
