// Reads what a record needs from the arguments of a CUDA call.
#pragma once
#include <cstdint>
#include <string_view>

#include "store/records.hpp"

namespace memtoll::agent {

struct Arguments {
  std::uint64_t address = 0;  // The first six fields mean the same as in CallRecord.
  std::uint64_t amount = 0;
  std::uint64_t destination = 0;
  Hint hint{};
  std::uint64_t gpu_side = 0;
  Direction direction = Direction::unknown;
  void* stream = nullptr;
  bool has_stream = false;
  bool touches_host = false;  // A copy that has, or may have, a host side.
  bool mapped = false;        // Pinned so that kernels can reach it directly.
};

// A reader takes CUPTI's parameter struct. For a copy it runs before the call. For other calls it runs after the call
// has succeeded, because it may follow a pointer to an output value.
using ArgumentReader = Arguments (*)(const void* parameters);

// Finds the reader by CUPTI's full name for the function. Returns null if the agent needs none of its arguments, or
// does not know this version of the function.
ArgumentReader argument_reader(std::string_view name);

}  // namespace memtoll::agent
