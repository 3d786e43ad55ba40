// A set of files that needs bounded memory, however many it holds.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include "analyzer/base/sorter.hpp"
#include "analyzer/base/text_log.hpp"

namespace memtoll {

// Each file is visited once, however many paths lead to it. The order is arbitrary.
class FileSet {
 public:
  using Identity = std::pair<std::uint64_t, std::uint64_t>;  // Device and inode.

  void add(const std::filesystem::path& file, Identity identity) {
    entries_.push({identity.first, identity.second, paths_.add(file.native())});
  }
  void seal() { entries_.seal(); }
  bool empty() const { return entries_.empty(); }

  void for_each(const std::function<void(const std::filesystem::path&)>& visit) const {
    std::optional<Identity> last;
    entries_.for_each([&](const Entry& entry) {
      if (std::exchange(last, ByIdentity{}(entry)) != ByIdentity{}(entry)) visit(paths_.at(entry.path));
    });
  }

 private:
  struct Entry {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t path = 0;
  };
  struct ByIdentity {
    Identity operator()(const Entry& entry) const { return {entry.device, entry.inode}; }
  };

  static constexpr std::size_t kInMemory = 4096;

  TextLog paths_;
  Sorter<Entry, ByIdentity> entries_{kInMemory};
};

}  // namespace memtoll
