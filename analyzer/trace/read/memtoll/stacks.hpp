// Reads the call stacks of memtoll's own captures.
#pragma once
#include "analyzer/trace/read/id_map.hpp"
#include "analyzer/trace/read/sql/tables.hpp"

namespace memtoll::read {

// Fills the trace's stacks and its `code`. Returns the stacks by the ids that the capture gives them.
IdMap<StackId> read_own_stacks(Tables& tables, Trace& trace, IdMap<NameId>& strings);

}  // namespace memtoll::read
