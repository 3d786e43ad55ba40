// Quotes the source lines around a call site. A capture can name any file, and a report is meant to be shared. So only
// source code is read, and only below a folder that the user chose or in an installed package.
#pragma once
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll {

struct Excerpt {
  std::uint32_t first_line = 0;
  std::vector<std::string> lines;
  bool newer = false;  // The file has changed since the recording began.
};

class Sources {
 public:
  Sources() = default;  // Reads nothing.

  // Reads files only at the exact path in the capture. Reads nothing if the working folder is / or contains the user's
  // home.
  static Sources below_working_folder();
  // Also finds a file whose path below a folder is a suffix of the capture's path, as after a run in a container.
  static Sources below(const std::vector<std::string>& folders);

  // The result has no lines if the file cannot be quoted. `recorded` is in nanoseconds since 1970, or 0.
  Excerpt excerpt(const Site& site, Ns recorded);
  // The same for the site's library line, whose file must be at its recorded path and not have changed.
  Excerpt library_excerpt(const Site& site, Ns recorded);

  bool wanted() const { return wanted_; }
  const std::set<std::string>& quoted() const { return quoted_; }

 private:
  std::filesystem::path find(std::string file) const;

  std::vector<std::filesystem::path> roots_;
  bool wanted_ = false;
  bool by_ending_ = false;
  std::set<std::string> quoted_;
};

}  // namespace memtoll
