#pragma once
#include <map>
#include <vector>

#include "analyzer/trace/read/import/cupti_tables.hpp"

namespace memtoll::read {

// The call stacks of CUDA calls. The file repeats a stack for every call; this keeps each once.
class Chains {
 public:
  Chains(Tables& tables, CuptiTables& cupti);

  StackId stack(Trace& trace, std::uint64_t chain);

  // The stack of a single place in the code.
  StackId place(Trace& trace, std::uint64_t symbol, std::uint64_t module, std::uint64_t address, bool unresolved);

 private:
  struct Link {
    std::uint64_t symbol;
    std::uint64_t module;
    std::uint64_t address;
    bool unresolved;

    auto operator<=>(const Link&) const = default;  // NOLINT(modernize-use-nullptr): it mistakes the implied 0.
  };
  using Links = std::vector<Link>;
  using StackIn = std::map<const Trace*, StackId>;

  StackId add(Trace& trace, const Links& links);

  CuptiTables& cupti_;
  StackBudget budget_;
  std::uint64_t offset_ = 0;
  std::map<Links, StackIn> distinct_;
  IdMap<std::pair<const Links, StackIn>*> by_id_;
};

}  // namespace memtoll::read
