// Compresses arrays of events. Neighbouring events differ little, so each 64-bit word of an item is stored as its XOR
// with the same word of the previous item, in as few bytes as possible. A header before each item holds those byte
// counts, four bits each.
#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

namespace memtoll {

template <class T>
class Packing {
  static_assert(std::is_trivially_copyable_v<T> && std::endian::native == std::endian::little);
  using Word = std::uint64_t;
  static constexpr std::size_t kWords = (sizeof(T) + sizeof(Word) - 1) / sizeof(Word);
  static constexpr std::size_t kHeaderBytes = (kWords + 1) / 2;
  using Words = std::array<Word, kWords>;

 public:
  // pack() and unpack() access whole words, so a buffer needs this much room after its last byte.
  static constexpr std::size_t kSlack = sizeof(Word);
  static constexpr std::size_t most_bytes(std::size_t items) { return items * (kHeaderBytes + sizeof(Words)) + kSlack; }

  // Returns the number of bytes.
  static std::size_t pack(std::span<const T> items, std::uint8_t* bytes) {
    std::uint8_t* out = bytes;
    Words before{};
    for (const T& item : items) {
      Words words{};
      std::memcpy(words.data(), &item, sizeof item);
      std::array<std::uint8_t, kHeaderBytes> header{};
      std::uint8_t* const header_place = out;
      out += kHeaderBytes;
#pragma GCC unroll 16
      for (std::size_t at = 0; at < kWords; ++at) {
        const Word change = words[at] ^ before[at];
        const unsigned size = (std::bit_width(change | 1U) + 7 - (change == 0 ? 1 : 0)) / 8;
        std::memcpy(out, &change, sizeof change);
        out += size;
        header[at / 2] |= size << (at % 2 * 4);
      }
      std::memcpy(header_place, header.data(), kHeaderBytes);
      before = words;
    }
    return out - bytes;
  }

  static void unpack(const std::uint8_t* bytes, std::span<T> items) {
    static constexpr std::array<Word, 16> kMasks{
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, ~Word{0}};
    Words words{};
    for (T& item : items) {
      const std::uint8_t* const header = bytes;
      bytes += kHeaderBytes;
#pragma GCC unroll 16
      for (std::size_t at = 0; at < kWords; ++at) {
        const unsigned size = header[at / 2] >> (at % 2 * 4) & 15U;
        Word change = 0;
        std::memcpy(&change, bytes, sizeof change);
        words[at] ^= change & kMasks[size];
        bytes += size;
        const std::size_t place = at * sizeof(Word);
        std::memcpy(reinterpret_cast<std::byte*>(&item) + place, &words[at], std::min(sizeof(Word), sizeof(T) - place));
      }
    }
  }
};

}  // namespace memtoll
