#include "analyzer/base/sorter.hpp"

#include <gtest/gtest.h>

#include <random>

namespace memtoll {
namespace {

struct Item {
  int key;
  int order;
  bool operator==(const Item&) const = default;
};
struct ItemKey {
  int operator()(const Item& item) const { return item.key; }
};

TEST(Sorter, EqualsAStableSortWhateverSpills) {
  std::mt19937 random(1);
  for (const int count : {0, 1, 7, 8, 9, 1000, 20000}) {
    for (const int disorder : {1, 5, 100000}) {
      Sorter<Item, ItemKey> sorter(count < 20000 ? 8 : 9000);
      std::vector<Item> expected;
      for (int order = 0; order < count; ++order) {
        expected.push_back({order / 3 + static_cast<int>(random() % disorder), order});
        sorter.push(expected.back());
      }
      sorter.seal();
      std::ranges::stable_sort(expected, {}, &Item::key);
      std::vector<Item> sorted;
      sorter.for_each([&](const Item& item) { sorted.push_back(item); });
      EXPECT_EQ(sorted, expected) << count << " items, disorder " << disorder;
    }
  }
}

}  // namespace
}  // namespace memtoll
