#include "cupti/search.hpp"

#include <glob.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace memtoll::agent {
namespace {

using Paths = std::vector<std::string>;

void add(Paths& paths, std::string path) {
  if (std::ranges::find(paths, path) == paths.end()) paths.push_back(std::move(path));
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

void add_newest_first(Paths& paths, Paths found) {
  std::ranges::stable_sort(found, [](const std::string& left, const std::string& right) {
    const int by_name = strverscmp(std::string(file_name(left)).c_str(), std::string(file_name(right)).c_str());
    return (by_name != 0 ? by_name : strverscmp(left.c_str(), right.c_str())) > 0;
  });
  for (std::string& path : found) add(paths, std::move(path));
}

// `folders` is a glob pattern that may contain braces. Only sonames match, so that each library is found once.
Paths libraries_in(const std::string& folders) {
  glob_t matches{};
  Paths found;
  if (glob((folders + "/libcupti.so.[0-9][0-9]{,.[0-9]}").c_str(), GLOB_BRACE, nullptr, &matches) == 0) {
    found.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  }
  globfree(&matches);
  return found;
}

std::string literal(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::strchr("*?[]{},\\", letter) != nullptr) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// No exception may pass through dl_iterate_phdr, which holds the loader's lock.
Paths loaded_modules() {
  Paths modules;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
        try {
          static_cast<Paths*>(found)->emplace_back(module->dlpi_name != nullptr ? module->dlpi_name : "");
          return 0;
        } catch (const std::bad_alloc&) {
          return 1;
        }
      },
      &modules);
  return modules;
}

// Prefer the CUPTI in the program's Python packages. A framework will later load it by its soname, and would get the
// wrong library if the agent had already loaded another with that soname.
void add_from_python_packages(Paths& paths, const Paths& modules) {
  constexpr std::string_view kPackages = "-packages/";
  Paths roots;
  for (const std::string& module : modules) {
    const std::size_t place = module.find(kPackages);
    if (place != std::string::npos) add(roots, module.substr(0, place + kPackages.size()));
  }
  for (const std::string& root : roots) {
    add_newest_first(paths, libraries_in(literal(root) + "nvidia/{cu[0-9]*,cuda_cupti}/lib"));
  }
}

// The extras of memtoll's wheel put CUPTI in the environment that holds the agent. That serves native programs too.
void add_from_own_environment(Paths& paths, const Paths& modules) {
  constexpr std::string_view kInWheel = "/libexec/memtoll/libmemtoll.so";
  for (const std::string& module : modules) {
    if (!module.ends_with(kInWheel)) continue;
    const std::string prefix = literal(module.substr(0, module.size() - kInWheel.size()));
    add_newest_first(paths, libraries_in(prefix + "{,/lib*/python3*/*-packages}/nvidia/{cu[0-9]*,cuda_cupti}/lib"));
  }
}

void add_from_toolkits(Paths& paths, const Paths& modules) {
  const std::string below = "/{lib64,lib,extras/CUPTI/lib64,targets/*/lib}";
  for (const std::string& module : modules) {
    if (!file_name(module).starts_with("libcudart.so")) continue;
    const std::string folder = literal(module.substr(0, module.rfind('/')));
    add_newest_first(paths, libraries_in(folder + "{,/../extras/CUPTI/lib64,/../../../extras/CUPTI/lib64}"));
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) add_newest_first(paths, libraries_in(literal(root) + below));
  }
  add_newest_first(paths, libraries_in("{/usr/local/cuda*,/opt/cuda}" + below));
}

}  // namespace

std::vector<std::string> cupti_candidates() {
  if (const char* chosen = std::getenv("MEMTOLL_CUPTI"); chosen != nullptr && *chosen != '\0') return {chosen};
  const Paths modules = loaded_modules();
  Paths held;
  for (const std::string& module : modules) {
    if (file_name(module).starts_with("libcupti")) held.push_back(module);
  }
  Paths paths;
  add_newest_first(paths, std::move(held));
  add_from_python_packages(paths, modules);
  add_from_own_environment(paths, modules);
  add(paths, "libcupti.so.13");
  add_from_toolkits(paths, modules);
  add(paths, "libcupti.so.12");
  add(paths, "libcupti.so");
  return paths;
}

}  // namespace memtoll::agent
