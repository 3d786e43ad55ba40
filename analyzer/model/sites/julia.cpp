#include "analyzer/model/sites/julia.hpp"

#include <algorithm>
#include <cctype>

#include "analyzer/base/function_names.hpp"

namespace memtoll::sites {
namespace {

constexpr std::size_t kSlugLength = 5;

bool is_julia_framework(std::string_view package) {
  const Patterns names{
      "CUDA",   "CUDACore",           "CUDATools", "GPUArrays", "GPUArraysCore", "GPUCompiler", "GPUToolbox",
      "Adapt",  "KernelAbstractions", "NVTX",      "LLVM",      "cuBLAS",        "cuDNN",       "cuFFT",
      "cuRAND", "cuSOLVER",           "cuSPARSE",  "cuTENSOR"};
  return std::ranges::count(names, package) > 0;
}

// Julia calls the body of `train` with keyword arguments "#train#5", and a closure in it "#train##0" or just "#3".
// Returns nothing for code that has no name of its own.
std::string_view written_name(std::string_view function) {
  if (function == "macro expansion") return {};
  if (!function.starts_with('#')) return function;
  function.remove_prefix(std::min(function.size(), function.find_first_not_of('#')));
  function = function.substr(0, function.find('#'));
  return function.find_first_not_of("0123456789") == std::string_view::npos ? "" : function;
}

}  // namespace

// A depot can be anywhere. It keeps each version of a package in packages/NAME/SLUG.
std::string_view julia_package(std::string_view path) {
  constexpr std::string_view kFolder = "/packages/";
  for (std::size_t at = path.find(kFolder); at != std::string_view::npos; at = path.find(kFolder, at + 1)) {
    const std::string_view below = path.substr(at + kFolder.size());
    const std::string_view name = below.substr(0, below.find('/'));
    if (below.size() <= name.size() + kSlugLength + 1) continue;
    const std::string_view slug = below.substr(name.size() + 1, kSlugLength);
    const std::string_view rest = below.substr(name.size() + 1 + kSlugLength);
    if (std::ranges::all_of(slug, [](unsigned char c) { return std::isalnum(c) != 0; }) &&
        starts_with_any(rest, {"/src/", "/lib/", "/ext/"}))
      return name;
  }
  return {};
}

// Julia gives an absolute path to each file that it loads, but not to those of Base. Code that was typed in has a name
// such as "REPL[1]", or "none" after -e. Generated code has the latter too, but no line.
Owner julia_owner(const Frame& frame) {
  if (const std::string_view package = julia_package(frame.file); !package.empty())
    return is_julia_framework(package) ? Owner::framework : Owner::package;
  const bool in_base = !frame.file.starts_with('/') && frame.file.ends_with(".jl");
  return frame.line == 0 || in_base || contains(frame.file, "/share/julia/") ? Owner::system : Owner::user;
}

std::string julia_function(std::span<const Frame> frames) {
  for (const Frame& frame : frames) {
    if (frame.file != frames.front().file) continue;
    if (const std::string_view name = written_name(frame.function); !name.empty()) return std::string(name);
  }
  return frames.front().function;
}

// Base's frames count, because Base holds the generic methods of most operations on a GPU array.
std::string julia_operation(std::span<const Frame> beneath) {
  std::string_view outermost;
  for (const Frame& frame : beneath) {
    if (frame.language != Language::julia) continue;
    if (julia_owner(frame) == Owner::package) break;
    if (const std::string_view name = written_name(frame.function); !name.empty()) outermost = name;
  }
  return std::string(outermost);
}

}  // namespace memtoll::sites
