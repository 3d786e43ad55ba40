// Rebuilds call stacks. A PyTorch trace has none, but its operators and Python functions enclose the calls of their
// thread in time. They also tell what a thread did between its calls.
#pragma once
#include <functional>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyzer/trace/read/pytorch/processes.hpp"
#include "analyzer/trace/read/validate.hpp"

namespace memtoll::read {

// The profiler's name for a run of Python's garbage collector, which it records on request.
inline constexpr std::string_view kCollector = "Python GC";

// An annotation is a frame only between calls. In a call's stack, it would take the place of the call site.
enum class ScopeKind : std::uint8_t { op, python, annotation };

struct Scope {
  Ns start = 0;
  Ns end = 0;
  PidIndex pid = 0;
  std::uint32_t thread = 0;
  NameId name = 0;        // An operator, or a Python frame as "file(line): function".
  NameId call_stack = 0;  // In older traces: the Python frames around an operator, innermost first, joined by ';'.
  ScopeKind kind = ScopeKind::op;
};

// Whether a name has the form of a Python frame. Those of built-in functions and of modules do not.
bool is_python_frame(std::string_view name);

class Scopes {
 public:
  // Names are looked up in `names`, whichever process they belong to.
  explicit Scopes(const Trace& names) : names_(names) {}

  void add(const Scope& scope) { scopes_.push(scope); }
  void add(PidIndex pid, const Call& call) { calls_.push({pid, call}); }

  // Visits the calls by their start, each with its stack. `traces` has one for each process, and receives the stacks.
  void finish(const Processes& processes, std::span<Trace* const> traces,
              const std::function<void(ProcessIndex, const Call&)>& visit);

  // After finish(), visits what each thread did outside its calls, wherever a scope was open. Brief gaps between calls
  // are left out, and a brief scope counts as part of the one around it.
  using StretchVisitor = std::function<void(ProcessIndex, const HostStretch&)>;
  void for_each_stretch(const Processes& processes, std::span<Trace* const> traces, const StretchVisitor& visit);

 private:
  // Paths from the outermost scope form a tree, so that a stack is built only once.
  using Path = std::uint32_t;
  struct Open {
    Scope scope;
    Path path = 0;  // 0 until a stack needs it.
  };
  struct OutermostFirst {
    auto operator()(const Scope& scope) const { return std::pair(scope.start, ~scope.end); }
  };
  struct PidCall {
    PidIndex pid = 0;
    Call call;
  };
  struct ByStart {
    Ns operator()(const PidCall& entry) const { return entry.call.start; }
  };

  class ThreadWalk;

  StackId stack_of(std::vector<Open>& open, ProcessIndex process, Trace& trace);
  Stack build(const std::vector<Open>& open) const;

  const Trace& names_;
  Sorter<Scope, OutermostFirst> scopes_;
  Sorter<PidCall, ByStart> calls_;
  std::map<std::tuple<Path, NameId, NameId>, Path> paths_;
  std::unordered_map<std::uint64_t, StackId> stacks_;  // By process and path.
  StackBudget budget_;
};

}  // namespace memtoll::read
