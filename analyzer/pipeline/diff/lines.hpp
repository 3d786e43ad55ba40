// Lines up the call sites of two runs, function by function, as a text diff lines up two versions of a file.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll::diff {

// One kind of CUDA work that a source line does. It identifies the line after an edit has moved it.
struct LineSignature {
  const Site* site = nullptr;
  std::string kind;  // A direction, a kernel or a kind of call. Lines with no kind in common never match.
  std::string api;
  std::string variant;                // What a fix would change: the kind of memory, or the rule.
  std::optional<std::uint64_t> size;  // Of one copy or allocation.
  std::uint64_t count = 0;
};

bool same_size(std::optional<std::uint64_t> a, std::optional<std::uint64_t> b);

class Lines {
 public:
  using Function = std::pair<std::string, std::string>;  // Its file or binary, as AFTER names it, and its name.
  using Line = std::pair<Function, std::uint64_t>;       // Without debug information, an address stands for a line.

  // `complete` means that both lists hold every call. A line can then be matched by its position among its neighbours,
  // even if both its number and its size changed.
  Lines(const std::vector<LineSignature>& before, const std::vector<LineSignature>& after, bool complete);

  static Line line_of(const Site& site);
  Line line_in_before(const Site& site) const;                  // The site's own line, with its file named as in AFTER.
  std::optional<Line> line_in_after(const Site& before) const;  // The line that it became, if any.

  bool same_line(const Site& before, const Site& after) const;

  // Whether the other run has this line, doing work of the same kind and size.
  bool exists_in_after(const Site& before) const;
  bool exists_in_before(const Site& after) const;

  // Whether the line moved as far as a neighbour whose work is unchanged. Without one, whether it did not move.
  bool moved_with_neighbours(const Site& before) const;

 private:
  struct Partner {
    Line line;
    bool same_size = false;
    bool moved_with_neighbours = false;
  };

  std::map<std::string, std::string> files_;
  std::map<Line, Partner> to_after_;
  std::map<Line, Partner> to_before_;
};

}  // namespace memtoll::diff
