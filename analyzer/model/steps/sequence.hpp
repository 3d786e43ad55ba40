// The order of a process's calls, reduced to what the search for loops needs.
#pragma once
#include <array>
#include <cstdint>
#include <vector>

#include "analyzer/model/sites/locator.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll::steps {

// An index into Sequence::signatures. 0 stands for all that came after the table was full.
using SignatureId = std::uint32_t;

enum class Action : std::uint8_t {
  kernel,  // Also a memset or a graph.
  upload,
  download,
  device_copy,
  wait,
  other,  // Such as an allocation. These come and go with a library's caches, so they never mark a step.
};

// An amount of a process's work, by three measures.
struct Extent {
  double calls = 0;  // Without those of Action::other.
  double time = 0;
  double kernel_time = 0;
};

// How often a signature occurs, and how evenly. A gap is the number of calls from one occurrence to the next.
struct Recurrence {
  std::uint64_t count = 0;
  std::uint64_t first = 0;  // Indexes into Sequence::entries.
  std::uint64_t last = 0;
  bool periodic = false;  // At least half of the gaps are as long as the one before.
  // A gap that is far above the median means that the program left the loop. `covered` sums only the others.
  std::uint64_t longest_usual_gap = 0;
  Extent covered;
};

// Calls have the same signature if they come from the same place and do the same thing. A *pair* is a signature for two
// of those that follow each other on a thread. It can mark a step in which every single call repeats.
struct Signature : Recurrence {
  Action action = Action::other;
  bool is_pair = false;
  bool is_graph = false;
  bool on_one_thread = true;
  std::uint32_t thread = 0;  // Of its first call.
  std::uint32_t location = 0;
  NameId api = 0;
  NameId kernel = 0;
  bool large = false;  // Of a copy.

  bool is_copy() const {
    return action == Action::upload || action == Action::download || action == Action::device_copy;
  }
  bool involves_host() const {
    return action == Action::upload || action == Action::download || action == Action::wait;
  }
};

inline constexpr Ns kNoKernel = kMaxTime;

// One call, or one GPU operation whose call was not recorded.
struct Entry {
  Ns time = 0;
  Ns kernel_start = kNoKernel;
  Ns end = 0;  // When the call and its GPU work had both ended.
  SignatureId signature = 0;
  SignatureId pair = 0;
  float gpu_time = 0;
  bool same_size = false;    // It copies as much as the last copy with its signature.
  bool same_memory = false;  // It uses host memory that one of the last few used.

  // When the program got to it. For a kernel, that is when the GPU did, since the host may have run ahead.
  Ns reached() const { return kernel_start == kNoKernel ? time : kernel_start; }
  bool has(SignatureId id) const { return signature == id || pair == id; }
};

struct Sequence {
  Spool<Entry> entries;  // In the order of their time.
  std::vector<Signature> signatures;
  Extent total;

  // Calls `visit(index, entry)` from `begin` on, until it returns false.
  template <class Visit>
  void walk(std::uint64_t begin, Visit visit) const {
    for (Spool<Entry>::Cursor next(entries, begin, entries.size()); !next.done() && visit(begin++, next.peek());)
      next.advance();
  }
};

// Reads the events once. Polls, and what a filter kept only as background, are left out.
Sequence sequence_of(const OrderedEvents& events, Locator& locator);

}  // namespace memtoll::steps
