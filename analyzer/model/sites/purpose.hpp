// Reads from a call's stack what the program wanted of it, since each purpose has a fix of its own.
#pragma once
#include <cstdint>

#include "analyzer/trace/trace.hpp"

namespace memtoll::sites {

enum class CallPurpose : std::uint8_t {
  unknown,
  number,           // One value becomes a Python number, as with item().
  branch,           // A tensor is tested in a condition.
  shape,            // The size of a result depends on the data, as with a boolean mask, nonzero() or unique().
  argument,         // A tensor on the GPU stands where an operation wants a Python number.
  index,            // A tensor on the GPU is indexed with a list, or with an array on the host.
  weights,          // A model is moved or loaded.
  checkpoint,       // A model is saved.
  kernel_argument,  // Numba copies a NumPy array for one launch.
  loader_pinning,   // The DataLoader's own thread pins a batch.
};

CallPurpose purpose_of(const Stack& stack);

// The compiler directives whose runtime makes a call.
enum class Directives : std::uint8_t { none, openacc, openmp };

// A capture without stacks shows them in the names of its kernels.
Directives directives_of(const Trace& trace, const Stack& stack);

}  // namespace memtoll::sites
