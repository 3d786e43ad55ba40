#include "analyzer/output/source/sources.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "analyzer/base/error.hpp"
#include "analyzer/base/source_names.hpp"
#include "analyzer/model/sites/julia.hpp"
#include "analyzer/model/sites/packages.hpp"

namespace memtoll {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kLinesAround = 3;
constexpr off_t kLargestFile = 4 << 20;
constexpr std::size_t kLongestPath = 4096;

// Both are canonical. Hidden folders hold settings and keys.
bool lies_below(const fs::path& path, const fs::path& root) {
  const fs::path below = path.lexically_relative(root);
  return !below.empty() &&
         std::none_of(below.begin(), below.end(), [](const fs::path& part) { return part.native().starts_with('.'); });
}

// Tabs become spaces, and the indentation that all lines share goes.
void tidy(std::vector<std::string>& lines) {
  std::size_t shared = std::string::npos;
  for (std::string& line : lines) {
    std::string spaced;
    for (const char letter : line)
      spaced.append(letter == '\t' ? 4 - spaced.size() % 4 : 1, letter == '\t' ? ' ' : letter);
    line = spaced.substr(0, spaced.find_last_not_of(" \r") + 1);
    shared = std::min(shared, line.find_first_not_of(' '));
  }
  for (std::string& line : lines) line.erase(0, shared);
}

}  // namespace

Sources Sources::below_working_folder() {
  Sources sources;
  sources.wanted_ = true;
  std::error_code error;
  const fs::path here = fs::canonical(".", error);
  if (error || here == here.root_path()) return sources;
  const char* variable = std::getenv("HOME");
  const fs::path home = fs::canonical(variable == nullptr ? "/" : variable, error);
  if (home != here && !lies_below(home, here)) sources.roots_.push_back(here);
  return sources;
}

Sources Sources::below(const std::vector<std::string>& folders) {
  Sources sources;
  sources.wanted_ = true;
  sources.by_ending_ = true;
  for (const std::string& folder : folders) {
    std::error_code error;
    sources.roots_.push_back(fs::canonical(folder, error));
    if (error || !fs::is_directory(sources.roots_.back(), error))
      throw UserError(fmt::format("--source-root takes a folder, and {} is none.", folder));
  }
  return sources;
}

fs::path Sources::find(std::string file) const {
  if (file.size() > kLongestPath || file.find('\0') != std::string::npos) return {};
  std::ranges::replace(file, '\\', '/');
  for (std::size_t at = 0; at != std::string::npos;) {
    for (const fs::path& root : roots_) {
      std::error_code error;
      fs::path path = fs::canonical(root / file.substr(at), error);
      if (!error && lies_below(path, root) && is_source_name(path.native())) return path;
    }
    at = by_ending_ ? file.find_first_not_of('/', file.find('/', at)) : std::string::npos;
  }
  return {};
}

Excerpt Sources::excerpt(const Site& site, Ns recorded) {
  const fs::path path = site.line == 0 ? fs::path() : find(site.file);
  struct stat status {};
  if (path.empty() || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestFile)
    return {};
  Excerpt excerpt{.first_line = site.line - std::min(site.line - 1, kLinesAround),
                  .newer = recorded > 0 && status.st_mtime > recorded / kSecond};
  std::ifstream file(path, std::ios::binary);
  std::uint64_t number = 0;
  for (std::string line; number < std::uint64_t{site.line} + kLinesAround && std::getline(file, line);) {
    if (line.find('\0') != std::string::npos) return {};
    if (++number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (number >= excerpt.first_line) excerpt.lines.push_back(line);
  }
  if (number < site.line) return {};
  tidy(excerpt.lines);
  quoted_.insert(path);
  return excerpt;
}

Excerpt Sources::library_excerpt(const Site& site, Ns recorded) {
  if (!site.library || !wanted_) return {};
  const std::string& file = site.library->file;
  const std::string_view julia = sites::julia_package(file);
  const std::string in_packages(julia.empty() ? sites::package_path(file)
                                              : std::string_view(file).substr(julia.data() - file.data()));
  std::error_code error;
  const fs::path packages = fs::canonical(file.substr(0, file.size() - in_packages.size()), error);
  const fs::path name = packages.filename();
  if (error || (julia.empty() ? name != "site-packages" && name != "dist-packages"
                              : name != "packages" || !file.ends_with(".jl")))
    return {};
  Sources installed;
  installed.roots_.push_back(packages);
  Excerpt found = installed.excerpt({.file = in_packages, .line = site.library->line}, recorded);
  if (found.newer) return {};  // Another version's line of that number would mislead.
  quoted_.merge(installed.quoted_);
  return found;
}

}  // namespace memtoll
