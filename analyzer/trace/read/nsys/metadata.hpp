// Reads the metadata of an Nsight Systems export.
#pragma once
#include "analyzer/trace/read/import/cupti_tables.hpp"

namespace memtoll::read {

// Gives every trace the facts of its process, machine and GPUs, and says what was collected. Call it after the events.
void read_nsys_facts(Tables& tables, CuptiTables& cupti, Import& import);
void read_nsys_sources(Tables& tables, const CuptiTables& cupti, Import& import);

}  // namespace memtoll::read
