// Tells from its path and name what a frame of Julia code is.
#pragma once
#include <span>
#include <string>
#include <string_view>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll::sites {

// The name of the installed package that a file belongs to, as a part of `path`. Empty for any other file.
std::string_view julia_package(std::string_view path);

// Base and the standard library are the system. CUDA.jl and the packages that it is built from are the framework.
Owner julia_owner(const Frame& frame);

// The name that the source gives to the function of the first frame. The others are its callers. The body of a macro
// or of a `do` block goes by the function around it.
std::string julia_function(std::span<const Frame> frames);

// What was called to reach CUDA, such as "Array" or "sum". `beneath` holds the frames that the site calls.
std::string julia_operation(std::span<const Frame> beneath);

}  // namespace memtoll::sites
