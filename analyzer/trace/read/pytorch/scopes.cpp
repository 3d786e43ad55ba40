#include "analyzer/trace/read/pytorch/scopes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "analyzer/base/text.hpp"
#include "analyzer/trace/read/json/values.hpp"
#include "memtoll/api.hpp"

namespace memtoll::read {
namespace {

constexpr std::string_view kAfterLine = "): ";
constexpr std::size_t kMostOpenScopes = 4096;
constexpr Ns kBriefestHostCode = 100 * kMicrosecond;

void append_python_frame(Stack& stack, std::string_view text) {
  if (!is_python_frame(text)) return;
  const std::size_t close = text.rfind(kAfterLine);
  const std::size_t open = text.rfind('(', close);
  if (open == std::string_view::npos) return;
  stack.push_back(
      {.language = Language::python,
       .function = std::string(text.substr(close + kAfterLine.size())),
       .file = std::string(text.substr(0, open)),
       .line = static_cast<std::uint32_t>(scaled_integer(text.substr(open + 1, close - open - 1)).value_or(0))});
}

// "preprocess (video.py:129)" for a Python frame. An operator keeps its name.
std::string name_of_code(std::string_view scope) {
  Stack frames;
  append_python_frame(frames, scope);
  if (frames.empty()) return std::string(scope);
  const Frame& frame = frames.front();
  // The last part of a URL can be a secret, which redaction finds only in the whole URL.
  const bool is_url = contains(frame.file, "://") || frame.file.find_first_of("?#") != std::string::npos;
  return fmt::format("{} ({}:{})", frame.function, is_url ? frame.file : base_name(frame.file), frame.line);
}

}  // namespace

bool is_python_frame(std::string_view name) { return name.rfind(kAfterLine) != std::string_view::npos; }

void Scopes::finish(const Processes& processes, std::span<Trace* const> traces,
                    const std::function<void(ProcessIndex, const Call&)>& visit) {
  scopes_.seal();
  calls_.seal();
  decltype(scopes_)::Cursor next(scopes_);
  std::unordered_map<std::uint64_t, std::vector<Open>> by_thread;
  calls_.for_each([&](const PidCall& entry) {
    Call call = entry.call;
    for (; !next.done() && next.peek().start <= call.start; next.advance()) {
      const Scope& scope = next.peek();
      if (scope.end < call.start) continue;
      std::vector<Open>& open = by_thread[within(processes.of_host(scope.pid), scope.thread)];
      while (!open.empty() && open.back().scope.end <= scope.start) open.pop_back();
      if (open.size() < kMostOpenScopes) open.push_back({scope});
    }
    const ProcessIndex process = processes.of_host(entry.pid);
    if (api_traits(names_.name(call.api)).role != ApiRole::other) {
      call.stack = stack_of(by_thread[within(process, call.thread)], call, process, *traces[process]);
    }
    visit(process, call);
  });
}

void Scopes::for_each_host_code(const Processes& processes, std::span<Trace* const> traces,
                                const std::function<void(ProcessIndex, const Range&)>& visit) const {
  struct Thread {
    std::vector<Scope> begun;  // Since its last call.
    bool calls = false;
  };
  std::map<std::uint64_t, Thread> threads;
  decltype(scopes_)::Cursor next(scopes_);
  const auto begin_until = [&](Ns time) {
    for (; !next.done() && next.peek().start <= time; next.advance()) {
      const Scope& scope = next.peek();
      if (static_cast<double>(scope.end) - static_cast<double>(scope.start) < kBriefestHostCode) continue;
      std::vector<Scope>& begun = threads[within(processes.of_host(scope.pid), scope.thread)].begun;
      if (begun.size() < kMostOpenScopes) begun.push_back(scope);
    }
  };
  const auto visit_ended = [&](Thread& thread, Ns time) {
    Ns covered = std::numeric_limits<Ns>::min();
    for (const Scope& scope : thread.begun) {
      if (scope.end > time || scope.end <= covered) continue;
      covered = scope.end;
      const ProcessIndex process = processes.of_host(scope.pid);
      const NameId name = traces[process]->intern(name_of_code(names_.name(scope.name)));
      visit(process, {scope.start, scope.end, scope.thread, name});
    }
    thread.begun.clear();
  };
  calls_.for_each([&](const PidCall& entry) {
    begin_until(entry.call.start);
    Thread& thread = threads[within(processes.of_host(entry.pid), entry.call.thread)];
    thread.calls = true;
    if (!thread.begun.empty() && api_traits(names_.name(entry.call.api)).role != ApiRole::other)
      visit_ended(thread, entry.call.start);
  });
  begin_until(std::numeric_limits<Ns>::max());
  for (auto& [id, thread] : threads) {
    if (thread.calls) visit_ended(thread, std::numeric_limits<Ns>::max());
  }
}

StackId Scopes::stack_of(std::vector<Open>& open, const Call& call, ProcessIndex process, Trace& trace) {
  // Times may be whole microseconds, so a scope can seem to end a little before a call inside it does.
  const auto over = [&](const Open& entry) { return entry.scope.end <= call.start && entry.scope.end < call.end; };
  while (!open.empty() && over(open.back())) open.pop_back();
  if (open.empty() || budget_.spent()) return open.empty() ? 0 : budget_.add(trace, {});
  std::size_t known = open.size();
  while (known > 0 && open[known - 1].path == 0) --known;
  for (; known < open.size(); ++known) {
    const Scope& scope = open[known].scope;
    const std::tuple step(known == 0 ? 0 : open[known - 1].path, scope.name, scope.call_stack);
    open[known].path = paths_.try_emplace(step, static_cast<Path>(paths_.size() + 1)).first->second;
  }
  const auto [stack, added] = stacks_.try_emplace(within(process, open.back().path));
  if (added) stack->second = budget_.add(trace, build(open));
  return stack->second;
}

Stack Scopes::build(const std::vector<Open>& open) const {
  Stack stack;
  Stack python;
  std::string_view listed;
  for (auto entry = open.rbegin(); entry != open.rend() && stack.size() + python.size() < limit::kStackDepth; ++entry) {
    const Scope& scope = entry->scope;
    if (scope.language == Language::python) {
      append_python_frame(python, names_.name(scope.name));
    } else {
      stack.push_back({.function = names_.name(scope.name)});
    }
    if (listed.empty()) listed = names_.name(scope.call_stack);
  }
  if (!python.empty()) listed = {};
  for (std::string_view frame; !listed.empty(); listed.remove_prefix(std::min(listed.size(), frame.size() + 1))) {
    frame = listed.substr(0, listed.find(';'));
    append_python_frame(python, frame);
  }
  stack.insert(stack.end(), std::make_move_iterator(python.begin()), std::make_move_iterator(python.end()));
  return stack;
}

}  // namespace memtoll::read
