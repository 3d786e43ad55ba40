#include "analyzer/pipeline/diff/lines.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/diff/files.hpp"
#include "analyzer/pipeline/diff/similarity.hpp"

namespace memtoll::diff {
namespace {

// If a function has more pairs of lines than this, each line is compared only with the line of the same number.
constexpr std::size_t kMostPairs = 1 << 20;

using SignaturesByLine = std::map<std::uint64_t, LineSignatures>;  // By line.
using NumberedLine = std::pair<std::uint64_t, LineSignatures>;

std::set<std::string> files_of(const std::vector<LineSignature>& signatures) {
  std::set<std::string> files;
  for (const LineSignature& signature : signatures) {
    files.insert(signature.site->file);
    for (const Frame& frame : signature.site->stack) files.insert(frame.file);
  }
  files.erase("");
  return files;
}

Similarity similarity(const NumberedLine& before, const NumberedLine& after, bool complete) {
  const double distance = std::abs(static_cast<double>(before.first) - static_cast<double>(after.first));
  return before.second.similarity(after.second, distance, complete);
}

struct LinePair {
  std::uint64_t before = 0;
  std::uint64_t after = 0;
  bool same_size = false;
  bool moved_with_neighbours = false;

  std::uint64_t shift() const { return after - before; }
};

// Aligns two lists of lines by dynamic programming: the pairs keep the lines' order and have the highest total score.
std::vector<LinePair> align_lines(const SignaturesByLine& old_lines, const SignaturesByLine& new_lines, bool complete) {
  const std::vector<NumberedLine> before(old_lines.begin(), old_lines.end()), after(new_lines.begin(), new_lines.end());
  std::vector<LinePair> pairs;
  if (before.size() * after.size() > kMostPairs) {
    for (const NumberedLine& line : before) {
      const auto other = new_lines.find(line.first);
      const Similarity like =
          other == new_lines.end() ? Similarity{} : line.second.similarity(other->second, 0, complete);
      if (like.score > 0) pairs.push_back({line.first, line.first, like.same_size});
    }
    return pairs;
  }
  std::vector best(before.size() + 1, std::vector<double>(after.size() + 1));
  for (std::size_t i = 0; i < before.size(); ++i) {
    for (std::size_t j = 0; j < after.size(); ++j) {
      const double paired = best[i][j] + similarity(before[i], after[j], complete).score;
      best[i + 1][j + 1] = std::max({best[i][j + 1], best[i + 1][j], paired});
    }
  }
  for (std::size_t i = before.size(), j = after.size(); i > 0 && j > 0;) {
    if (best[i][j] == best[i - 1][j]) {
      --i;
    } else if (best[i][j] == best[i][j - 1]) {
      --j;
    } else {
      --i;
      --j;
      pairs.push_back({before[i].first, after[j].first, similarity(before[i], after[j], complete).same_size});
    }
  }
  return pairs;
}

// Sets `moved_with_neighbours`: the line moved as far as the nearest line, on either side, whose work has kept its
// size. If there is no such neighbour, the line must not have moved at all.
std::vector<LinePair> mark_moves(std::vector<LinePair> pairs) {
  const auto compare_with_neighbour = [](auto first, auto last) {
    for (const LinePair* neighbour = nullptr; first != last; ++first) {
      if (neighbour != nullptr && neighbour->shift() == first->shift()) first->moved_with_neighbours = true;
      if (first->same_size) neighbour = &*first;
    }
  };
  compare_with_neighbour(pairs.begin(), pairs.end());
  compare_with_neighbour(pairs.rbegin(), pairs.rend());
  const auto unchanged = std::ranges::count_if(pairs, &LinePair::same_size);
  for (LinePair& pair : pairs) {
    if (unchanged == (pair.same_size ? 1 : 0)) pair.moved_with_neighbours = pair.shift() == 0;
  }
  return pairs;
}

}  // namespace

bool same_size(std::optional<std::uint64_t> a, std::optional<std::uint64_t> b) {
  return a && b && std::max(*a, *b) - std::min(*a, *b) <= std::max(*a, *b) / 20;
}

Lines::Lines(const std::vector<LineSignature>& before, const std::vector<LineSignature>& after, bool complete)
    : files_(pair_files(files_of(before), files_of(after))) {
  std::map<Function, std::pair<SignaturesByLine, SignaturesByLine>> functions;
  for (const LineSignature& signature : before) {
    const Line line = line_in_before(*signature.site);
    functions[line.first].first[line.second].add(signature);
  }
  for (const LineSignature& signature : after) {
    const Line line = line_of(*signature.site);
    functions[line.first].second[line.second].add(signature);
  }
  for (const auto& [function, signatures] : functions) {
    for (const LinePair& pair : mark_moves(align_lines(signatures.first, signatures.second, complete))) {
      to_after_[{function, pair.before}] = {{function, pair.after}, pair.same_size, pair.moved_with_neighbours};
      to_before_[{function, pair.after}] = {{function, pair.before}, pair.same_size};
    }
  }
}

Lines::Line Lines::line_of(const Site& site) {
  if (!site.file.empty()) return std::pair(std::pair(site.file, site.function), std::uint64_t{site.line});
  const std::size_t plus = site.module.rfind("+0x");
  // The address of generated code differs from one process to the next.
  const std::string binary(site.module.starts_with("0x") ? ""
                                                         : base_name(std::string_view(site.module).substr(0, plus)));
  const std::uint64_t offset = plus == std::string::npos ? 0 : std::strtoull(&site.module[plus + 1], nullptr, 16);
  return std::pair(std::pair(binary, site.function), offset);
}

Lines::Line Lines::line_in_before(const Site& site) const {
  Line line = line_of(site);
  if (const auto file = files_.find(site.file); file != files_.end()) line.first.first = file->second;
  return line;
}

std::optional<Lines::Line> Lines::line_in_after(const Site& before) const {
  const auto partner = to_after_.find(line_in_before(before));
  return partner == to_after_.end() ? std::nullopt : std::optional(partner->second.line);
}

bool Lines::same_line(const Site& before, const Site& after) const {
  return before.function == after.function && line_in_after(before) == line_of(after);
}

bool Lines::exists_in_after(const Site& before) const {
  const auto partner = to_after_.find(line_in_before(before));
  return partner != to_after_.end() && partner->second.same_size;
}

bool Lines::moved_with_neighbours(const Site& before) const {
  const auto partner = to_after_.find(line_in_before(before));
  return partner != to_after_.end() && partner->second.moved_with_neighbours;
}

bool Lines::exists_in_before(const Site& after) const {
  const auto partner = to_before_.find(line_of(after));
  return partner != to_before_.end() && partner->second.same_size;
}

}  // namespace memtoll::diff
