#include "analyzer/pipeline/diff/files.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "analyzer/base/text.hpp"

namespace memtoll::diff {
namespace {

constexpr std::size_t kMostOfOneName = 256;

using Roots = std::pair<std::string_view, std::string_view>;

struct Candidate {
  std::string_view before;
  std::string_view after;
  Roots roots;             // The two paths without their common suffix.
  std::size_t shared = 0;  // The number of path components in that suffix.
};

std::string_view parent(std::string_view path) {
  path.remove_suffix(base_name(path).size());
  return path.substr(0, path.empty() ? 0 : path.size() - 1);
}

Candidate candidate(std::string_view before, std::string_view after) {
  Candidate pair{before, after, {before, after}};
  auto& [old_root, new_root] = pair.roots;
  for (; !old_root.empty() && !new_root.empty() && base_name(old_root) == base_name(new_root); ++pair.shared) {
    old_root = parent(old_root);
    new_root = parent(new_root);
  }
  return pair;
}

bool lies_below(std::string_view folder, std::string_view root) {
  return folder.size() > root.size() && folder.starts_with(root) &&
         (root.empty() || folder[root.size()] == '/' || folder[root.size()] == '\\');
}

}  // namespace

std::map<std::string, std::string> pair_files(const std::set<std::string>& before, const std::set<std::string>& after) {
  std::multimap<std::string_view, std::string_view> by_name;
  for (const std::string& path : after) by_name.emplace(base_name(path), path);
  std::vector<Candidate> candidates;
  std::map<Roots, std::size_t> votes;
  for (const std::string& path : before) {
    if (after.contains(path)) {
      candidates.push_back(candidate(path, path));
      continue;
    }
    auto [other, end] = by_name.equal_range(base_name(path));
    for (std::size_t tried = 0; other != end && tried < kMostOfOneName; ++other, ++tried) {
      ++votes[candidates.emplace_back(candidate(path, other->second)).roots];
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& pair) {
    return std::tuple(pair.before == pair.after, pair.shared, votes[pair.roots]);
  });

  std::map<std::string, std::string> pairs;
  std::set<std::string_view> taken;
  std::set<Roots> checkouts;
  for (const Candidate& pair : candidates) {
    // Once two checkouts are known, a/util.py of one is not b/util.py of the other.
    const bool elsewhere = std::ranges::any_of(checkouts, [&](const Roots& roots) {
      return lies_below(pair.roots.first, roots.first) && lies_below(pair.roots.second, roots.second);
    });
    if (elsewhere || taken.contains(pair.after) || !pairs.emplace(pair.before, pair.after).second) continue;
    taken.insert(pair.after);
    // A file with the same path in both runs, such as a library's, says nothing about other folders.
    checkouts.insert(pair.before == pair.after ? Roots{parent(pair.before), parent(pair.after)} : pair.roots);
  }
  return pairs;
}

}  // namespace memtoll::diff
