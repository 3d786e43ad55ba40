#include "analyzer/output/json/checkout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace memtoll::check {

namespace fs = std::filesystem;

Checkout::Checkout(const std::string& root)
    : root_(fs::absolute(root).lexically_normal()), real_root_(fs::weakly_canonical(root_)) {}

std::optional<std::string> Checkout::find(const std::string& file) const {
  std::string slashed = file;
  std::ranges::replace(slashed, '\\', '/');
  const fs::path path = fs::path(slashed).lexically_normal();
  for (const fs::path& root : {root_, real_root_}) {
    const fs::path inside = path.lexically_relative(root);
    if (path.is_absolute() && !inside.empty() && *inside.begin() != ".." && inside != ".") return inside.string();
  }
  // An installed package's utils.py is not the project's.
  const bool installed = slashed.find("-packages/") != std::string::npos;
  std::string rest = path.relative_path().string();
  for (std::size_t slash = 0; slash != std::string::npos; rest.erase(0, slash + 1)) {
    slash = rest.find('/');
    std::error_code ignored;
    if (rest.starts_with("../") || (installed && slash == std::string::npos)) continue;
    if (fs::is_regular_file(root_ / rest, ignored)) return rest;
  }
  return std::nullopt;
}

std::string percent_encoded(const std::string& path) {
  std::string uri;
  for (const unsigned char byte : path) {
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) ||
                       std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    uri += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

}  // namespace memtoll::check
