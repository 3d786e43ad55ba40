// Finds a process's loops from the order of its calls. docs/internals/steps.md describes the method.
#pragma once
#include "analyzer/base/loop.hpp"
#include "analyzer/model/sites/locator.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll {

// Whether the kernels between some copies are so brief that they may only convert the data, as when a model is loaded.
constexpr bool only_converts(Ns kernel_time, Ns copy_time) { return kernel_time <= copy_time / 8; }

Phases find_phases(const OrderedEvents& events, Locator& locator);
Phases find_phases(const Trace& trace);

}  // namespace memtoll
