#include "reports/common/switches.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "analyzer/model/sites/packages.hpp"
#include "reports/common/site_calls.hpp"

namespace memtoll {
namespace {

bool is_in(const Stall& stall, const std::string& file, const std::string& function) {
  const auto fits = [](const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  return std::ranges::any_of(stall.functions, [&](const std::string& pattern) { return fits(pattern, function); }) &&
         fits("*/" + stall.file, '/' + sites::with_slashes(file));
}

bool describes(std::string_view quality, const Group& group) {
  if (quality == "awaited") return group.awaited_in_place;
  if (quality == "once") return !group.repeats;
  return quality == word(group.direction) || quality == word(group.host_memory);
}

// The user's own code can run in the library's range too. The library's copies are the bare ones, which no other
// operation holds.
bool lies_in_range(const RuleInput& input, const Stall& stall, const Group& group) {
  const Site& site = input.timeline.location(group).site;
  if (stall.range.empty() || site.line != 0 || site.via != "copy_" || input.trace.name(group.range) != stall.range)
    return false;
  return std::ranges::any_of(input.timeline.groups, [&](const Group& other) {
    return other.range == group.range && contains(input.trace.name(other.kernel), stall.kernel);
  });
}

// How far up the stack the entry recognises its stall, from 1. 0 if these calls are not its stall.
std::size_t height_of(const RuleInput& input, const Stall& stall, const Group& group, std::span<const Frame> frames) {
  const Site& site = input.timeline.location(group).site;
  const auto fits = [&](const std::string& quality) { return describes(quality, group); };
  if (!std::ranges::all_of(stall.copies, fits) || (!stall.operation.empty() && stall.operation != site.via)) return 0;
  // An operation's own argument is a switch only for the user who wrote the call.
  if (stall.file.empty()) return site.library ? 0 : 1;
  if (stall.innermost) return site.library && is_in(stall, site.library->file, site.library->function) ? 1 : 0;
  for (std::size_t height = frames.size(); height > 0; --height) {
    if (is_in(stall, frames[height - 1].file, frames[height - 1].function)) return height;
  }
  return lies_in_range(input, stall, group) ? 1 : 0;
}

}  // namespace

const Example* switch_for(const RuleInput& input, const Group& group) {
  if (!group.is_copy()) return nullptr;
  const std::span<const Frame> frames = sites::library_frames(input.trace.stack(group.stack));
  const Example* best = nullptr;
  std::size_t highest = 0;
  for (const Example& example : all_examples()) {
    const std::size_t height = example.library == kSwitches ? height_of(input, example.stall, group, frames) : 0;
    if (height > highest) best = &example;
    highest = std::max(highest, height);
  }
  return best;
}

std::vector<GroupId> work_removed_by(const RuleInput& input, const Example& entry) {
  if (entry.stall.removes.empty()) return {};
  const Stall removed{.file = entry.stall.file, .functions = entry.stall.removes};
  const auto innermost_line = [&](StackId id) {
    const Stack& stack = input.trace.stack(id);
    const auto frame = std::ranges::find(stack, Language::python, &Frame::language);
    using Line = std::pair<std::string_view, std::uint32_t>;
    return frame == stack.end() ? Line() : Line(frame->file, frame->line);
  };
  // A group holds all callers of its line. So a helper that other code calls too must stay.
  std::set<decltype(innermost_line(0))> staying;
  for (StackId id = 0; id < input.trace.stack_count(); ++id) {
    const auto is_removed = [&](const Frame& frame) {
      return frame.language == Language::python && is_in(removed, frame.file, frame.function);
    };
    if (std::ranges::none_of(input.trace.stack(id), is_removed)) staying.insert(innermost_line(id));
  }
  return groups_where(input.timeline, [&](const Group& group) {
    return group.has_op && !group.crosses_link() && !staying.contains(innermost_line(group.stack));
  });
}

}  // namespace memtoll
