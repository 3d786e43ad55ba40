// Quotes the two lines of a call site: the user's own, and the library's.
#pragma once
#include <string>

#include "analyzer/findings/report.hpp"
#include "analyzer/output/source/sources.hpp"

namespace memtoll {

class SourceLines {
 public:
  SourceLines() = default;  // Quotes nothing.

  // `sources` says where the user's files may be read. Installed packages are read wherever they lie. A file that has
  // changed since the report's recording began is not quoted, unless the user has named its folder.
  SourceLines(Sources sources, const Report& report, bool named_by_user);

  // Both return an empty string if the line cannot be had.
  std::string of(const Site& site) const;
  std::string of_library(const Site& site) const;

 private:
  Sources sources_;
  Ns recorded_ = 0;
  bool named_by_user_ = false;
};

}  // namespace memtoll
