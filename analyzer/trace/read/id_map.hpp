#pragma once
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace memtoll::read {

// Maps a capture's ids to values. It uses an array while the ids count up, as they usually do, and a hash map
// otherwise.
template <class T>
class IdMap {
 public:
  T& set(std::uint64_t id, T value) {
    if (id >= kSlack + 2 * count_++) return sparse_[id] = std::move(value);
    if (id >= dense_.size()) dense_.resize(id + 1);
    return dense_[id].emplace(std::move(value));
  }

  T* find(std::uint64_t id) {
    if (id < dense_.size() && dense_[id]) return &*dense_[id];
    const auto found = sparse_.find(id);
    return found == sparse_.end() ? nullptr : &found->second;
  }

  T get(std::uint64_t id) {
    const T* found = find(id);
    return found != nullptr ? *found : T{};
  }

 private:
  static constexpr std::uint64_t kSlack = 1024;

  std::uint64_t count_ = 0;
  std::vector<std::optional<T>> dense_;
  std::unordered_map<std::uint64_t, T> sparse_;
};

}  // namespace memtoll::read
