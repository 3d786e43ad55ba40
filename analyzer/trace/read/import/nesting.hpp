// Other tools can give one call several rows: a runtime call and the driver calls inside it, or a wrapper that holds
// the call stack. This keeps the outermost, and gives it the GPU work of the others.
#pragma once
#include <functional>
#include <unordered_map>

#include "analyzer/trace/trace.hpp"

namespace memtoll::read {

class Nesting {
  struct Alias {
    CallId inner;
    CallId outer;
  };
  using Aliases = Sorter<Alias, By<&Alias::inner>>;

 public:
  // Finds the outermost call for a correlation id. The ids must not decrease.
  class Owners {
   public:
    explicit Owners(const Nesting& nesting) : next_(nesting.aliases_) {}
    CallId of(CallId id);

   private:
    Aliases::Cursor next_;
  };

  explicit Nesting(const Trace& trace) : trace_(trace) {}

  // Calls must come in the order of their start. If two start together, the longer one comes first.
  void add(Call call);
  void seal();

  // Visits the calls in the order of their ids. A call whose id is 0, or repeats an earlier one, gets a new id.
  void for_each_call(const std::function<void(const Call&)>& visit) const;

 private:
  bool inside(const Call& inner, const Call& outer) const;

  const Trace& trace_;
  std::unordered_map<std::uint32_t, Call> open_;  // By thread.
  Sorter<Call, By<&Call::id>> calls_;
  Aliases aliases_;
};

}  // namespace memtoll::read
