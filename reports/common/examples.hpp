// The examples in examples/advice, which the build embeds. All code that memtoll advises comes from them, because the
// GPU tests run them. docs/internals/adding-a-rule.md describes their format.
#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memtoll {

struct Example {
  std::string library;  // Its folder, such as "pytorch".
  std::string name;
  std::string fix;
  std::string trap;
  std::string needs;              // Hardware that it needs beyond one GPU. Such an example has not been run.
  std::vector<std::string> slow;  // The lines of each version, without their common indentation.
  std::vector<std::string> fixed;
};

std::span<const Example> all_examples();

// The library's example of that name, or null. A Python library that has none falls back on NVIDIA's Python bindings.
const Example* find_example(std::string_view library, std::string_view name);

}  // namespace memtoll
