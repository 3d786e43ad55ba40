// Decides from paths and names whose code each frame of a stack is.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/model/sites/locate.hpp"

namespace memtoll::sites {

enum class Owner : std::uint8_t {
  user,
  generated,  // Native code that was made at run time, and has no names.
  package,    // An installed library that is neither a framework nor system code, such as vLLM or cuBLAS.
  framework,  // PyTorch, CuPy, JAX, Numba or CUDA.jl, and what comes with them.
  system,     // CUDA itself, the agent, and the run-time libraries of C, C++, Python and Julia.
};

// Returns the owner of each frame. `runtime_api` says that the call went through the CUDA runtime.
std::vector<Owner> owners_of(const Stack& stack, bool runtime_api);

// The frames from CUDA up to the first line of the user's own, without that line.
std::span<const Frame> library_frames(const Stack& stack);

std::optional<Framework> framework_of(const Frame& frame);
bool in_backward(const Frame& frame);  // A native frame of PyTorch's backward pass.
bool is_mpi(const Frame& frame);
bool is_nccl(const Frame& frame);

}  // namespace memtoll::sites
