// Numbers the distinct values of a plain struct, so that many events can share one row.
#pragma once
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <unordered_map>

namespace memtoll::agent {

// The cache is cleared when it is full. A value that is seen again afterwards gets a second row, which does no harm.
template <class Key>
class SharedRows {
  static_assert(std::has_unique_object_representations_v<Key>, "padding would be hashed");

 public:
  // Calls `insert(id)` for a value that has no row yet.
  template <class Insert>
  std::int64_t id(const Key& key, Insert&& insert) {
    if (recent_id_ != 0 && Equal{}(key, recent_)) return recent_id_;
    auto found = ids_.find(key);
    if (found == ids_.end()) {
      if (ids_.size() == kMaxEntries) ids_.clear();
      insert(++last_id_);
      found = ids_.emplace(key, last_id_).first;
    }
    recent_ = key;
    return recent_id_ = found->second;
  }

  // Clears the cache and returns the highest id so far. All ids returned later are higher.
  std::int64_t forget() {
    ids_.clear();
    recent_id_ = 0;
    return last_id_;
  }

 private:
  static constexpr std::size_t kMaxEntries = (2 << 20) / (sizeof(Key) + 40);

  struct Hash {
    std::size_t operator()(const Key& key) const {
      return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&key), sizeof key});
    }
  };
  struct Equal {
    bool operator()(const Key& left, const Key& right) const { return std::memcmp(&left, &right, sizeof left) == 0; }
  };

  std::unordered_map<Key, std::int64_t, Hash, Equal> ids_;
  Key recent_{};
  std::int64_t recent_id_ = 0;
  std::int64_t last_id_ = 0;
};

}  // namespace memtoll::agent
