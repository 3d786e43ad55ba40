#pragma once
#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

// Walks the address space block by block, and gathers the page events into the activity's extents.
void survey(const PageEvents& page_events, Activity& activity);

}  // namespace memtoll::um
