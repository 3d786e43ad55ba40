// Quotes the lines round a site. A capture can name any file, and the page is made to be passed on. So only source
// code is read, and only below a folder that the user chose.
#pragma once
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll::html {

struct Excerpt {
  std::uint32_t first_line = 0;
  std::vector<std::string> lines;
  bool newer = false;  // The file has changed since the recording began.
};

class Sources {
 public:
  Sources() = default;  // Reads nothing.

  // Files at the very path that the capture gives. Nothing, if the folder is / or holds the user's home.
  static Sources below_working_folder();
  // Also files whose path below the folder is the end of the capture's, as after a run in a container.
  static Sources below(const std::vector<std::string>& folders);

  // No lines if there are none to show. `recorded` is in nanoseconds since 1970, or 0.
  Excerpt excerpt(const Site& site, Ns recorded);

  bool wanted() const { return wanted_; }
  const std::set<std::string>& quoted() const { return quoted_; }

 private:
  std::filesystem::path find(std::string file) const;

  std::vector<std::filesystem::path> roots_;
  bool wanted_ = false;
  bool by_ending_ = false;
  std::set<std::string> quoted_;
};

}  // namespace memtoll::html
