// Rebuilds call stacks. A PyTorch trace has none, but its operators and Python functions enclose the calls of their
// thread in time.
#pragma once
#include <functional>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyzer/trace/read/pytorch/processes.hpp"
#include "analyzer/trace/read/validate.hpp"

namespace memtoll::read {

struct Scope {
  Ns start = 0;
  Ns end = 0;
  PidIndex pid = 0;
  std::uint32_t thread = 0;
  NameId name = 0;        // An operator, or a Python frame as "file(line): function".
  NameId call_stack = 0;  // In older traces: the Python frames around an operator, innermost first, joined by ';'.
  Language language = Language::native;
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

  // After finish(), visits the outermost scopes that hold no CUDA call, on threads that make such calls. No stack
  // shows these, and they tell what the host did while the GPU idled. Brief ones are left out.
  void for_each_host_code(const Processes& processes, std::span<Trace* const> traces,
                          const std::function<void(ProcessIndex, const Range&)>& visit) const;

 private:
  // Paths from the outermost scope form a tree, so that a stack is built only once.
  using Path = std::uint32_t;
  struct Open {
    Scope scope;
    Path path = 0;  // 0 until a call needs it.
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

  StackId stack_of(std::vector<Open>& open, const Call& call, ProcessIndex process, Trace& trace);
  Stack build(const std::vector<Open>& open) const;

  const Trace& names_;
  Sorter<Scope, OutermostFirst> scopes_;
  Sorter<PidCall, ByStart> calls_;
  std::map<std::tuple<Path, NameId, NameId>, Path> paths_;
  std::unordered_map<std::uint64_t, StackId> stacks_;  // By process and path.
  StackBudget budget_;
};

}  // namespace memtoll::read
