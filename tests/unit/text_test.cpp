#include "analyzer/base/text.hpp"

#include <gtest/gtest.h>

namespace memtoll {
namespace {

TEST(Text, NumbersKeepThreeDigits) {
  EXPECT_EQ(format_duration(999), "999 ns");
  EXPECT_EQ(format_duration(999'700), "1.00 ms");
  EXPECT_EQ(format_duration(3'412'000'000), "3.41 s");
  EXPECT_EQ(format_bytes(256), "256 B");
  EXPECT_EQ(format_bytes(std::uint64_t{25} << 29), "12.5 GiB");
  EXPECT_EQ(format_rate(51.23e9), "51.2 GB/s");
  EXPECT_EQ(counted(1, "copy", "copies"), "1 copy");
  EXPECT_EQ(counted(1'234'567, "call"), "1,234,567 calls");
}

TEST(Text, PrintableEscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
  EXPECT_EQ(printable("cut \xe6\x97"), "cut \\xe6\\x97");
  EXPECT_EQ(printable("größe 日本 🙂"), "größe 日本 🙂");
}

}  // namespace
}  // namespace memtoll
