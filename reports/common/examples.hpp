// The examples in examples/advice, which the build embeds. All code that memtoll advises comes from them, because the
// GPU tests run them. docs/internals/adding-a-rule.md describes their format.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memtoll {

// How to recognise the calls that a library's switch removes. An empty member fits any calls. The file and the
// functions are shell patterns.
struct Stall {
  std::string file;                    // The end of a path, such as "torch/amp/grad_scaler.py".
  std::vector<std::string> functions;  // One of these functions of that file is in the stack.
  bool innermost = false;              // That function makes the call itself, and not through another library line.
  std::vector<std::string> copies;     // Words that all describe the copies, such as "DtoH" and "pageable".
  std::vector<std::string> removes;    // Functions of that file whose kernels go with the stall.
  std::string operation;               // The site's `via`.
  std::string range;                   // In a trace without Python frames, the range that stands for `file`.
  std::string kernel;                  // Part of the name of a kernel that runs in that range too.
};

// The folder whose examples each show one switch of a library. They are found by their stall, and not by their name.
inline constexpr std::string_view kSwitches = "switches";

struct Example {
  std::string library;  // Its folder, such as "pytorch".
  std::string name;
  std::string fix;
  std::string trap;
  std::string needs;    // Hardware that it needs beyond one GPU. Such an example has not been run.
  std::string checked;  // For a switch: the package and version whose source it was checked against.
  Stall stall;
  std::vector<std::string> slow;  // The lines of each version, without their common indentation.
  std::vector<std::string> fixed;
};

std::span<const Example> all_examples();

// The library's example of that name, or null. A Python library that has none falls back on NVIDIA's Python bindings.
const Example* find_example(std::string_view library, std::string_view name);

}  // namespace memtoll
