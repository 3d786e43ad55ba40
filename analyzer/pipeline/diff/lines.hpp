// Lines up the call sites of two runs, function by function, as a text diff lines up two versions of a file.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll::diff {

// What a line does.
struct LineSignature {
  const Site* site = nullptr;
  std::string kind;  // Lines that share none are never the same: a direction, a kernel, a kind of call.
  std::string api;
  std::string manner;                 // What a fix would change: the kind of memory, or the rule.
  std::optional<std::uint64_t> size;  // Of one copy or allocation.
  std::uint64_t count = 0;
};

bool same_size(std::optional<std::uint64_t> a, std::optional<std::uint64_t> b);

class Lines {
 public:
  using Function = std::pair<std::string, std::string>;  // Its file or binary, as AFTER names it, and its name.
  using Line = std::pair<Function, std::uint64_t>;       // Without debug information, an address stands for a line.

  // `complete` says that both lists have all calls. A line's neighbours then vouch for it.
  Lines(const std::vector<LineSignature>& before, const std::vector<LineSignature>& after, bool complete);

  static Line line_of(const Site& site);
  Line line_in_before(const Site& site) const;                  // Its own line, in a file that has AFTER's name.
  std::optional<Line> line_in_after(const Site& before) const;  // The line that it became, if any.

  bool same_line(const Site& before, const Site& after) const;

  // Whether the other run has this line, doing work of the same kind and size.
  bool lives_on(const Site& before) const;
  bool lived_before(const Site& after) const;

  // Whether it moved as far as a neighbour whose work is the same, or not at all if it has none.
  bool is_in_step(const Site& before) const;

 private:
  struct Partner {
    Line line;
    bool same_size = false;
    bool in_step = false;
  };

  std::map<std::string, std::string> files_;
  std::map<Line, Partner> forth_;
  std::map<Line, Partner> back_;
};

}  // namespace memtoll::diff
