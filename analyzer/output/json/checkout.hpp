// Finds a capture's source files in the local checkout, which may lie elsewhere than the one that was recorded.
#pragma once
#include <filesystem>
#include <optional>
#include <string>

namespace memtoll::check {

class Checkout {
 public:
  explicit Checkout(const std::string& root);

  // The path relative to the root, if the file lies below the root or a suffix of its path names a file there.
  std::optional<std::string> find(const std::string& file) const;

 private:
  std::filesystem::path root_;       // As it was given, made absolute.
  std::filesystem::path real_root_;  // Without links.
};

// A relative path as a URI reference.
std::string percent_encoded(const std::string& path);

}  // namespace memtoll::check
