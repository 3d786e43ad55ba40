// A place in the user's program.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/base/stack.hpp"

namespace memtoll {

// A line of an installed Python package.
struct LibraryLine {
  std::string package;  // As it is imported, such as "transformers".
  std::string file;
  std::uint32_t line = 0;
  std::string function;
};

// Where in the program something comes from: the user's own frame where there is one.
struct Site {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
  std::string module;
  std::string via;   // The library operation between that frame and CUDA, such as "clone" or "MPI_Send".
  std::string note;  // Why there is no file and line, and how to get them.
  Stack stack;       // The user's own frames, innermost first, with each run of library frames folded into one.
  std::optional<LibraryLine> library;  // The line that made the call, if it lies in a package that the site called.
  Ns pooled = 0;                       // In a finding that pools several places, the time at stake at this one.
};

// The shortest name of a site: "train.py:88", else its operation or function, else its binary.
std::string describe(const Site& site);

std::string describe(const LibraryLine& library);   // "transformers/masking_utils.py:755"
std::string describe_both_lines(const Site& site);  // "train.py:88 (transformers/masking_utils.py:755)"

// True of a site that is a library's C++ function for the operation `via`, as a node of PyTorch's backward pass is.
bool is_named_by_operation(const Site& site);

}  // namespace memtoll
