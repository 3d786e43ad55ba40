// Tells from the path of a Python file which installed package it belongs to, and what it is there for.
#pragma once
#include <string>
#include <string_view>

#include "analyzer/base/stack.hpp"

namespace memtoll::sites {

// A trace from Windows has backslashes in its paths. The functions below that take a path need slashes.
std::string with_slashes(std::string path);

// The path below the folder of installed packages, such as "torch/nn/init.py". Empty for any other file.
std::string_view package_path(std::string_view path);

bool in_standard_library(std::string_view path);

// True of the files of pytest, IPython and memtoll's own package, whose lines are never a call's site.
bool only_runs_the_program(std::string_view path);

// True of a package's frame that only passes on the call that its caller wrote, as Module._call_impl does.
bool is_plumbing(const Frame& frame);

}  // namespace memtoll::sites
