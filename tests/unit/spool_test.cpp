#include "analyzer/base/spool.hpp"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>

namespace memtoll {
namespace {

// Not a whole number of words.
using Record = std::array<std::uint32_t, 5>;

// Differences of every size and sign, and none at all.
std::vector<Record> varied(std::size_t count) {
  std::mt19937 random(count);
  std::vector<Record> items(count);
  Record item{};
  for (Record& next : items) {
    for (std::uint32_t& part : item) {
      const std::uint32_t step = random() % 3 == 0 ? 0 : random() >> random() % 32;
      part += random() % 2 == 0 ? step : 0 - step;
    }
    next = item;
  }
  return items;
}

std::vector<Record> walk(const Spool<Record>& spool, std::size_t begin, std::size_t end) {
  std::vector<Record> items;
  for (Spool<Record>::Cursor cursor(spool, begin, end); !cursor.done(); cursor.advance())
    items.push_back(cursor.peek());
  return items;
}

TEST(Spool, GivesAnyPartBackWhateverItKeepsInMemory) {
  const std::vector<Record> items = varied(70'000);
  for (const std::size_t in_memory : {7, 5000, 100'000}) {
    Spool<Record> spool(in_memory);
    for (const Record& item : std::span(items).first(9000)) spool.push(item);
    spool.append(std::span(items).subspan(9000, 60'000));
    for (const Record& item : std::span(items).last(1000)) spool.push(item);
    ASSERT_EQ(spool.size(), items.size());
    for (const auto& [begin, end] : {std::pair{0, 70'000}, {3275, 3277}, {8999, 69'001}, {69'999, 70'000}, {5, 5}}) {
      EXPECT_EQ(walk(spool, begin, end), std::vector(items.begin() + begin, items.begin() + end));
    }
  }
}

TEST(Packing, TheLargestDifferencesFitTheStatedRoom) {
  const std::vector<std::uint64_t> items{std::uint64_t{1} << 63U, 0, ~std::uint64_t{0} >> 1U, ~std::uint64_t{0}};
  std::vector<std::uint8_t> bytes(Packing<std::uint64_t>::most_bytes(items.size()));
  EXPECT_EQ(Packing<std::uint64_t>::pack(items, bytes.data()), bytes.size() - Packing<std::uint64_t>::kSlack);
  std::vector<std::uint64_t> back(items.size());
  Packing<std::uint64_t>::unpack(bytes.data(), back);
  EXPECT_EQ(back, items);
}

TEST(Spool, GivesItsItemsInPiecesToo) {
  Spool<std::uint64_t> spool(1000);
  std::vector<std::uint64_t> wanted(100'000);
  std::iota(wanted.begin(), wanted.end(), 0);
  spool.append(std::span(wanted).first(500));
  spool.append(std::span(wanted).subspan(500, 99'000));
  for (const std::uint64_t number : std::span(wanted).last(500)) spool.push(number);
  std::vector<std::uint64_t> seen;
  spool.for_each_piece([&](auto piece) { seen.insert(seen.end(), piece.begin(), piece.end()); });
  EXPECT_EQ(seen, wanted);
}

}  // namespace
}  // namespace memtoll
