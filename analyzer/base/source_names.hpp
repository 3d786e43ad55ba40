#pragma once
#include <algorithm>
#include <array>
#include <string_view>

namespace memtoll {

// Whether the name has the extension of a source file, in a language that can call CUDA.
inline bool is_source_name(std::string_view name) {
  constexpr std::array kEndings{".c",   ".cc",  ".cpp", ".cxx", ".C",   ".cu",  ".cuh", ".h",   ".hh",  ".hpp",
                                ".hxx", ".inl", ".ipp", ".tcc", ".py",  ".pyx", ".jl",  ".rs",  ".go",  ".f",
                                ".F",   ".f90", ".F90", ".f03", ".F03", ".f08", ".F08", ".cuf", ".CUF", ".zig"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

}  // namespace memtoll
