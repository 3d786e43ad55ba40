#include "analyzer/trace/read/nsys/chains.hpp"

namespace memtoll::read {

Chains::Chains(Tables& tables, CuptiTables& cupti) : cupti_(cupti) {
  struct Stored {
    std::uint64_t chain;
    std::int64_t depth;
    Link link;
  };
  struct InOrder {
    auto operator()(const Stored& stored) const { return std::pair(stored.chain, stored.depth); }
  };
  Sorter<Stored, InOrder> rows;
  tables.scan("CUDA_CALLCHAINS", "id stackDepth symbol module originalIP? unresolved?", [&](Row& row) {
    const Stored stored{row.u64(0), row.integer(1), {row.u64(2), row.u64(3), row.u64(4), row.u64(5) != 0}};
    if (row.valid()) rows.push(stored);
    return row.valid();
  });
  rows.seal();
  for (decltype(rows)::Cursor next(rows); !next.done();) {
    const std::uint64_t chain = next.peek().chain;
    Links links;
    for (; !next.done() && next.peek().chain == chain; next.advance()) {
      if (links.size() < limit::kStackDepth) links.push_back(next.peek().link);
    }
    by_id_.set(chain, &*distinct_.try_emplace(std::move(links)).first);
  }
  // In exports of 2022.2, calls count their chains from 0 and this table counts them from 1.
  if (by_id_.get(0) != nullptr || distinct_.empty()) return;
  tables.scan("CUPTI_ACTIVITY_KIND_RUNTIME", "callchainId?", [&](Row& row) {
    if (row.integer(0, -1) == 0) offset_ = 1;
    return true;
  });
}

StackId Chains::stack(Trace& trace, std::uint64_t chain) {
  auto* found = by_id_.get(chain + offset_);
  if (found == nullptr) return 0;
  const auto [entry, added] = found->second.try_emplace(&trace);
  if (added) entry->second = add(trace, found->first);
  return entry->second;
}

StackId Chains::place(Trace& trace, std::uint64_t symbol, std::uint64_t module, std::uint64_t address,
                      bool unresolved) {
  return add(trace, {{symbol, module, address, unresolved}});
}

StackId Chains::add(Trace& trace, const Links& links) {
  Stack stack;
  for (const Link& link : links) {
    if (budget_.spent()) break;
    // The symbol of an unresolved frame is only its address in digits.
    stack.push_back({.function = link.unresolved ? "" : cupti_.string(link.symbol),
                     .module = cupti_.string(link.module),
                     .address = link.address});
  }
  return budget_.add(trace, std::move(stack));
}

}  // namespace memtoll::read
