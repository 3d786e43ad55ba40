// Finds a process's loops from the order of its calls. docs/internals/steps.md describes the method.
#pragma once
#include "analyzer/base/loop.hpp"
#include "analyzer/model/sites/locator.hpp"

namespace memtoll {

Phases find_phases(const Trace& trace, Locator& locator);
Phases find_phases(const Trace& trace);

}  // namespace memtoll
