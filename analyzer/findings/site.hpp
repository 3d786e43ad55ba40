// A place in the user's program.
#pragma once
#include <cstdint>
#include <string>

#include "analyzer/base/stack.hpp"

namespace memtoll {

// Where in the program something comes from: the user's own frame where there is one.
struct Site {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
  std::string module;
  std::string via;   // The library operation between that frame and CUDA, such as "clone" or "MPI_Send".
  std::string note;  // Why there is no file and line, and how to get them.
  Stack stack;       // The user's own frames, innermost first, with each run of library frames folded into one.
};

// The shortest name of a site: "train.py:88", else its function, else its binary.
std::string describe(const Site& site);

}  // namespace memtoll
