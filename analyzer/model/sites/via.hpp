#pragma once
#include <span>
#include <string>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll::sites {

// Whether the frame is an operation of PyTorch, MPI or NCCL that users know by name.
bool is_operation(const Frame& frame);

// What a site asked of the libraries, in the user's words, such as "clone" or "MPI_Send". `beneath` is the frames
// from CUDA up to the site. Empty where the site called CUDA itself.
std::string operation_of(std::span<const Frame> beneath, std::span<const Owner> owners);

}  // namespace memtoll::sites
