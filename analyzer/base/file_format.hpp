// The tools whose captures memtoll reads.
#pragma once
#include <array>
#include <cstdint>

namespace memtoll {

enum class Format : std::uint8_t { memtoll, nsys, nvprof, pytorch };
constexpr auto words_of(Format /*tag*/) { return std::array{"memtoll", "nsys", "nvprof", "pytorch"}; }

}  // namespace memtoll
