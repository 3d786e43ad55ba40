#pragma once
#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

// Walks the address space block by block, and gathers the touches into the activity's extents.
void survey(const PageEvents& touches, Activity& activity);

}  // namespace memtoll::um
