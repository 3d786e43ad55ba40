#pragma once
#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

struct Group;
struct Timeline;

// Fills in where the time went in the report on one process: its `costs`, and those of the process itself.
void measure_costs(const Trace& trace, const Timeline& timeline, Report& report);

// Whether a kernel is one of NCCL's.
bool is_collective(std::string_view kernel);

// How long a group's calls held the host for copies, less their waiting for earlier GPU work.
Ns blocked_in(const Timeline& timeline, const Group& group);

}  // namespace memtoll
