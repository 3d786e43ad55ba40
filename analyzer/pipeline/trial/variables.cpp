#include "analyzer/pipeline/trial/variables.hpp"

#include <algorithm>
#include <vector>

namespace memtoll::trial {
namespace {

struct ListVariable {
  std::vector<std::string> names;
  char separator = 0;
  char assigns = 0;
  Variables older_spellings;  // For a key, a variable of its own that sets the same thing.
};

const ListVariable* list_named(const std::string& name) {
  static const std::vector<ListVariable> lists{
      {{"GLIBC_TUNABLES"},
       ':',
       '=',
       {{"glibc.malloc.mmap_max", "MALLOC_MMAP_MAX_"}, {"glibc.malloc.trim_threshold", "MALLOC_TRIM_THRESHOLD_"}}},
      {{"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}, ',', ':', {}}};
  const auto found =
      std::ranges::find_if(lists, [&](const auto& list) { return std::ranges::count(list.names, name); });
  return found == lists.end() ? nullptr : &*found;
}

// A separator in brackets belongs to its entry, as in PyTorch's "roundup_power2_divisions:[256:1,>:2]".
std::vector<std::string> entries_of(const ListVariable& list, const std::string& value) {
  std::vector<std::string> entries(1);
  bool bracketed = false;
  for (const char letter : value) {
    if (letter == '[' || letter == ']') bracketed = letter == '[';
    letter == list.separator && !bracketed ? void(entries.emplace_back()) : entries.back().push_back(letter);
  }
  std::erase(entries, "");
  return entries;
}

std::string key_of(const ListVariable& list, const std::string& entry) {
  std::string key = entry.substr(0, entry.find(list.assigns));
  std::erase(key, ' ');
  return key;
}

std::string merged(const ListVariable& list, const std::string& present, const std::string& wanted) {
  std::vector<std::string> entries = entries_of(list, present);
  for (const std::string& entry : entries_of(list, wanted)) {
    const auto same_key = [&](const std::string& other) { return key_of(list, other) == key_of(list, entry); };
    if (std::ranges::none_of(entries, same_key)) entries.push_back(entry);
    std::ranges::replace_if(entries, same_key, entry);
  }
  std::string value;
  for (const std::string& entry : entries) (value.empty() ? value : value += list.separator) += entry;
  return value;
}

}  // namespace

std::string overridden_by(const Variables& environment, const std::string& name, const std::string& value) {
  const ListVariable* list = list_named(name);
  if (list == nullptr) {
    const auto own = environment.find(name);
    return own != environment.end() && own->second != value ? name + '=' + own->second : "";
  }
  for (const std::string& entry : entries_of(*list, value)) {
    const std::string key = key_of(*list, entry);
    if (const auto older = list->older_spellings.find(key); older != list->older_spellings.end()) {
      if (const auto own = environment.find(older->second); own != environment.end())
        return own->first + '=' + own->second;
    }
    for (const std::string& spelling : list->names) {
      if (!environment.contains(spelling)) continue;
      for (const std::string& own : entries_of(*list, environment.at(spelling))) {
        if (key_of(*list, own) == key && own != entry) return own;
      }
    }
  }
  return {};
}

Variables changes_for(const Variables& environment, const std::string& name, const std::string& value) {
  Variables changes;
  if (const ListVariable* list = list_named(name)) {
    // PyTorch reads only one of its two names, and which one depends on its release. A name that the user has not set
    // could hide the one that they have.
    for (const std::string& spelling : list->names) {
      if (!environment.contains(spelling)) continue;
      changes[spelling] = value.empty() ? value : merged(*list, environment.at(spelling), value);
    }
  }
  if (changes.empty()) changes[name] = value;
  std::erase_if(changes, [&](const auto& change) {
    return environment.contains(change.first) && environment.at(change.first) == change.second;
  });
  return changes;
}

}  // namespace memtoll::trial
