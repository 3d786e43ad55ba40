// A call stack, with native and Python frames.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll {

struct Frame {
  Language language = Language::native;
  std::string function;  // Empty where it has no name. An operator, such as "aten::copy_", is a native frame.
  std::string file;
  std::uint32_t line = 0;
  std::string module;  // The binary of a native frame. Empty for code made at run time.
  std::uint64_t address = 0;

  bool operator==(const Frame&) const = default;
};

// Innermost first: the native frames, then the Python ones.
using Stack = std::vector<Frame>;

}  // namespace memtoll
