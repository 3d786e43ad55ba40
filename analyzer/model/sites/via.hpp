// Names the library operation through which a call site reached CUDA.
#pragma once
#include <span>
#include <string>
#include <string_view>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll::sites {

// The operation of PyTorch that a native function carries out, such as "nonzero" or "bool()". Empty if there is none.
std::string_view torch_operation(std::string_view function);

// Whether the frame is an operation of PyTorch, MPI or NCCL that users know by name.
bool is_operation(const Frame& frame);

// The library operation that a site called, as a user would name it, such as "clone" or "MPI_Send". `beneath` holds the
// frames from CUDA up to the site. Returns an empty string if the site called CUDA directly, or through nothing that
// has a name in the site's language.
std::string operation_of(std::span<const Frame> beneath, std::span<const Owner> owners, Language caller);

}  // namespace memtoll::sites
